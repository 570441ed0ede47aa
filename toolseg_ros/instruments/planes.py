"""A frame's logits on the small grid where instruments are told apart.

Its pixels are square and always about as many, so lengths on it mean the same for any model and
any camera. A point on it is a complex number, x + yj.
"""

import math
from collections.abc import Mapping
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.stream import Canvas, Part

Point: TypeAlias = tuple[float, float]
"""(x, y) in pixels of the whole frame."""

Places: TypeAlias = NDArray[np.complex64]

SIDE = 128
"""The side of the grid for a square picture."""


class Planes:
    """The outputs of one frame, by name, over the picture inside its black bars."""

    def __init__(self, logits: Mapping[str, Floats], canvas: Canvas) -> None:
        rows, columns = canvas.picture
        width, height = columns.stop - columns.start, rows.stop - rows.start
        stretch = math.sqrt(width / height)
        self.size = max(round(SIDE * stretch), 8), max(round(SIDE / stretch), 8)
        self.canvas = canvas
        self.scale = width / self.size[0], height / self.size[1]
        """The frame's pixels to one of the grid's."""
        self._logits = logits
        self.mask = self.plane("mask")
        self.inside = _positive(self.mask)
        self.has_parts = "jaws" in logits
        self.parts = self._parts() if self.has_parts else self.inside & np.uint8(Part.SHAFT)
        """Without parts, everything counts as shaft."""

    def plane(self, output: str) -> Floats:
        """Return an output's logits on the grid."""
        return np.asarray(cv2.resize(self._logits[output], self.size))

    def depth(self, places: Places) -> Floats:
        """Return how far each place is from the picture's edge."""
        x, y = places.real, places.imag
        return np.minimum(np.minimum(x, self.size[0] - 1 - x), np.minimum(y, self.size[1] - 1 - y))

    def in_frame(self, place: complex) -> Point:
        """Return where a place on the grid is in the whole frame."""
        rows, columns = self.canvas.picture
        return (
            columns.start + (place.real + 0.5) * self.scale[0] - 0.5,
            rows.start + (place.imag + 0.5) * self.scale[1] - 0.5,
        )

    def _parts(self) -> Mask:
        shaft, wrist, jaws = map(self.plane, ("shaft", "wrist", "jaws"))
        parts = _positive(wrist - shaft) & np.uint8(Part.WRIST - Part.SHAFT)
        parts += np.uint8(Part.SHAFT)
        return (parts | _positive(jaws - np.maximum(shaft, wrist))) & self.inside


def outlines(pixels: Mask) -> list[Places]:
    """Return the pixels around each connected piece, in order."""
    found, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [each.astype(np.float32).view(np.complex64).ravel() for each in found]


def as_contour(places: Places) -> NDArray[np.int32]:
    """Return places as OpenCV takes them."""
    return places.view(np.float32).reshape(-1, 2).astype(np.int32)


def pixel(place: complex) -> tuple[int, int]:
    """Return the nearest pixel, (x, y)."""
    return round(place.real), round(place.imag)


def unit(way: complex) -> complex:
    """Return a direction of length one."""
    return way / abs(way) if way else 1


def _positive(logits: Floats) -> Mask:
    return np.asarray(cv2.compare(logits, 0.0, cv2.CMP_GT))  # type: ignore[call-overload]


def grown(labels: Mask) -> Mask:
    """Spread labels two pixels into what has none."""
    return np.asarray(cv2.copyTo(labels, labels, cv2.dilate(labels, np.ones((5, 5), np.uint8))))
