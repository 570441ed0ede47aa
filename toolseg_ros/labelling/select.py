"""Picking the frames most worth labelling, with a model's masks as drafts.

Those are the few that best stand for all others, and most of all for the doubtful ones.
"""

import logging
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import count as count_up
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import Segmenter, read_ahead
from toolseg_ros.labelling.exchange.frames import Outgoing
from toolseg_ros.labelling.recording import LabelledRecording, spaced
from toolseg_ros.labels import Annotation, Label, Origin, fingerprint, frame_key, in_order
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording, Wanted
from toolseg_ros.stream import at_size_of, shrink

CANDIDATES = 600
"""However long the recording, the model sees this many frames, or three for each one wanted."""

_MOST_LABELLED = 150
_WORKING_SIZE, _GLANCE_SIZE = (192, 144), (16, 12)
_BLANK_SPREAD = 3  # Grey levels: a covered lens, or a camera that is starting.
_TIME_WEIGHT = 0.1  # Enough to spread the choice over a scene that never changes.

logger = logging.getLogger(__name__)


class Glance(NamedTuple):
    """A frame in 3 kB."""

    look: Floats
    shape: Floats
    """Where the model sees instruments."""
    doubt: float
    """The area that it is unsure of, over the area that it marks."""
    blank: bool

    @classmethod
    def take(cls, rgb: Rgb, probability: Mask) -> "Glance":
        picture = shrink(rgb, _WORKING_SIZE).astype(np.float32)
        likely = shrink(probability, _WORKING_SIZE).astype(np.float32) / 255
        doubt = (4 * likely * (1 - likely)).mean() / (likely.mean() + 0.01)
        look, shape = (
            np.asarray(cv2.resize(each, _GLANCE_SIZE, interpolation=cv2.INTER_AREA), np.float32)
            for each in (picture, likely)
        )
        blank = picture.std(axis=(0, 1)).max() < _BLANK_SPREAD
        return cls(look.ravel(), shape.ravel(), float(doubt), bool(blank))


def load_drafter(model: Path | None, device: str) -> Segmenter:
    """Load the model that drafts masks: by default `accurate`, where DINOv2 can be had."""
    if model is None:
        from toolseg_ros.models.accurate import MissingBackboneError  # It imports torch.

        try:
            return Segmenter.load("accurate", device)
        except MissingBackboneError as fault:
            logger.warning(f"The starter model makes the drafts, because {fault}")
    return Segmenter.load(model, device)


def choose_frames(
    source: LabelledRecording,
    segmenter: Segmenter,
    count: int,
    candidates: int | None = None,
    report: Callable[[float], None] = lambda _: None,
) -> list[str]:
    """Name up to `count` frames that no person has labelled, the most useful first.

    `segmenter` sees `candidates` frames, so it should be quick. `report` is told the share done.
    """
    recording, labels = source.recording, source.in_range(source.store.labels())
    done = {key for key, label in labels.items() if label.usable and not label.origin.machine_made}
    candidates = max(candidates or CANDIDATES, 3 * count)
    known = set(spaced(in_order(done), _MOST_LABELLED))
    total = min(candidates + len(known), recording.frame_count)
    glances: dict[str, Glance] = {}
    wanted = sampler(recording, candidates, done, known)
    with read_ahead(recording.frames(segmenter.layout, wanted)) as frames:
        for frame in track(frames, "Looking", total):
            glances[frame.name] = Glance.take(frame.rgb, segmenter.predict_frame(frame).probability)
            report(min(len(glances) / total, 1))
    names = list(glances)
    places = most_useful(list(glances.values()), [frame_key(name) in done for name in names], count)
    return [names[place] for place in places]


def select_frames(
    source: LabelledRecording, chooser: Segmenter, drafter: Segmenter, count: int
) -> Iterator[Outgoing]:
    """Yield the frames of `choose_frames` in the recording's order, and record their drafts.

    Where a machine has labelled the frame already, that label is the draft.
    """
    source.check_pictures()
    recording, labels = source.recording, source.store.labels()
    if not (chosen := set(choose_frames(source, chooser, count))):
        raise ToolsegError(
            f"every frame of {recording.path} has a label already (--labels DIR starts afresh)"
        )
    wanted = set(chosen)
    for back in range(1, drafter.window):
        pairs = zip(recording.names, recording.names[back:], strict=False)
        wanted |= {earlier for earlier, name in pairs if name in chosen}
    frames = recording.frames(drafter.layout, wanted.__contains__)
    for frame in track(frames, "Drafting", len(wanted)):
        mask = drafter.segment(frame)
        if frame.name in chosen:
            label = labels.get(frame_key(frame.name))
            made = source.annotation(frame, label) if label and label.usable else None
            mask = at_size_of(frame.rgb, made.mask) if made else mask
            source.store.put_draft(frame.name, mask, fingerprint(frame.rgb))
            yield Outgoing(frame.name, frame.rgb, Annotation(mask), Label(Origin.DRAFT))


def sampler(recording: Recording, count: int, labelled: Set[str], known: Set[str]) -> Wanted:
    """Want the `known` frames, and `count` evenly spaced ones that are not `labelled`, by key."""
    quick = recording.quick_frames()
    free = max(len(quick - labelled) if quick else recording.frame_count - len(labelled), 1)
    calls = count_up()

    def wants(name: str) -> bool:
        if (key := frame_key(name)) in labelled:
            return key in known
        return (quick is None or name in quick) and next(calls) * count % free < count

    return wants


def most_useful(glances: Sequence[Glance], labelled: Sequence[bool], count: int) -> list[int]:
    """Return the places of up to `count` frames that are not yet labelled, the most useful first.

    Each in turn is the one that brings all frames nearest to a labelled one. The most doubtful
    frames weigh three times as much as the least, both as the one to choose and as the rest.
    """
    if all(labelled):
        return []
    distances = _distances(glances)
    doubts = np.array([glance.doubt for glance in glances])
    weights = 0.5 + np.searchsorted(np.sort(doubts), doubts) / len(doubts)
    weights[[glance.blank for glance in glances]] = 1e-6
    free = ~np.array(labelled)
    nearest = distances[~free].min(axis=0, initial=distances.mean() * 2)
    chosen = []
    for _ in range(min(count, free.sum())):
        gains = np.maximum(nearest - distances, 0) @ weights * np.sqrt(weights)
        best = int(np.where(free, gains, -1).argmax())
        chosen.append(best)
        free[best], nearest = False, np.minimum(nearest, distances[best])
    return chosen


def _distances(glances: Sequence[Glance]) -> Floats:
    """Measure between all pairs, giving the look and the instruments' shape an equal say."""
    parts = [np.stack([g.look for g in glances]), np.stack([g.shape for g in glances])]
    parts = [(part - part.mean(0)) / (np.sqrt(part.var(0).sum()) + 1e-3) for part in parts]
    points = np.hstack([*parts, np.linspace(0, _TIME_WEIGHT, len(glances))[:, None]])
    lengths = (points**2).sum(1)
    squared = lengths[:, None] + lengths - 2 * points @ points.T
    return np.asarray(np.sqrt(np.maximum(squared, 0)), np.float32)
