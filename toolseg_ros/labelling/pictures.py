"""A recording's frames without their black bars, fetched in order by name."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import Box, JointLayout, PictureFinder, at_size_of, write_mask


@dataclass(frozen=True)
class Placement:
    """Where the picture lies in a frame of `shape`."""

    shape: tuple[int, ...]
    box: Box

    def share(self, x: float, y: float) -> tuple[float, float]:
        """Turn a frame's pixel into shares of the picture's width and height."""
        left, top, right, bottom = self.box
        return (x - left) / (right - left), (y - top) / (bottom - top)

    def mask(self, logits: Floats) -> Mask:
        """Make the whole frame's mask from logits that cover the picture."""
        mask = np.zeros(self.shape, np.uint8)
        write_mask(logits, mask[self.box.region])
        return mask


@dataclass(frozen=True)
class Picture:
    """The lit part of a frame, and of its label."""

    rgb: Rgb
    label: Mask | None
    placement: Placement


class Pictures:
    """Reads a recording once, only as far as it is asked to, and decodes only the named frames."""

    def __init__(self, recording: Recording, names: Collection[str]) -> None:
        self._frames = recording.frames(JointLayout(()), only=lambda name: name in names)
        self._finder = PictureFinder()

    def fetch(self, name: str) -> Picture:
        """Return a frame later than any fetched before."""
        frame = next((frame for frame in self._frames if frame.name == name), None)
        if frame is None:
            raise ToolsegError(f"frame {name} could be read at first, and now cannot")
        placement = Placement(frame.rgb.shape[:2], self._finder.find(frame.rgb))
        region = placement.box.region
        label = None if frame.label is None else at_size_of(frame.rgb, frame.label)[region]
        return Picture(frame.rgb[region], label, placement)
