"""A recording's frames without their black bars, fetched in order by position."""

from dataclasses import dataclass

import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation.metrics import at_size_of
from toolseg_ros.recordings.recording import Recording
from toolseg_ros.stream.borders import Box, PictureFinder
from toolseg_ros.stream.layout import JointLayout
from toolseg_ros.stream.preprocess import write_mask


@dataclass(frozen=True)
class Placement:
    """Where the picture lies in a frame of `shape`."""

    shape: tuple[int, int]
    box: Box

    @property
    def region(self) -> tuple[slice, slice]:
        return slice(self.box.top, self.box.bottom), slice(self.box.left, self.box.right)

    def share(self, x: float, y: float) -> tuple[float, float]:
        """Turn a frame's pixel into shares of the picture's width and height."""
        left, top, right, bottom = self.box
        return (x - left) / (right - left), (y - top) / (bottom - top)

    def mask(self, logits: Floats) -> Mask:
        """Make the whole frame's mask from logits that cover the picture."""
        mask = np.zeros(self.shape, np.uint8)
        write_mask(logits, mask[self.region])
        return mask


@dataclass(frozen=True)
class Picture:
    """The lit part of a frame, and of its label."""

    rgb: Rgb
    label: Mask | None
    placement: Placement


class Pictures:
    """Reads a recording once, and only as far as it is asked to."""

    def __init__(self, recording: Recording) -> None:
        self._frames = enumerate(recording.frames(JointLayout(())))
        self._finder = PictureFinder()

    def at(self, position: int) -> Picture:
        """Return a frame later than any asked for before. The first is at 0."""
        for reached, frame in self._frames:
            box = self._finder.find(frame.rgb)
            if reached == position:
                placement = Placement((frame.rgb.shape[0], frame.rgb.shape[1]), box)
                region = placement.region
                label = None if frame.label is None else at_size_of(frame.rgb, frame.label)[region]
                return Picture(frame.rgb[region], label, placement)
        raise ToolsegError("the recording changed while it was being read")
