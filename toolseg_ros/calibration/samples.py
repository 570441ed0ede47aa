"""The few frames of a recording that a calibration is fitted to, or tested on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Mask, Size
from toolseg_ros.robot import Lens
from toolseg_ros.stream import JointLayout

LAGS = np.linspace(0, 0.4, 21)
"""The seconds before a picture's stamp at which its joints are kept."""

NOMINAL_RATE = 30
"""The frames a second that stand in where a recording has no clock."""


@dataclass(frozen=True)
class Sample:
    """A mask, a bit to the pixel, and the joints (lags, channels) that led up to it."""

    bits: NDArray[np.uint8]
    width: int
    history: Doubles

    @classmethod
    def of(cls, mask: Mask, history: Doubles) -> "Sample":
        """Pack a mask."""
        return cls(np.packbits(mask > 127, axis=1), mask.shape[1], history)

    @property
    def mask(self) -> Mask:
        return np.unpackbits(self.bits, axis=1, count=self.width) * np.uint8(255)


@dataclass(frozen=True)
class Samples:
    """All that is kept of a recording. Every mask has the size of `lit`."""

    fitted: list[Sample]
    held_out: list[Sample]
    layout: JointLayout
    lens: Lens
    """At the size of the recording's pictures."""
    lit: Mask
    """255 where the camera sees anything: not in black bars, nor behind the scope's field stop."""
    timed: bool = False
    """The histories are real, so that the video's delay can be fitted."""

    @property
    def size(self) -> Size:
        """The masks' size."""
        return self.lit.shape[1], self.lit.shape[0]

    def history(self, arm: str) -> Doubles:
        """Return an arm's joints (lags, frames, joints) over the fitted frames."""
        return np.stack([s.history[:, self.layout.indices(arm)] for s in self.fitted], axis=1)


def delayed(history: Doubles, delay: Doubles | float) -> Doubles:
    """Interpolate a history, whose first axis is `LAGS`, at one delay or at each of several."""
    steps = np.asarray(delay) / LAGS[1]
    index = np.clip(steps.astype(int), 0, len(LAGS) - 2)
    share = (steps - index).reshape(steps.shape + (1,) * (history.ndim - 1))
    return np.asarray(history[index] + share * (history[index + 1] - history[index]))


def within(size: Size, longest: int) -> Size:
    """Return `size`, scaled down if a side is over `longest`."""
    scale = min(longest / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
