"""Timing a function of pictures, on simulated footage."""

import time
from collections.abc import Callable, Sequence
from itertools import cycle

import cv2
import numpy as np

from toolseg_ros.arrays import Rgb, Size
from toolseg_ros.simulation import Scene

_PICTURES = 12  # More than a processor's cache holds at 1080p, as with a camera.
_WARM_UPS = 3


def sample_pictures(size: Size) -> list[Rgb]:
    """Return a short simulated clip. It is rendered small and enlarged, which is quicker."""
    scene = Scene(0, (320, 240))
    return [np.asarray(cv2.resize(scene.render(i / 30).rgb, size)) for i in range(_PICTURES)]


def time_calls(
    function: Callable[[Rgb], object], pictures: Sequence[Rgb], seconds: float
) -> list[float]:
    """Call `function` back to back for about `seconds`, and return each call's milliseconds."""
    stream = cycle(pictures)
    for _ in range(_WARM_UPS):
        function(next(stream))
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (began := time.perf_counter()) < end or not times:
        function(next(stream))
        times.append(1000 * (time.perf_counter() - began))
    return times
