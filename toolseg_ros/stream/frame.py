"""The one way from a camera's images and the arms' messages to `Frame`s, live or recorded."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from toolseg_ros.arrays import ArmJoints, Joints, Mask, Rgb, Size
from toolseg_ros.stream.aligner import Aligner
from toolseg_ros.stream.images import decode_file, decode_image, one_eye, split_eyes
from toolseg_ros.stream.layout import JointLayout
from toolseg_ros.stream.messages import Message

Eye: TypeAlias = Literal["left", "right"]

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
    stamp_ns: int = 0
    """The picture's stamp, or 0 if it has none."""
    arm_joints: ArmJoints | None = None
    """Every arm under its own name: in `joints`, PSM3 may fill the place of a silent PSM2."""
    instruments: Mask | None = None
    """Each pixel's instrument, from 1, at the label's size, or 0. None where it tells none."""

    def half(self, side: Eye) -> "Frame":
        """View one half of a side-by-side frame, and of its label if that shows both eyes."""
        rgb = split_eyes(self.rgb)[side == "right"]
        label, parts, ignore, ids = (
            layer if layer is None else one_eye(layer, rgb.shape, side)
            for layer in (self.label, self.parts, self.ignore, self.instruments)
        )
        return replace(self, rgb=rgb, label=label, parts=parts, ignore=ignore, instruments=ids)


class Pending(NamedTuple):
    """An image that has its joints, and is not decoded yet."""

    name: str
    image: Message | bytes | Rgb
    """An Image or a CompressedImage, the bytes of an image file, or pixels."""
    joints: Joints
    stamp_ns: int = 0
    seams: int = 0
    """How many loops and gaps came before it. A count outlives a frame that is dropped."""
    arm_joints: ArmJoints | None = None


class Windows:
    """Says where the windows of one stream start: at first, after a cut or seam, at a new size."""

    def __init__(self) -> None:
        self.size: Size | None = None
        """Of the last picture."""
        self.resized = False
        """The last picture had another size than the one before it."""
        self._seams: int | None = None

    def starts_with(self, rgb: Rgb, seams: int = 0) -> bool:
        """Take the next picture, and say whether it starts a window."""
        size = rgb.shape[1], rgb.shape[0]
        self.resized = self.size not in (None, size)
        starts = seams != self._seams or self.resized
        self.size, self._seams = size, seams
        return starts

    def cut(self) -> None:
        """Have the next picture start a window."""
        self._seams = None


class FrameStream:
    """Makes the frames of one camera, in two steps.

    Every image is `receive`d, in arrival order with the joints, which is cheap. Only those that
    get their turn are decoded, by `frame`, which may run on another thread. So an image that is
    dropped or malformed changes no other frame's joints, and moves no seam.
    """

    def __init__(self, layout: JointLayout, video_delay: float = 0.0) -> None:
        self.aligner = Aligner(layout, video_delay)
        self.windows = Windows()
        self._seams = 0

    def add_joints(self, topic: str, msg: Message, arrival_ns: int) -> None:
        """Take a JointState."""
        self.aligner.add_joints(topic, msg, arrival_ns)

    def receive(
        self, name: str, image: Message | bytes | Rgb, stamp_ns: int, arrival_ns: int
    ) -> Pending:
        """Give the next image its joints, from the messages so far."""
        joints, after_seam = self.aligner.align(stamp_ns, arrival_ns)
        self._seams += after_seam
        return Pending(name, image, joints, stamp_ns, self._seams, self.aligner.arm_joints)

    def frame(self, pending: Pending) -> Frame:
        """Decode an image. A malformed one raises `ToolsegError`, and changes nothing."""
        name, image, joints, stamp_ns, seams, arm_joints = pending
        if isinstance(image, np.ndarray):
            rgb = image
        else:
            rgb = decode_file(image) if isinstance(image, bytes) else decode_image(image)
        starts = self.windows.starts_with(rgb, seams)
        return Frame(name, rgb, joints, starts, stamp_ns=stamp_ns, arm_joints=arm_joints)
