"""A picture with everything that belongs to it."""

from dataclasses import dataclass
from enum import IntEnum

from toolseg_ros.arrays import Joints, Mask, Rgb

WINDOW = 10
"""A mask depends on this many frames: its own and the nine before it."""


class Part(IntEnum):
    """The parts of an instrument, with their values in an image of parts. The rest is 0."""

    SHAFT = 85
    WRIST = 170
    JAWS = 255


@dataclass(frozen=True)
class Frame:
    """One step of a stream, live or recorded."""

    name: str
    """The file stem in a folder, the stamp in nanoseconds in a bag, the number in a video."""
    rgb: Rgb
    joints: Joints
    starts_window: bool
    """No earlier frame belongs with this one: it is the first, or follows a seam or a gap."""
    label: Mask | None = None
    """At its own resolution, which may differ from the picture's. None means unlabelled."""
    model_labelled: bool = False
    """A machine made the label."""
    parts: Mask | None = None
    """Each pixel's `Part`, at the label's size, or 0. None where the label tells no parts."""
    ignore: Mask | None = None
    """255 where the label says nothing, which stays out of the loss and the score."""
