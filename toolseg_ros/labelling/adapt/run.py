"""Choose frames, have `accurate` label them, fine-tune on those, and judge the result."""

import logging
import math
import shlex
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from toolseg_ros.errors import ToolsegError, counted
from toolseg_ros.inference import Segmenter
from toolseg_ros.labelling.adapt.budget import Budget, Report
from toolseg_ros.labelling.adapt.page import Change, largest_changes, render_page
from toolseg_ros.labelling.adapt.stills import Still, hold_out, take_stills
from toolseg_ros.labelling.adapt.teacher import Teacher
from toolseg_ros.labelling.select import CANDIDATES, most_useful
from toolseg_ros.models import ModelFile, ModelSpec, model_path
from toolseg_ros.models.accurate import MissingBackboneError
from toolseg_ros.outputs import check_outputs, staged_file
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording
from toolseg_ros.training.config import TrainingConfig, load_config
from toolseg_ros.training.data.cache import Excerpt
from toolseg_ros.training.data.split import Split, with_model_labels
from toolseg_ros.training.train import TrainingRequest, fine_tune
from toolseg_ros.training.verdict import Outcome, Verdict

READING_SHARE, LABELLING_SHARE = 0.3, 0.3
"""The most that each may take, of the time that is left when it begins."""
STILLS_A_SECOND = 2
"""Of the budget, so that a short one is not spent on reading."""
PAGE_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AdaptRequest:
    """What a user asks of `adapt`."""

    recordings: Sequence[Recording]
    out: Path
    minutes: float | None = 5.0
    """For everything. None labels every still, and trains for the configuration's steps."""
    base: Path | None = None
    calibration: Path | None = None
    config: TrainingConfig = field(default_factory=lambda: load_config("adapt"))
    config_file: Path | None = None
    device: str = "auto"
    overwrite: bool = False
    started: float = field(default_factory=time.monotonic)

    @property
    def page(self) -> Path:
        return self.out.with_name(f"{self.out.name}.html")


@dataclass(frozen=True)
class Adaptation:
    """What came of it. If the verdict is that the new model is worse, the old one was written."""

    labels: str
    """What the model learnt from, in a sentence."""
    verdict: Verdict
    changes: list[Change]
    page: Path
    launch_line: str


def adapt(request: AdaptRequest, report: Report = lambda *_: None) -> Adaptation:
    """Write a model for the rig that the recordings show, and a page with before and after."""
    out, device = request.out, request.device
    budget = Budget(request.started, 60 * (request.minutes or math.inf), report)
    recordings = [*map(with_model_labels, request.recordings)]
    inputs = [request.calibration, request.config_file, *map(model_path, ("starter", "accurate"))]
    inputs += [path for each in recordings for path in (each.path, *each.files())]
    check_outputs([out, request.page], inputs)  # A model may be adapted in place.
    with (
        staged_file(out, request.overwrite) as model_draft,
        staged_file(request.page, request.overwrite, [request.base]) as page_draft,
        tempfile.TemporaryDirectory(prefix="toolseg-") as scratch,
    ):
        assert model_draft and page_draft
        base = ModelFile.read(request.base)
        old = Segmenter.load(base, device)
        stills = _labelled_stills(request, recordings, old, budget)
        data = _cached(stills, base.spec, Path(scratch))
        tuned, verdict = _train(request, data, Path(scratch), budget.part("Training"))
        budget.part("Comparing")
        changes = largest_changes(stills, old, Segmenter.load(tuned, device))
        if verdict.outcome is Outcome.WORSE:
            headline = f"{verdict.headline} So {out.name} keeps the starting weights."
            tuned, verdict = base, replace(verdict, headline=headline)
        launch = f"ros2 launch toolseg segment.launch.py model:={shlex.quote(str(out.absolute()))}"
        labels = _describe_labels(stills)
        tuned.write(model_draft)
        page = render_page(out.name, labels, verdict, changes, launch)
        page_draft.write_text(page, "utf-8", errors="replace")
    return Adaptation(labels, verdict, changes, request.page, launch)


def _labelled_stills(
    request: AdaptRequest, recordings: Sequence[Recording], old: Segmenter, budget: Budget
) -> list[Still]:
    """Read the recordings, hold out a stretch, and label the most useful of the other frames."""
    calibrated = _calibrated(request, recordings)
    accurate = _load_accurate(request, recordings)
    reading, layout = budget.part("Reading the frames", READING_SHARE), (calibrated or old).layout
    count = max(round(min(CANDIDATES, STILLS_A_SECOND * budget.seconds) / len(recordings)), 1)
    taken = [
        take_stills(each, old, layout, count, reading.part(reading.doing, 1 / remaining))
        for remaining, each in zip(range(len(recordings), 0, -1), recordings, strict=True)
    ]
    checks, stills = hold_out(taken), [still for each in taken for still in each]
    free = [still for still in stills if not still.held_out]
    if accurate:
        teacher = Teacher(accurate, old, calibrated, any(still.by_person for still in free))
        labelling = budget.part("Labelling frames", LABELLING_SHARE)
        known = [still.frame.label is not None for still in free]
        order = [free[p] for p in most_useful([still.glance for still in free], known, len(free))]
        for still in track([*checks, *order], labelling.doing):
            if still.frame.label is None:
                teacher.label(still)
            if labelling.is_spent():
                break
    if budget.left() < PAGE_SECONDS or all(still.frame.label is None for still in free):
        raise ToolsegError(
            f"there was no time left to train after {time.monotonic() - budget.started:.0f} "
            "seconds of loading, reading and labelling: raise --minutes"
        )
    for still in set(stills).difference(free, checks):  # Only the checks are scored.
        still.example = still.example._replace(frame=replace(still.frame, label=None))
    return stills


def _calibrated(request: AdaptRequest, recordings: Sequence[Recording]) -> Segmenter | None:
    if request.calibration is None:
        return None
    segmenter = Segmenter.load(request.base, request.device, calibration=request.calibration)
    for recording in recordings:
        if reason := segmenter.why_uncalibrated(recording.layout):
            logger.warning(f"{recording.path} has {reason}")
    return segmenter


def _load_accurate(request: AdaptRequest, recordings: Sequence[Recording]) -> Segmenter | None:
    try:
        return Segmenter.load("accurate", request.device)
    except MissingBackboneError as fault:
        if not any(each.label_count for each in recordings):
            raise
        logger.warning(f"Only the recordings' own labels are used, because {fault}")
        return None


def _cached(stills: Sequence[Still], spec: ModelSpec, scratch: Path) -> Split:
    sides: tuple[list[Excerpt], list[Excerpt]] = [], []
    groups = groupby(stills, lambda still: (still.recording, still.held_out))
    for number, ((recording, held_out), group) in enumerate(groups):
        examples = [each.example._replace(frame=each.frame_for(spec.layout)) for each in group]
        sides[held_out].append(Excerpt(recording, examples, scratch / str(number)))
    return Split.load(*sides, spec, strict=False)


def _train(
    request: AdaptRequest, data: Split, scratch: Path, budget: Budget
) -> tuple[ModelFile, Verdict]:
    training = TrainingRequest(
        (),
        scratch / "model",
        request.config,
        minutes=request.minutes and request.minutes - PAGE_SECONDS / 60,
        device=request.device,
        started=request.started,
        after_step=budget.tell,
    )
    return fine_tune(training, request.base or Path("starter"), data)


def _describe_labels(stills: Sequence[Still]) -> str:
    learnt = [still for still in stills if still.frame.label is not None and not still.held_out]
    own = sum(still.by_person for still in learnt)
    made = counted(len(learnt) - own, "model-labelled frame")
    return f"It learnt from {f'{own} of your labels and ' * bool(own)}{made}."
