"""What a label says about each pixel."""

from collections.abc import Callable
from dataclasses import dataclass

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError

LAYERS = ("parts", "ignore", "instruments")
"""What may go with a mask. Each is a field of `Annotation`, and a folder of images."""


class LabelError(ToolsegError):
    """Labels that would give a wrong result. Unlike one damaged file, they are never skipped."""


@dataclass(frozen=True)
class Annotation:
    """A mask, and the layers that go with it at its size."""

    mask: Mask
    parts: Mask | None = None
    """Each pixel's `Part`, or 0."""
    ignore: Mask | None = None
    """255 where the label says nothing."""
    instruments: Mask | None = None
    """A number from 1 for each instrument."""

    @property
    def layers(self) -> dict[str, Mask]:
        """The layers that it has, by name."""
        return {name: layer for name in LAYERS if (layer := getattr(self, name)) is not None}

    def map(self, change: Callable[[Mask], Mask]) -> "Annotation":
        """Crop or resize the mask and every layer alike."""
        return Annotation(change(self.mask), **{k: change(v) for k, v in self.layers.items()})
