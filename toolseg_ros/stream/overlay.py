"""A mask drawn over its picture."""

from typing import TypeAlias

import cv2

from toolseg_ros.arrays import Mask, Rgb

Colour: TypeAlias = tuple[int, int, int]

COLOUR = (0, 255, 170)
"""RGB. Far from any tissue's colour, and from steel."""

PALETTE = (COLOUR, (255, 225, 0), (60, 150, 255), (235, 130, 255), (255, 255, 255), (150, 255, 0))
"""RGB. Instruments take these in turn, by id."""

_OPACITY = 0.35


def draw_overlay(rgb: Rgb, mask: Mask) -> Rgb:
    """Return a copy of the picture with the instruments tinted and outlined."""
    overlay = rgb.copy()
    tint(overlay, mask, COLOUR)
    return overlay


def tint(overlay: Rgb, mask: Mask, colour: Colour) -> None:
    """Tint and outline a mask's pixels, in place."""
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return
    region = slice(top, top + height), slice(left, left + width)
    tinted = cv2.convertScaleAbs(overlay[region], alpha=1 - _OPACITY)
    cv2.add(tinted, (*(round(_OPACITY * value) for value in colour), 0), dst=tinted)
    cv2.copyTo(tinted, mask[region], overlay[region])
    outlines, _ = cv2.findContours(
        mask[region], cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
    )
    cv2.drawContours(overlay, outlines, -1, colour, thickness=_line_width(mask))


def mark(overlay: Rgb, place: tuple[float, float], name: str, colour: Colour) -> None:
    """Put a named dot on a pixel (x, y), in place."""
    x, y, width = round(place[0]), round(place[1]), _line_width(overlay)
    font = cv2.FONT_HERSHEY_SIMPLEX
    for shade, rim in (((0, 0, 0), width), (colour, 0)):
        corner = x + 7 * width + rim, y - 7 * width + rim
        cv2.circle(overlay, (x, y), 4 * width + rim, shade, -1, cv2.LINE_AA)
        cv2.putText(overlay, name, corner, font, width / 2, shade, width, cv2.LINE_AA)


def dot(overlay: Rgb, place: tuple[float, float], colour: Colour) -> None:
    """Put a small dot on a pixel (x, y), in place."""
    centre, width = (round(place[0]), round(place[1])), _line_width(overlay)
    for shade, radius in (((0, 0, 0), 3 * width), (colour, 2 * width)):
        cv2.circle(overlay, centre, radius, shade, -1, cv2.LINE_AA)


def _line_width(picture: Mask | Rgb) -> int:
    return max(round(len(picture) / 500), 1)
