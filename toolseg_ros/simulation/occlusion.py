"""The paper's tissue occlusion: tissue from elsewhere in the frame is laid over the instruments.

The centre square's tissue is flipped and moved. Where it lands on an instrument it replaces it,
and the holes that instruments leave in the square are filled from the square turned by 90
degrees. Only instrument pixels change, only tissue pixels are copied, and masks stay as they are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Mask, Rgb

_SIDES = (0.25, 0.5)  # of the picture's shorter side
_FLIPS = ((0,), (1,), (0, 1))


@dataclass(frozen=True)
class Occluder:
    """One square's geometry in pixels. Keep it over a block of frames to occlude a stream."""

    top: int
    left: int
    side: int
    flip: tuple[int, ...]

    @classmethod
    def over(cls, mask: Mask, rng: Generator) -> "Occluder":
        """Draw a square over a random instrument pixel, or anywhere if the mask is empty."""
        height, width = mask.shape
        side = max(1, round(min(height, width) * rng.uniform(*_SIDES)))
        targets = np.flatnonzero(mask)
        row, column = divmod(int(rng.choice(targets if targets.size else mask.size)), width)
        top = int(np.clip(row - side // 2, 0, height - side))
        left = int(np.clip(column - side // 2, 0, width - side))
        return cls(top, left, side, _FLIPS[rng.integers(len(_FLIPS))])

    def apply(self, rgb: Rgb, mask: Mask) -> Rgb:
        """Return an occluded copy of a frame. One with an all-zero mask is unchanged."""
        height, width = mask.shape
        centre = self._square((height - self.side) // 2, (width - self.side) // 2)
        target = self._square(self.top, self.left)
        patch, is_tissue = np.flip(rgb[centre], self.flip), np.flip(mask[centre] == 0, self.flip)
        occluded, bare = rgb.copy(), mask[target] > 0
        for turns in (0, 1):
            covered = bare & np.rot90(is_tissue, turns)
            occluded[target][covered] = np.rot90(patch, turns)[covered]
            bare &= ~covered
        if bare.any() and not mask.all():
            # Instruments cross both views of the square here, so take the frame's other tissue.
            occluded[target][bare] = np.resize(rgb[mask == 0], (int(bare.sum()), 3))
        return occluded

    def _square(self, top: int, left: int) -> tuple[slice, slice]:
        return np.s_[top : top + self.side, left : left + self.side]


def occlude(clip: Rgb, masks: Mask, rng: Generator) -> Rgb:
    """Return a copy of a clip (T, H, W, 3) with one square occluded from a random frame to the end.

    The square lies on an instrument of the last frame that shows one. In `masks` (T, H, W), pass
    zeros for a frame with no label: it is left unchanged.
    """
    shown = next((mask for mask in masks[::-1] if mask.any()), masks[-1])
    occluder = Occluder.over(shown, rng)
    occluded = clip.copy()
    for t in range(rng.integers(len(clip)), len(clip)):
        occluded[t] = occluder.apply(clip[t], masks[t])
    return occluded
