"""Small drawing operations on 8-bit pictures, each one pass of OpenCV."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Rgb, Size
from toolseg_ros.robot import SUBPIXEL_BITS, fixed_point

Bytes: TypeAlias = NDArray[np.uint8]
Plane: TypeAlias = NDArray[Any]
"""An image of any depth, as OpenCV returns it."""


def to_bytes(values: Plane, scale: float = 255.0) -> Bytes:
    """Scale float values and saturate them to 0 to 255."""
    return np.asarray(cv2.addWeighted(values, scale, values, 0, 0, dtype=cv2.CV_8U))


def tinted(shade: Plane, colour: Doubles) -> Rgb:
    """Colour a float map of brightness, where 1 gives `colour` itself."""
    return np.asarray(cv2.merge([to_bytes(shade, level) for level in colour]))


def lit(picture: Rgb, gain: Plane) -> Rgb:
    """Multiply a picture by a float map of 0 to 2."""
    return np.asarray(cv2.multiply(picture, spread(to_bytes(gain, 128)), scale=1 / 128))


def spread(plane: Plane) -> Plane:
    """Repeat one channel as three."""
    return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB)


def darken(picture: Rgb, amount: Bytes) -> None:
    """Take away `amount` / 255 of each pixel's light, in place."""
    cv2.multiply(picture, spread(cv2.bitwise_not(amount)), dst=picture, scale=1 / 255)


def paste(picture: Rgb, top: Rgb, opacity: Bytes) -> None:
    """Lay `top` over the picture, in place."""
    darken(picture, opacity)
    cv2.add(picture, cv2.multiply(top, spread(opacity), scale=1 / 255), dst=picture)


def blurred(image: Plane, sigma: float) -> Plane:
    """Blur by `sigma` pixels, at a cost that does not grow with it."""
    if sigma < 2:
        return cv2.GaussianBlur(image, (2 * int(2 * sigma + 0.7) + 1,) * 2, sigma)
    box = (2 * int(1.22 * sigma) + 1,) * 2
    return cv2.blur(cv2.blur(image, box), box)


def fill(picture: Bytes, outline: Doubles, colour: Doubles) -> None:
    """Fill a polygon, anti-aliased."""
    cv2.fillPoly(picture, [fixed_point(outline)], colour.tolist(), cv2.LINE_AA, SUBPIXEL_BITS)


def stroke(picture: Bytes, line: Doubles, colour: Doubles, width: float) -> None:
    """Draw an open line through points, anti-aliased."""
    points, thickness = [fixed_point(line)], max(1, round(width))
    cv2.polylines(picture, points, False, colour.tolist(), thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def bounds(pixels: Doubles, size: Size, margin: float) -> tuple[Doubles, Size, tuple[slice, slice]]:
    """Return the corner, size and slices of the box round some pixels, cut to the picture."""
    left, top = np.clip(pixels.min(axis=0) - margin, 0, size).astype(int).tolist()
    right, bottom = np.clip(pixels.max(axis=0) + margin + 1, 0, size).astype(int).tolist()
    return np.array([left, top], float), (right - left, bottom - top), np.s_[top:bottom, left:right]
