"""From the camera's size to the network's, and back."""

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb, Size

LOGIT_STEPS = 16
"""Logits are enlarged as bytes, with this many steps to the unit: far quicker than as floats."""

_PROBABILITY = np.round(255 / (1 + np.exp((127.5 - np.arange(256)) / LOGIT_STEPS))).astype(np.uint8)


def needs_averaging(source: Size, target: Size) -> bool:
    """Tell whether bilinear resizing alone would skip enough pixels to alias."""
    return source[0] > 1.5 * target[0] or source[1] > 1.5 * target[1]


def shrink(image: Rgb | Mask, size: Size) -> Rgb:
    """Resize bilinearly: to twice `size` and then by 2x2 means, if `needs_averaging`.

    That is close to true area averaging, at a cost that does not grow with the source.
    """
    if needs_averaging((image.shape[1], image.shape[0]), size):
        doubled = cv2.resize(image, (2 * size[0], 2 * size[1]))
        return np.asarray(cv2.resize(doubled, size, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(image, size))


def write_mask(logits: Floats, out: Mask) -> None:
    """Fill `out` with the mask. Logits are enlarged before the threshold, for smooth edges."""
    _enlarge(logits, out)
    cv2.threshold(out, 127, 255, cv2.THRESH_BINARY, dst=out)


def write_probability(logits: Floats, out: Mask) -> None:
    """Fill `out` with probabilities, 0 to 255, which are over 127 just where the mask is set."""
    _enlarge(logits, out)
    cv2.LUT(out, _PROBABILITY, dst=out)


def _enlarge(logits: Floats, out: Mask) -> None:
    # Doubling first keeps an edge in place when bytes clip the logits on both sides of it.
    doubled = cv2.resize(logits, None, fx=2, fy=2) if len(out) >= 2 * len(logits) else logits
    levels = np.clip(doubled * LOGIT_STEPS + 128, 0, 255).astype(np.uint8)
    cv2.resize(levels, (out.shape[1], out.shape[0]), dst=out)
