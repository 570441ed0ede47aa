"""A frame's logits on the small grid where instruments are told apart.

Its pixels are square and always about as many, so lengths on it mean the same for any model and
any camera. A place on it is a complex number, x + yj.
"""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Floats, Mask, Rgb, Size
from toolseg_ros.stream import Canvas, Part

Point: TypeAlias = tuple[float, float]
"""(x, y) in pixels of the whole frame."""

Places: TypeAlias = NDArray[np.complex64]
Flags: TypeAlias = NDArray[np.bool_]

SIDE = 128
"""The side of the grid for a square picture."""

AT_EDGE = 1.5
"""A place this near the picture's edge touches it."""

_PAST = 0.85  # The earlier logits' share, where the picture has not changed at all.
_CHANGE = 0.25  # Of the picture's spread: a change that leaves them no share.
_AROUND = np.ones((5, 5), np.uint8)


class Planes:
    """The outputs of one frame, by name, over the picture inside its black bars."""

    def __init__(
        self, logits: Mapping[str, Floats], picture: Rgb, canvas: Canvas, last: "Planes | None"
    ) -> None:
        """`picture` may have any size. `last` is the frame before, on the same canvas."""
        rows, columns = canvas.picture
        width, height = columns.stop - columns.start, rows.stop - rows.start
        stretch = math.sqrt(width / height)
        self.size = max(round(SIDE * stretch), 8), max(round(SIDE / stretch), 8)
        self.canvas = canvas
        self.scale = width / self.size[0], height / self.size[1]
        """The frame's pixels to one of the grid's."""
        self.logits = logits
        self.grey: Mask = np.asarray(
            cv2.resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), self.size)
        )
        now = self.plane("mask")
        self.mask: Floats = self._steadied(now, last) if last else now
        """The mask's logits, averaged over time wherever the picture stands still."""
        self.inside = over(np.maximum(now, self.mask), 0)
        self.has_parts = "jaws" in logits
        self.parts = likeliest_parts(logits, self.size) & self.inside

    def plane(self, output: str) -> Floats:
        """Return an output's logits on the grid."""
        return np.asarray(cv2.resize(self.logits[output], self.size))

    def depth(self, places: Places | complex) -> Floats:
        """Return how far each place is from the picture's edge."""
        x, y, (width, height) = places.real, places.imag, self.size
        return np.asarray(np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)))

    def in_frame(self, place: complex) -> Point:
        """Return where a place on the grid is in the whole frame."""
        rows, columns = self.canvas.picture
        return (
            columns.start + (place.real + 0.5) * self.scale[0] - 0.5,
            rows.start + (place.imag + 0.5) * self.scale[1] - 0.5,
        )

    def _steadied(self, now: Floats, last: "Planes") -> Floats:
        # Asking the picture, not a clock, suits any frame rate and adds no lag to a motion.
        change = cv2.dilate(cv2.absdiff(self.grey, last.grey), _AROUND)
        spread = cv2.meanStdDev(self.grey)[1].item() + 1
        past = np.maximum(_PAST - change * np.float32(_PAST / (_CHANGE * spread)), 0)
        return np.asarray(now + past * (last.mask - now))


def likeliest_parts(logits: Mapping[str, Floats], size: Size) -> Mask:
    """Return each pixel's `Part` at a size, inside the mask or not. With no parts, all is shaft."""
    if "jaws" not in logits:
        return np.full(size[::-1], Part.SHAFT, np.uint8)
    wrist, jaws = (cv2.resize(logits[name] - logits["shaft"], size) for name in ("wrist", "jaws"))
    parts = (wrist > 0).view(np.uint8) * np.uint8(Part.WRIST - Part.SHAFT) + np.uint8(Part.SHAFT)
    return parts | over(jaws, np.maximum(wrist, 0))  # Jaws are 255.


def over(logits: NDArray[Any], least: NDArray[Any] | float) -> Mask:
    """Return 255 where logits are over a level."""
    return (logits > least).view(np.uint8) * np.uint8(255)


def outlines(pixels: Mask) -> list[Places]:
    """Return the pixels around each connected piece in order, the longest outline first."""
    found, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    longest = sorted(found, key=len, reverse=True)
    return [each.astype(np.float32).view(np.complex64).ravel() for each in longest]


def as_points(places: Places) -> Floats:
    """View places as OpenCV takes them, with a last axis of (x, y)."""
    return places.view(np.float32).reshape(*places.shape, 2)


def centre(outline: Places) -> complex:
    """Return the middle of what an outline encloses."""
    sums = cv2.moments(as_points(outline))
    return complex(sums["m10"], sums["m01"]) / sums["m00"] if sums["m00"] else complex(outline[0])


def values_at(image: NDArray[Any], places: Places) -> NDArray[Any]:
    """Return the pixel nearest to each place, or 0 outside the image."""
    values = cv2.remap(image, as_points(np.atleast_2d(places)), None, cv2.INTER_NEAREST)
    return np.asarray(values).reshape(places.shape)


def around(place: complex, reach: int) -> tuple[slice, slice]:
    """Return the rows and columns of a square about a place."""
    x, y = pixel(place)
    return slice(max(y - reach, 0), y + reach + 1), slice(max(x - reach, 0), x + reach + 1)


def pixel(place: complex) -> tuple[int, int]:
    """Return the nearest pixel, (x, y)."""
    return round(place.real), round(place.imag)


def unit(way: complex) -> complex:
    """Return a direction of length one."""
    return way / abs(way) if way else 1


def cosine(way: complex, other: complex) -> float:
    """Return 1 for two directions that are the same, and -1 for opposite ones."""
    return (way * other.conjugate()).real


def grown(labels: Mask) -> Mask:
    """Spread labels two pixels into what has none."""
    return np.asarray(cv2.copyTo(labels, labels, cv2.dilate(labels, _AROUND)))
