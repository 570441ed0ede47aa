"""Picking the frames most worth labelling, with a model's masks as drafts."""

from collections.abc import Callable, Iterator
from itertools import count as count_up
from typing import NamedTuple

from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation import read_ahead
from toolseg_ros.inference import Segmenter
from toolseg_ros.labelling.formats.exchange import Outgoing
from toolseg_ros.labelling.store import LabelStore
from toolseg_ros.labelling.variety import Glance, most_useful
from toolseg_ros.labels import Label, Origin, encode_mask, frame_key
from toolseg_ros.progress import track
from toolseg_ros.stream import decode_mask_file

CANDIDATES = 600
"""However long the recording, the model sees this many frames, or three for each one wanted."""

_MOST_LABELLED = 150


class _Seen(NamedTuple):
    name: str
    glance: Glance
    draft: bytes


def select_frames(store: LabelStore, segmenter: Segmenter, count: int) -> Iterator[Outgoing]:
    """Yield up to `count` frames that no person has labelled, and record their drafts.

    Where a machine has labelled the frame already, that label is the draft.
    """
    recording, labels = store.recording, store.labels()
    done = {key for key, label in labels.items() if label.usable and not label.origin.machine_made}
    seen = _look(store, segmenter, done, max(CANDIDATES, 3 * count))
    labelled = [frame_key(each.name) in done for each in seen]
    if all(labelled):
        raise ToolsegError(
            f"every frame of {recording.path} has a label already (--labels DIR starts afresh)"
        )
    places = most_useful([each.glance for each in seen], labelled, count)
    drafts = {seen[place].name: seen[place].draft for place in places}
    for frame in recording.frames(segmenter.layout, drafts.__contains__):
        label = labels.get(frame_key(frame.name))
        mask = store.mask_of(frame) if label and label.usable else None
        mask = decode_mask_file(drafts[frame.name]) if mask is None else mask
        store.put_draft(frame.name, mask)
        yield Outgoing(frame.name, frame.rgb, mask, Label(Origin.DRAFT))


def _look(store: LabelStore, segmenter: Segmenter, done: set[str], limit: int) -> list[_Seen]:
    """Run the model on evenly spaced frames: candidates, and some that have labels."""
    recording = store.recording
    free = max(recording.frame_count - len(done), 1)
    take_free, take_done = _evenly(limit, free), _evenly(_MOST_LABELLED, max(len(done), 1))
    frames = recording.frames(
        segmenter.layout, lambda name: take_done() if frame_key(name) in done else take_free()
    )
    seen = []
    with read_ahead(frames) as ready:
        for frame in track(ready, "Looking", min(limit, free) + min(_MOST_LABELLED, len(done))):
            draft = encode_mask(segmenter.segment(frame), Origin.DRAFT)
            seen.append(_Seen(frame.name, Glance.take(frame.rgb, segmenter.probability()), draft))
    return seen


def _evenly(share: int, of: int) -> Callable[[], bool]:
    """Make a function that says yes `share` times in `of`."""
    calls = count_up()
    return lambda: next(calls) * share % of < share
