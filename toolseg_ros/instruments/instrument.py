"""One instrument in one frame."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.instruments.planes import Point, grown
from toolseg_ros.stream import Canvas, resize_classes


class HasMask(Protocol):
    """What draws a frame's mask."""

    @property
    def mask(self) -> Mask:
        """At the frame's size."""


@dataclass(frozen=True, eq=False)
class IdImage:
    """The id of each pixel of one frame."""

    labels: Mask
    """At a small size, over the picture inside its black bars. 0 is no instrument."""
    canvas: Canvas
    source: HasMask
    """Gives the frame's mask, whose outlines are finer."""

    @cached_property
    def image(self) -> Mask:
        """At the frame's size."""
        return paint_mask(self.source.mask, grown(self.labels), self.canvas)


def paint_mask(mask: Mask, classes: Mask, canvas: Canvas) -> Mask:
    """Give a mask's pixels the classes of a small image of its picture, as a read-only array."""
    image = np.zeros_like(mask)
    picture = image[canvas.picture]
    height, width = picture.shape
    # Widening the few rows, and then copying them whole, is several times quicker than one resize.
    rows = (2 * np.arange(height) + 1) * len(classes) // (2 * height)
    wide = resize_classes(classes, (width, len(classes)))
    np.bitwise_and(wide[rows], mask[canvas.picture], out=picture)
    image.flags.writeable = False
    return image


@dataclass(frozen=True)
class Instrument:
    """Points are (x, y) in pixels of the whole frame, or None if the picture does not show them."""

    id: int
    """1 to 255. It stays with the instrument from frame to frame."""
    _ids: IdImage = field(repr=False, compare=False)
    arm: str | None = None
    """The name of the arm that holds it, once that is known."""
    tip: Point | None = None
    """Midway between the ends in `jaws`."""
    jaws: tuple[Point | None, Point | None] = (None, None)
    """The end of each jaw. Closed jaws show one end, and the second is then None."""
    wrist: Point | None = None
    """The middle of the wrist."""
    entry: Point | None = None
    """Where it comes into view."""
    width: float | None = None
    """Roughly that of its shaft, in pixels."""
    confidence: float = 0.0
    """0 to 1."""
    hidden_tip: Point | None = None
    """Where a calibration puts a tip that the picture does not show. `tip` is then None."""

    @cached_property
    def mask(self) -> Mask:
        """255 on this instrument, and 0 elsewhere. It is read-only."""
        mask: Mask = (self._ids.image == self.id).view(np.uint8)
        mask *= np.uint8(255)
        mask.flags.writeable = False
        return mask
