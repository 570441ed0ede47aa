"""The plan of a propagation: its seeds, the frames between them, and what is left to do."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toolseg_ros.cache import digest_value
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.propagate.clicks import Click
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import Label, LabelStore, Origin, check_picture, frame_key, pixel_digest
from toolseg_ros.progress import track
from toolseg_ros.stream import Frame, JointLayout

METHOD = "sam2"

LAYERS = ("instruments", "parts")
"""What is spread with a mask, where its seed has it."""

BLOCK = 32
"""Frames whose features are held at once."""

logger = logging.getLogger(__name__)


class Step(NamedTuple):
    """A frame to label, at a position in the recording that counts from 0."""

    position: int
    name: str


class Seed(NamedTuple):
    """A frame with a label, or else with clicks. `digest` changes if they do."""

    position: int
    name: str
    digest: str
    clicks: Sequence[Click] = ()
    label: Label | None = None
    layers: str = ""
    """A digest of its ids and parts, if it has any."""


@dataclass(frozen=True)
class Gap:
    """Frames with no seed or seam among them. At an end of a stretch, both seeds are the same."""

    before: Seed
    steps: list[Step]
    after: Seed

    def share_behind(self, step: Step) -> float:
        """Weigh the backward pass against the forward one: the nearer its seed, the more."""
        first, last = self.before.position, self.after.position
        if first == last:
            return 0.75 if step.position < first else 0.25
        return (step.position - first) / (last - first)


@dataclass(frozen=True)
class Plan:
    """`unreached` lists the frames that a seam parts from every seed."""

    seeds: list[Seed]
    gaps: list[Gap]
    unreached: list[Step]


@dataclass(frozen=True)
class Propagation:
    """What is left to do of a plan. Each label keeps its recipe, so they are the only state."""

    store: LabelStore
    plan: Plan
    tracker_name: str
    agreement: float
    """The IoU between the passes, in percent, below which a frame is flagged."""
    masks_only: bool = False
    """Leave out the seeds' ids and parts, each of which takes as long to follow as a mask."""

    def recipe(self, *seeds: Seed) -> str:
        """Identify everything that a label from these seeds depends on."""
        used = [(seed.name, seed.digest + seed.layers * (not self.masks_only)) for seed in seeds]
        return digest_value((self.tracker_name, self.agreement, used))

    def wants(self, name: str, recipe: str) -> bool:
        """Tell whether the frame is unlabelled, or has a machine's label that we may improve."""
        label = self.store.label(name)
        if label and (label.recipe == recipe or (label.origin is Origin.CHROMA and label.usable)):
            return False
        return self.store.open_to_machines(name)

    def blocks(self, gap: Gap) -> list[list[Step]]:
        """List the gap's unfinished blocks. The last is full, since it adjoins its seed."""
        ends, recipe = range(len(gap.steps), 0, -BLOCK), self.recipe(gap.before, gap.after)
        blocks = (gap.steps[max(end - BLOCK, 0) : end] for end in reversed(ends))
        return [b for b in blocks if any(self.wants(step.name, recipe) for step in b)]

    def owes(self, seed: Seed) -> bool:
        """Tell whether the seed's own mask has yet to be made from its clicks."""
        return bool(seed.clicks) and self.wants(seed.name, self.recipe(seed))


def make_plan(source: LabelledRecording, clicks: Mapping[str, Sequence[Click]], every: int) -> Plan:
    """Read the recording once, to label one frame in `every`."""
    plan = Plan([], [], [])
    for stretch in _stretches(source, clicks, every):
        seeds = [item for item in stretch if isinstance(item, Seed)]
        if seeds:
            plan.seeds.extend(seeds)
            plan.gaps.extend(_gaps(stretch, seeds[0]))
        else:
            plan.unreached.extend(Step(item.position, item.name) for item in stretch)
    if not plan.seeds:
        raise ToolsegError(
            f"{source.recording.path} has nothing to spread, and a model's labels do not count: "
            "add a mask with `toolseg label import`, or pass --click FRAME,X,Y"
        )
    return plan


def _stretches(
    source: LabelledRecording, clicks: Mapping[str, Sequence[Click]], every: int
) -> list[list[Seed | Step]]:
    recording, unplaced, first = source.recording, dict(clicks), ""
    stretches: list[list[Seed | Step]] = []
    frames = track(recording.frames(JointLayout(())), "Reading", recording.frame_count)
    for position, frame in enumerate(frames, recording.numbers.start):
        first = first or frame.name
        if frame.starts_window:
            stretches.append([])
        if seed := _seed(source, position, frame, unplaced.pop(frame_key(frame.name), ())):
            stretches[-1].append(seed)
        elif position % every == 0 or _is_ours(source.store, frame.name):
            stretches[-1].append(Step(position, frame.name))
    for click, *_ in unplaced.values():
        raise ToolsegError(
            f"{click.place}: {recording.path} has no frame '{click.frame}'; "
            f"its frames have names from {first} to {frame.name}"
        )
    return stretches


def _is_ours(store: LabelStore, name: str) -> bool:
    """Whatever the stride, what an earlier run labelled must not outlive that run's seeds."""
    label = store.label(name)
    return label is not None and label.method == METHOD


def _seed(
    source: LabelledRecording, position: int, frame: Frame, clicks: Sequence[Click]
) -> Seed | None:
    label = source.store.label(frame.name)
    if label and label.usable:
        check_picture(label, frame)
    is_seed = label and label.usable and not label.origin.machine_made
    if label and is_seed and (found := source.annotation(frame, label)):
        if clicks:
            logger.warning(f"{clicks[0].place}: that frame has a label, which is used instead")
        layers = "".join(digest for name, digest in sorted(found.digests()) if name in LAYERS)
        return Seed(position, frame.name, pixel_digest(found.mask), label=label, layers=layers)
    if not clicks:
        return None
    height, width = frame.rgb.shape[:2]
    for click in clicks:
        if not (0 <= click.x < width and 0 <= click.y < height):
            raise ToolsegError(
                f"{click.place}: x {click.x:g}, y {click.y:g} is outside the {width}x{height} frame"
            )
    if label and label.rejected:
        raise ToolsegError(f"{clicks[0].place}: that frame's label was rejected; click on another")
    ids = [str(click.id) for click in clicks if click.id]
    digest = digest_value([(c.x, c.y, c.instrument) for c in clicks])
    return Seed(position, frame.name, digest, clicks, layers=" ".join(ids))


def _gaps(stretch: list[Seed | Step], before: Seed) -> Iterator[Gap]:
    steps: list[Step] = []
    for item in stretch:
        if isinstance(item, Step):
            steps.append(item)
        else:
            yield Gap(before, steps, item)
            before, steps = item, []
    yield Gap(before, steps, before)
