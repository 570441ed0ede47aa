"""Running a model over a recording, and scoring the frames that have labels."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation.conditions import CLEAN, make_condition
from toolseg_ros.evaluation.metrics import SequenceScorer
from toolseg_ros.evaluation.results import RecordingResult, ScoredFrame
from toolseg_ros.evaluation.worst_frames import WorstFrames
from toolseg_ros.inference import Segmenter, read_ahead, write_behind
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording
from toolseg_ros.robot import Calibration
from toolseg_ros.stream import WINDOW, Frame

logger = logging.getLogger(__name__)


def evaluate_recording(
    segmenter: Segmenter, recording: Recording, under: Sequence[str] = (), keep_worst: int = 0
) -> RecordingResult:
    """Score a recording clean, and `under` each of occlusion, smoke, blood or darkness.

    The recording is read once, and the state of `segmenter` is left alone. `keep_worst` is how
    many frames to keep pictures of, for a report.
    """
    check_labelled(recording)
    if segmenter.calibration and (reason := why_unusable(segmenter.calibration, recording)):
        logger.warning(f"{reason}: its scores are the model's own")
    runs = {name: (make_condition(name), segmenter.twin()) for name in (CLEAN, *under)}
    scorers = {name: SequenceScorer() for name in runs}
    scored: list[ScoredFrame] = []
    worst = WorstFrames(keep_worst)

    def score(index: int, frame: Frame, label: Mask, masks: dict[str, Mask]) -> None:
        follows = bool(scored) and scored[-1].number == index - 1 and not frame.starts_window
        scores = {name: scorers[name].score(mask, label, follows) for name, mask in masks.items()}
        worst.offer(frame, label, masks[CLEAN], scores[CLEAN])
        scored.append(ScoredFrame(index, frame.name, scores, frame.model_labelled))

    with read_ahead(recording.frames(segmenter.layout)) as frames, write_behind() as queue:
        tracked = track(frames, recording.name, recording.frame_count)
        for index, frame in _bearing_on_labels(tracked):
            masks = {
                name: twin.segment(replace(frame, rgb=condition(frame, index)))
                for name, (condition, twin) in runs.items()
            }
            if frame.label is not None:
                queue(partial(score, index, frame, frame.label, masks))
    if not scored:
        raise ToolsegError(f"{recording.path} has no readable label that matches one of its frames")
    left_out = recording.labels.left_out
    return RecordingResult(recording.name, recording.path, scored, worst.frames, left_out)


def check_labelled(recording: Recording) -> None:
    """Refuse a recording with no labels, without reading its frames."""
    if recording.label_count:
        return
    if left_out := recording.labels.left_out:
        raise ToolsegError(
            f"{recording.path} has only model-labelled frames ({left_out}), which are left out of "
            "scores: label some yourself, or pass --model-labels"
        )
    raise ToolsegError(
        f"{recording.path} has no labels: make some with `toolseg label select`, add masks in "
        "ground_truth/, or name a mask topic or folder with --labels"
    )


def why_unusable(calibration: Calibration, recording: Recording) -> str | None:
    """Say why none of a calibration's arms can be projected into a recording, if none can."""
    if calibration.arms.keys() & recording.layout.arms:
        return None
    return (
        f"{recording.path} has no joint values for {' or '.join(calibration.arms)}, "
        "so the calibration cannot be used"
    )


def _bearing_on_labels(frames: Iterable[Frame]) -> Iterator[tuple[int, Frame]]:
    """Yield only the labelled frames and the nine before each, with their indices."""
    waiting: deque[tuple[int, Frame]] = deque(maxlen=WINDOW)
    expected = 0
    for item in enumerate(frames):
        waiting.append(item)
        if item[1].label is not None:
            for index, frame in waiting:
                yield index, frame if index == expected else replace(frame, starts_window=True)
                expected = index + 1
            waiting.clear()
