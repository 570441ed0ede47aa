"""From the camera's size to the network's, and back."""

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb, Size

LOGIT_STEPS = 16
"""Logits are enlarged as bytes, with this many steps to the unit: far quicker than as floats."""

_PROBABILITY = np.round(255 / (1 + np.exp((127.5 - np.arange(256)) / LOGIT_STEPS))).astype(np.uint8)


def shrink(image: Rgb | Mask, size: Size) -> Rgb:
    """Resize bilinearly: to twice `size` and then by 2x2 means, if it would else alias.

    That is close to true area averaging, at a cost that does not grow with the source.
    """
    if image.shape[1] > 1.5 * size[0] or image.shape[0] > 1.5 * size[1]:
        doubled = cv2.resize(image, (2 * size[0], 2 * size[1]))
        return np.asarray(cv2.resize(doubled, size, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(image, size))


def resize_classes(image: Mask, size: Size) -> Mask:
    """Resize without blending, which would make a wrist of the edge of a jaw."""
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT))


def thumbnail(rgb: Rgb, longest: int) -> Rgb:
    """Scale a picture up or down, for people to look at, until its longer side is `longest`."""
    size = [max(round(side * longest / max(rgb.shape[:2])), 1) for side in rgb.shape[1::-1]]
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA))


def at_size_of(image: Rgb | Mask, mask: Mask) -> Mask:
    """Bring a mask to the size of a label or a picture, each pixel going to the majority."""
    height, width = image.shape[:2]
    if mask.shape == (height, width):
        return mask
    method = cv2.INTER_AREA if width < mask.shape[1] else cv2.INTER_LINEAR
    shades = cv2.resize((mask > 0) * np.uint8(255), (width, height), interpolation=method)
    return (shades > 127).astype(np.uint8) * np.uint8(255)


def needs_tripling(logit_rows: int, mask_rows: int) -> bool:
    """Tell whether to enlarge the logits threefold as floats, before they become bytes.

    That keeps an edge in place when bytes clip the logits on both sides of it. An odd factor
    keeps the original samples, so the two enlargements add up to a single bilinear one.
    """
    return mask_rows >= 2 * logit_rows


def write_levels(logits: Floats, out: Mask) -> None:
    """Fill `out` with the enlarged logits as bytes, which are over 127 on an instrument."""
    if needs_tripling(len(logits), len(out)):
        logits = np.asarray(cv2.resize(logits, None, fx=3, fy=3))
    levels = cv2.addWeighted(logits, LOGIT_STEPS, logits, 0, 127.5, dtype=cv2.CV_8U)  # Saturates.
    cv2.resize(levels, (out.shape[1], out.shape[0]), dst=out)


def write_mask(logits: Floats, out: Mask) -> None:
    """Fill `out` with the mask. Logits are enlarged before the threshold, for smooth edges."""
    write_levels(logits, out)
    cv2.threshold(out, 127, 255, cv2.THRESH_BINARY, dst=out)


def to_probability(levels: Mask) -> Mask:
    """Turn levels into probabilities, 0 to 255, which are over 127 just where the mask is set."""
    return np.asarray(cv2.LUT(levels, _PROBABILITY))
