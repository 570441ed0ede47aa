"""Ways to make a recording harder at test time. Each is seeded, so runs agree."""

from collections.abc import Callable

import numpy as np

from toolseg_ros.arrays import Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.simulation import CORRUPTIONS, Occluder
from toolseg_ros.stream import WINDOW, Frame, at_size_of

CLEAN = "clean"

Condition = Callable[[Frame, int], Rgb]
"""Gives the picture that the model sees for a frame and its index in the recording."""

_SEED = 0
_RATE = 30.0  # Smoke and blood move by the frame, as not every recording knows its rate.


def make_condition(name: str) -> Condition:
    """Start a condition for one pass over one recording."""
    if name == CLEAN:
        return lambda frame, _: frame.rgb
    if name == "occlusion":
        return _Occlusion()
    if name not in CORRUPTIONS:
        raise ToolsegError(f"{name!r} is not one of occlusion, {', '.join(CORRUPTIONS)}")
    return lambda frame, index: CORRUPTIONS[name](frame.rgb, _SEED, index / _RATE)


class _Occlusion:
    """Lays tissue over a square of the instruments, which moves after every ten frames.

    It needs to know where they are, so an unlabelled frame stays as it is.
    """

    def __init__(self) -> None:
        self._occluder: Occluder | None = None
        self._until = 0

    def __call__(self, frame: Frame, index: int) -> Rgb:
        if frame.label is None or not frame.label.any():
            self._occluder = None
            return frame.rgb
        mask = at_size_of(frame.rgb, frame.label)
        if self._occluder is None or frame.starts_window or index >= self._until:
            self._occluder = Occluder.over(mask, np.random.default_rng([_SEED, index]))
            self._until = index + WINDOW
        return self._occluder.apply(frame.rgb, mask)
