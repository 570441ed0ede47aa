"""Telling instruments from a green screen."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Floats, Mask, Rgb, Size
from toolseg_ros.stream import BLACK, shrink

_MOST_ROWS = 576  # Outlines are enlarged smoothly from this, and 1080p keys four times faster.
_LEAST_SCREEN = 0.35  # Of the lit part of a picture.
_DARK = 8  # Added to the green level, so that noise on black is not taken for colour.
_SPILL = 0.55  # Of the screen's purity: an instrument may be this green.
_CLEARLY = 0.65  # Of the screen's purity. What never gets this green, nor _BRIGHT, is out of view.
_BRIGHT = 64
_SPECK = 0.0004  # Of the picture.
_SQUARE = np.ones((3, 3), np.uint8)


def keying_size(rgb: Rgb) -> Size:
    """Return the size at which a picture is keyed."""
    scale = min(_MOST_ROWS / len(rgb), 1)
    return round(scale * rgb.shape[1]), round(scale * len(rgb))


@dataclass(frozen=True)
class Screen:
    """A green screen as one camera saw it."""

    colour: Floats
    """Red, green and blue, where green is 1."""
    view: Mask
    """255 inside the black bars and the scope's field stop."""

    def key(self, rgb: Rgb) -> Mask | None:
        """Return the instruments' mask at the size of `view`; None if the screen is hidden."""
        small = shrink(rgb, (self.view.shape[1], self.view.shape[0])).astype(np.float32)
        picture = cv2.GaussianBlur(small, (3, 3), 0.6)
        hue = self.colour - self.colour.mean()
        # Tint is 0 on any grey. Over the green level it is purity, which shadow does not change.
        tint = cv2.transform(picture, (hue / (hue @ self.colour))[None])
        screen = (tint > _SPILL * (picture[..., 1] + _DARK)) & (self.view > 0)
        if np.count_nonzero(screen) < _LEAST_SCREEN * np.count_nonzero(self.view):
            return None
        coarse = self._tidied(~screen & (self.view > 0))
        return self._tidied(_sharpened(coarse, tint, self.view))

    def _tidied(self, marked: NDArray[np.bool_]) -> Mask:
        """Drop what does not reach in from the rim, such as dirt, and fill pinholes."""
        rim = self.view > cv2.erode(self.view, _SQUARE, iterations=3, borderValue=0)
        count, parts = cv2.connectedComponents(marked.view(np.uint8))
        areas = np.bincount(parts[marked], minlength=count)
        inner = np.bincount(parts[marked & ~rim], minlength=count)
        speck = _SPECK * marked.size
        # A thin neck may break, so a part that is no speck is kept even if it stands alone.
        kept = (inner > speck) & ((areas > inner) | (areas > 5 * speck))
        rest = (~kept[np.asarray(parts, np.int32)]).view(np.uint8)
        _, holes, stats, _ = cv2.connectedComponentsWithStats(rest, connectivity=4)
        filled = stats[:, cv2.CC_STAT_AREA] < speck / 4
        filled[0] = True  # Label 0 is what was kept.
        return np.asarray((filled * np.uint8(255))[np.asarray(holes, np.int32)] & self.view)


class ScreenFinder:
    """Learns the screen from a run's pictures, in flat memory."""

    def __init__(self) -> None:
        self._peaks: Floats | None = None
        self._colours: list[Floats] = []
        self._pictures = 0

    def add(self, rgb: Rgb) -> None:
        """Take the next picture."""
        if self._peaks is None:
            self._peaks = np.zeros((2, *keying_size(rgb)[::-1]), np.float32)
        small = cv2.blur(cv2.resize(rgb, self._peaks.shape[:0:-1]), (3, 3))
        red, level = (small[..., channel].astype(np.float32) for channel in (0, 1))
        for peak, now in zip(self._peaks, (level, (level - red) / (level + _DARK)), strict=True):
            np.maximum(peak, now, out=peak)
        samples = cv2.resize(small, (48, 36)).reshape(-1, 3).astype(np.float32)
        lit = samples[samples.max(axis=1) > BLACK]
        green = lit[(lit[:, 1] > 1.3 * lit[:, 0] + _DARK) & (lit[:, 1] > 1.05 * lit[:, 2])]
        self._pictures += 1
        if len(green) > _LEAST_SCREEN * len(lit):
            self._colours.append(np.median(green / green[:, 1:2], axis=0))

    def screen(self) -> Screen | None:
        """Return the screen, if most pictures showed one."""
        if self._peaks is None or len(self._colours) <= self._pictures / 2:
            return None
        colour, (brightest, purest) = np.median(self._colours, axis=0), self._peaks
        lit = ((purest > _CLEARLY * (1 - colour[0])) | (brightest > _BRIGHT)).view(np.uint8)
        # The largest part, since text may be drawn on a bar; its hull, since a shaft may be black.
        outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        view = np.zeros_like(lit)
        cv2.fillConvexPoly(view, cv2.convexHull(max(outlines, key=cv2.contourArea)), 255)
        return Screen(colour, np.asarray(cv2.erode(view, _SQUARE)))  # By what the blur added.


def _sharpened(coarse: Mask, tint: NDArray[Any], view: Mask) -> NDArray[np.bool_]:
    """Put each edge where the tint is midway between that of its two sides.

    Purity alone would thin a dark instrument and fatten a bright one, since blur mixes light.
    """
    reach = max(round(len(coarse) / 240), 2)
    core = cv2.erode(coarse, _SQUARE, iterations=reach)
    near = cv2.dilate(coarse, _SQUARE, iterations=reach)
    window = (6 * reach + 1,) * 2
    sides = []
    for side in (core, cv2.subtract(view, near)):
        weight = side.astype(np.float32)
        sides.append(cv2.blur(tint * weight, window) / (cv2.blur(weight, window) + 1e-3))
    # Spill beside a deep shadow leaves no step in tint, and there purity knows better.
    edge = (near > core) & (sides[1] > 2 * np.maximum(sides[0], 0))
    return np.where(edge, 2 * tint < sides[0] + sides[1], coarse > 0) & (view > 0)
