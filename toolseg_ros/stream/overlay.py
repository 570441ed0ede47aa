"""A mask drawn over its picture."""

import cv2

from toolseg_ros.arrays import Mask, Rgb

COLOUR = (0, 255, 170)
"""RGB. Far from any tissue's colour, and from steel."""

_OPACITY = 0.35


def draw_overlay(rgb: Rgb, mask: Mask) -> Rgb:
    """Return a copy of the picture with the instruments tinted and outlined."""
    overlay = rgb.copy()
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return overlay
    region = slice(top, top + height), slice(left, left + width)
    tinted = cv2.convertScaleAbs(overlay[region], alpha=1 - _OPACITY)
    cv2.add(tinted, (*(round(_OPACITY * value) for value in COLOUR), 0), dst=tinted)
    cv2.copyTo(tinted, mask[region], overlay[region])
    outlines, _ = cv2.findContours(
        mask[region], cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
    )
    cv2.drawContours(overlay, outlines, -1, COLOUR, thickness=max(round(len(mask) / 500), 1))
    return overlay
