"""Recognising a picture that holds both eyes side by side.

Shape alone cannot tell: recorders squeeze two eyes into 16:9, and people crop one eye to a strip.
But each detail of a stereo picture occurs exactly twice, about half a width apart. A pegboard's
occur more often, and those of any other picture once.
"""

from collections import Counter

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Rgb
from toolseg_ros.stream.preprocess import shrink

_WIDTH, _HEIGHT = 96, 72  # Each half is shrunk to this, in whose pixels the next three are.
_PATCH = 14
_DISPARITY = 32
_RISE = 7  # An endoscope's eyes are not quite level.
_LEAST_CONTRAST = 0.5  # Grey levels.
_ALIKE, _LEAD = 0.75, 0.15  # Correlation with the twin, and its lead over any other place.
_ENOUGH_TWINS = 7  # Of 40 patches. One eye's picture has up to 4 by chance.
_PLACES = [(4 + 10 * (n % 8), 1 + _PATCH * (n % 5)) for n in range(40)]  # In scattered order.
_TWO_PICTURES_WIDE = 2.2  # Times the height. The narrowest pair, of 5:4 eyes, has 2.5.


def is_side_by_side(rgb: Rgb) -> bool:
    """Tell, in a few milliseconds, whether a picture holds two eyes."""
    height, width = rgb.shape[:2]
    if width < _WIDTH or height < _HEIGHT // 2:
        return False
    if width > _TWO_PICTURES_WIDE * height and _has_seam(rgb):  # Eyes far apart share few details.
        return True
    grey = cv2.cvtColor(shrink(rgb, (2 * _WIDTH, _HEIGHT)), cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = np.asarray(cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2.5))
    twins = 0
    for tried, (x, y) in enumerate(_PLACES):
        if not twins and tried == len(_PLACES) // 2:  # Where nearly all pictures of one eye end.
            return False
        twins += _is_distinct(detail[y : y + _PATCH, x : x + _PATCH]) and _has_twin(detail, x, y)
    return twins >= _ENOUGH_TWINS


class SideBySideWatch:
    """Looks at a stream's pictures 1, 2, 4, 8 and so on, since the first may be a title card."""

    def __init__(self) -> None:
        self._pictures: Counter[tuple[int, ...]] = Counter()

    def sees(self, rgb: Rgb) -> bool:
        """Take the next picture, and say whether it was looked at and holds two eyes."""
        self._pictures[rgb.shape] += 1
        return self._pictures[rgb.shape].bit_count() == 1 and is_side_by_side(rgb)


def _has_seam(rgb: Rgb) -> bool:
    """Tell whether most rows change far more at the very middle than just beside it."""
    middle = rgb.shape[1] // 2
    columns = rgb[:, middle - 3 : middle + 4 : 2].astype(np.int16)
    before, across, after = np.median(np.abs(np.diff(columns, axis=1)).max(axis=2), axis=0)
    return bool(across > 3 * (max(before, after) + 2))


def _is_distinct(patch: Floats) -> bool:
    """Leave out what is flat, or only a straight edge, such as that of a black bar."""
    return bool(min(patch.std(axis=0).mean(), patch.std(axis=1).mean()) >= _LEAST_CONTRAST)


def _has_twin(detail: Floats, x: int, y: int) -> bool:
    band = detail[max(y - _RISE, 0) : y + _PATCH + _RISE]
    patch = detail[y : y + _PATCH, x : x + _PATCH]
    alike = cv2.matchTemplate(band, patch, cv2.TM_CCOEFF_NORMED).max(axis=0)
    places = np.arange(len(alike))
    alike[abs(places - x) <= _PATCH // 2] = 0
    twin = int(alike.argmax())
    rival = alike[abs(places - twin) > _PATCH // 2].max()
    in_place = abs(twin - x - _WIDTH) <= _DISPARITY
    return bool(in_place and alike[twin] >= max(_ALIKE, rival + _LEAD))
