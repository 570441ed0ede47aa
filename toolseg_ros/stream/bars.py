"""Measuring the black bars of one frame.

A bar is a run of flat black lines from an edge of the frame. A dark scene has such lines too,
but fades into them. So a bar must either end in a step, or be perfectly flat and have a twin on
the opposite side.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Rgb

BLACK = 24
"""The brightest level that counts as black: video black is 16."""
NOISE = 16
"""How far compression or an analogue capture may lift one pixel of a bar."""

_FLAT = 2  # How far the mean of a bar's line may stray.
_GRAIN = 4  # The largest standard deviation along it.
_STEP = 10  # The least rise in the mean, over two lines, where the picture begins.
_RINGING = 16  # Lines next to the picture that JPEG may disturb.
_THINNEST = 4
_THICKEST = 0.4  # Of the frame.
_SAMPLES = 256  # Along each line.


class Box(NamedTuple):
    """The picture is `rgb[top:bottom, left:right]`."""

    left: int
    top: int
    right: int
    bottom: int


def measure_box(rgb: Rgb) -> Box:
    """Return the part of a frame that is inside its bars."""
    height, width = rgb.shape[:2]
    left = right = top = bottom = 0
    if min(rgb[:, 0].mean(), rgb[:, -1].mean()) <= BLACK:
        left, right = _opposite_bars(_grey(rgb, width, min(height, _SAMPLES)).T)
    if min(rgb[0].mean(), rgb[-1].mean()) <= BLACK:
        top, bottom = _opposite_bars(_grey(rgb[:, left : width - right], _SAMPLES, height))
    return Box(left, top, width - right, height - bottom)


def _grey(rgb: Rgb, width: int, height: int) -> NDArray[np.uint8]:
    # In grey, because compression lets the picture's colour bleed into a bar.
    sampled = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY), np.uint8)


def _opposite_bars(lines: NDArray[np.uint8]) -> tuple[int, int]:
    reach = int(len(lines) * _THICKEST)
    if reach <= _THINNEST:
        return 0, 0
    (first, first_blank), (last, last_blank) = _bar(lines[:reach]), _bar(lines[::-1][:reach])
    twin = min(first or first_blank, last or last_blank)
    first, last = first or twin, last or twin
    if reach in (first, last):  # A small light in the dark.
        return 0, 0
    return (first if first >= _THINNEST else 0), (last if last >= _THINNEST else 0)


def _bar(lines: NDArray[np.uint8]) -> tuple[int, int]:
    """Count the black lines before a step (0 if there is none), and the perfectly flat lines."""
    values = lines.astype(np.float32)
    means, peaks = values.mean(axis=1), values.max(axis=1)
    level = means[0]
    if level > BLACK:
        return 0, 0
    flat = (abs(means - level) <= _FLAT) & (peaks <= level + NOISE) & (values.std(axis=1) <= _GRAIN)
    run, blank = _leading(flat), _leading(flat & (peaks <= level + 1))
    edge = _leading(means < level + _STEP)
    steps = 0 < run <= edge <= run + _RINGING and edge + 1 < len(lines)
    steps = steps and means[edge : edge + 2].max() - means[max(edge - 1, 0)] >= _STEP
    return (edge if steps else 0), blank


def _leading(flags: NDArray[np.bool_]) -> int:
    return len(flags) if flags.all() else int(flags.argmin())
