"""Picking the frames most worth labelling, with a model's masks as drafts.

Those are the few that best stand for all others, and most of all for the doubtful ones.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count as count_up
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import Segmenter, read_ahead
from toolseg_ros.labelling.exchange.frames import Outgoing
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import Annotation, Label, Origin, decode_mask, fingerprint, frame_key
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import at_size_of, encode_png, shrink

CANDIDATES = 600
"""However long the recording, the model sees this many frames, or three for each one wanted."""

_MOST_LABELLED = 150
_WORKING_SIZE, _GLANCE_SIZE = (192, 144), (16, 12)
_BLANK_SPREAD = 3  # Grey levels: a covered lens, or a camera that is starting.
_TIME_WEIGHT = 0.1  # Enough to spread the choice over a scene that never changes.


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


class _Seen(NamedTuple):
    name: str
    glance: Glance
    draft: bytes


def select_frames(
    source: LabelledRecording, segmenter: Segmenter, count: int
) -> Iterator[Outgoing]:
    """Yield up to `count` frames that no person has labelled, and record their drafts.

    Where a machine has labelled the frame already, that label is the draft.
    """
    source.check_pictures()
    recording, labels = source.recording, source.store.labels()
    done = {key for key, label in labels.items() if label.usable and not label.origin.machine_made}
    seen = _look(recording, segmenter, done, max(CANDIDATES, 3 * count))
    labelled = [frame_key(each.name) in done for each in seen]
    if all(labelled):
        raise ToolsegError(
            f"every frame of {recording.path} has a label already (--labels DIR starts afresh)"
        )
    places = most_useful([each.glance for each in seen], labelled, count)
    drafts = {seen[place].name: seen[place].draft for place in places}
    for frame in recording.frames(segmenter.layout, drafts.__contains__):
        label = labels.get(frame_key(frame.name))
        made = source.annotation(frame, label) if label and label.usable else None
        mask = at_size_of(frame.rgb, made.mask) if made else decode_mask(drafts[frame.name])
        source.store.put_draft(frame.name, mask, fingerprint(frame.rgb))
        yield Outgoing(frame.name, frame.rgb, Annotation(mask), Label(Origin.DRAFT))


def most_useful(glances: Sequence[Glance], labelled: Sequence[bool], count: int) -> list[int]:
    """Return the places of up to `count` frames that are not yet labelled.

    Each in turn is the one that brings all frames nearest to a labelled one. The most doubtful
    frames weigh three times as much as the least, both as the one to choose and as the rest.
    """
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
    return sorted(chosen)


def _distances(glances: Sequence[Glance]) -> Floats:
    """Measure between all pairs, giving the look and the instruments' shape an equal say."""
    parts = [np.stack([g.look for g in glances]), np.stack([g.shape for g in glances])]
    parts = [(part - part.mean(0)) / (np.sqrt(part.var(0).sum()) + 1e-3) for part in parts]
    points = np.hstack([*parts, np.linspace(0, _TIME_WEIGHT, len(glances))[:, None]])
    lengths = (points**2).sum(1)
    squared = lengths[:, None] + lengths - 2 * points @ points.T
    return np.asarray(np.sqrt(np.maximum(squared, 0)), np.float32)


def _look(recording: Recording, segmenter: Segmenter, done: set[str], limit: int) -> list[_Seen]:
    """Run the model on evenly spaced frames: candidates, and some that have labels."""
    free = max(recording.frame_count - len(done), 1)
    take_free, take_done = _evenly(limit, free), _evenly(_MOST_LABELLED, max(len(done), 1))
    frames = recording.frames(
        segmenter.layout, lambda name: take_done() if frame_key(name) in done else take_free()
    )
    seen = []
    with read_ahead(frames) as ready:
        for frame in track(ready, "Looking", min(limit, free) + min(_MOST_LABELLED, len(done))):
            found = segmenter.predict_frame(frame)
            glance = Glance.take(frame.rgb, found.probability)
            seen.append(_Seen(frame.name, glance, encode_png(found.mask)))
    return seen


def _evenly(share: int, of: int) -> Callable[[], bool]:
    """Make a function that says yes `share` times in `of`."""
    calls = count_up()
    return lambda: next(calls) * share % of < share
