"""The frames that incoming labels are for."""

from collections.abc import Collection
from typing import NamedTuple

from toolseg_ros.labelling.matching import spellings
from toolseg_ros.labelling.view import LabelView
from toolseg_ros.labels import frame_key, pixel_digest
from toolseg_ros.progress import track
from toolseg_ros.recordings import VideoRecording
from toolseg_ros.stream import JointLayout


class Target(NamedTuple):
    """What must be known of a frame to accept a label for it."""

    name: str
    shape: tuple[int, ...]
    """Height and width."""
    label_digest: str | None
    """Of the label that it has, at the picture's size."""


def find_targets(store: LabelView, written: Collection[str]) -> dict[str, Target]:
    """Match files' names to frames, decoding no others. A name with no frame is left out."""
    numbered = isinstance(store.recording, VideoRecording)
    keys = {key for name in written for key in spellings(name, numbered)}
    frames = store.recording.frames(JointLayout(()), lambda name: frame_key(name) in keys)
    found = {}
    for frame in track(frames, "Finding frames", len(written)):
        mask = store.mask_of(frame)
        digest = None if mask is None else pixel_digest(mask)
        found[frame_key(frame.name)] = Target(frame.name, frame.rgb.shape[:2], digest)
    targets = {}
    for name in written:
        if matches := [found[key] for key in spellings(name, numbered) if key in found]:
            targets[name] = matches[0]
    return targets
