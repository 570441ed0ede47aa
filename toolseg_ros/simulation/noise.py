"""Random numbers, colours and smooth noise for procedural pictures."""

import colorsys
import math
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Floats, Size

_BANK = 768


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a scale: every doubling between `low` and `high` is as likely."""
    return low * math.pow(high / low, rng.random())


def any_colour(rng: Generator) -> Doubles:
    """Draw red, green and blue levels up to 255, black to bright; a third are nearly neutral."""
    saturation = rng.uniform(0, 0.15) if rng.random() < 0.35 else rng.uniform(0.15, 0.9)
    value = rng.uniform(15, 80) if rng.random() < 0.15 else rng.uniform(80, 245)
    return np.array(colorsys.hsv_to_rgb(rng.random(), saturation, value))


def white_noise(rng: Generator, size: Size) -> Floats:
    """Return unit Gaussian noise, read-only: a cut from one sheet is far cheaper than drawing."""
    width, height = size
    sheet = _sheet()
    if max(size) > _BANK:
        sheet = np.tile(sheet, (height // _BANK + 2, width // _BANK + 2))
    top = rng.integers(sheet.shape[0] - height + 1)
    left = rng.integers(sheet.shape[1] - width + 1)
    return sheet[top : top + height, left : left + width]


def smooth_noise(rng: Generator, size: Size, cell: float, stretch: float = 1.0) -> Floats:
    """Return noise of about unit spread, with blobs `cell` pixels high and `stretch` as wide."""
    grid = (int(size[0] / max(cell * stretch, 1)) + 2, int(size[1] / max(cell, 1)) + 2)
    return np.asarray(cv2.resize(white_noise(rng, grid), size, interpolation=cv2.INTER_CUBIC))


def wandering_line(rng: Generator, start: Doubles, length: float, curl: float) -> Doubles:
    """Return the points of a curve `length` pixels long that bends by about `curl` a step."""
    steps = 32
    turns = np.convolve(rng.normal(0, curl, steps + 3), np.full(4, 0.5), "valid")
    heading = rng.uniform(0, 2 * math.pi) + turns.cumsum()
    path: Doubles = np.stack([np.cos(heading), np.sin(heading)], axis=1).cumsum(axis=0)
    return start + length / steps * path


@cache
def _sheet() -> Floats:
    sheet = np.random.default_rng(0).standard_normal((_BANK, _BANK), dtype=np.float32)
    sheet.flags.writeable = False
    return sheet
