"""What a label says about each pixel, and whether that can be true of its frame."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.cache import digest_bytes
from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream import Frame, at_size_of, resize_classes

LAYERS = ("parts", "ignore", "instruments")
"""What may go with a mask. Each is a field of `Annotation`, and a folder of images."""

_SAME_SHAPE = 0.02  # By which two ratios of width to height may differ, besides rounding.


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
    """A number from 1 for each instrument, or 0."""

    @classmethod
    def of(cls, frame: Frame) -> "Annotation | None":
        """Take the label that a frame carries, if it has one."""
        layers = {name: getattr(frame, name) for name in LAYERS}
        return None if frame.label is None else cls(frame.label, **layers)

    @property
    def layers(self) -> dict[str, Mask]:
        """The layers that it has, by name."""
        return {name: layer for name in LAYERS if (layer := getattr(self, name)) is not None}

    def resized(self, shape: tuple[int, ...]) -> "Annotation":
        """Bring it to a frame's size. Layers hold numbers, which must not be blended."""
        nearest = self.map(lambda layer: resize_classes(layer, (shape[1], shape[0])))
        return Annotation(at_size_of(nearest.mask, self.mask)).with_layers(nearest.layers)

    def with_layers(self, layers: dict[str, Mask]) -> "Annotation":
        """Add layers. Parts and ids count only inside the mask, which may have been edited."""
        for name, layer in layers.items():
            if layer.shape != self.mask.shape:
                raise LabelError(f"its image in {name}/ is not of its size")
        inside = {k: v if k == "ignore" else v & self.mask for k, v in layers.items()}
        return Annotation(self.mask, **self.layers | inside)

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Tell whether it has the shape of a frame, at any resolution."""
        (rows, columns), (height, width) = self.mask.shape, shape[:2]
        return bool(
            abs(columns * height / (rows * width) - 1) <= _SAME_SHAPE + 1 / min(rows, columns)
        )

    def digests(self) -> set[tuple[str, str]]:
        """Identify what it says outside the ignored region, layer by layer."""
        said = np.uint8(255) if self.ignore is None else ~self.ignore
        layers = {"mask": self.mask, **self.layers}
        layers = {k: v if k == "ignore" else v & said for k, v in layers.items()}
        return {(k, digest_bytes(v.tobytes())) for k, v in layers.items() if v.any() or k == "mask"}

    def map(self, change: Callable[[Mask], Mask]) -> "Annotation":
        """Crop, turn or resize the mask and every layer alike."""
        return Annotation(change(self.mask), **{k: change(v) for k, v in self.layers.items()})
