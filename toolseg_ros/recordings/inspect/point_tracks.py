"""How distinct points of the picture move, over short overlapping stretches of video."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Floats, Rgb

_STEPS, _STRIDE = 45, 15  # In pictures: stretches of 1.5 s, one each half second, at 30 Hz.
_SHORTEST_STEP, _LONGEST_STEP = 0.025, 0.25  # Seconds.
_HEIGHT = 120  # Pixels. Points are followed to a small fraction of one.
_POINTS = 150


class Stretch(NamedTuple):
    """Some seconds of video."""

    times: NDArray[np.float64]
    """The stamps of its pictures, in seconds."""
    paths: Floats
    """(pictures, coordinates): the x and y of each point, in pixels."""


class PointTracker:
    """Keeps the latest pictures, small and grey."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=_STEPS + 1)
        self._pictures: deque[NDArray[np.uint8]] = deque(maxlen=_STEPS + 1)
        self._steps = -1  # Since the last gap.

    def add(self, seconds: float, rgb: Rgb) -> Stretch | None:
        """Take a picture, and return the stretch that it completes, if any."""
        step = seconds - self._times[-1] if self._times else _LONGEST_STEP
        if 0 <= step < _SHORTEST_STEP:
            return None
        grey = _small_grey(rgb)
        resized = bool(self._pictures) and grey.shape != self._pictures[-1].shape
        if resized or not 0 < step <= _LONGEST_STEP:
            self._steps = -1
        self._times.append(seconds)
        self._pictures.append(grey)
        self._steps += 1
        return self._stretch() if self._steps >= _STEPS and self._steps % _STRIDE == 0 else None

    def unfinished(self) -> Stretch | None:
        """Return a stretch that ends at the latest picture, if that adds much to the last one."""
        is_new = self._steps > _STEPS and self._steps % _STRIDE > _STRIDE // 2
        return self._stretch() if is_new else None

    def _stretch(self) -> Stretch | None:
        paths = _follow_points(list(self._pictures))
        return None if paths is None else Stretch(np.array(self._times), paths)


def _small_grey(rgb: Rgb) -> NDArray[np.uint8]:
    width = min(max(round(_HEIGHT * rgb.shape[1] / rgb.shape[0]), 16), 4 * _HEIGHT)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (width, _HEIGHT), interpolation=cv2.INTER_AREA))


def _follow_points(pictures: list[NDArray[np.uint8]]) -> Floats | None:
    """Follow the middle picture's corners both ways, and keep those that are never lost."""
    middle = len(pictures) // 2
    corners = cv2.goodFeaturesToTrack(pictures[middle], _POINTS, 0.01, 4)
    if corners is None:
        return None
    kept = np.ones(len(corners), bool)
    halves = []
    for run in (pictures[middle::-1], pictures[middle:]):
        path = [corners]
        for before, after in pairwise(run):
            points, found, _ = cv2.calcOpticalFlowPyrLK(
                before, after, path[-1], np.empty(0), winSize=(9, 9), maxLevel=2
            )
            path.append(points)
            kept &= found.ravel() > 0
        halves.append(path)
    paths = np.array([*halves[0][:0:-1], *halves[1]], np.float32)[:, kept]
    return paths.reshape(len(pictures), -1) if kept.any() else None
