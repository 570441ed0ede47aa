"""Knowing a picture again after it was re-encoded, rescaled or converted."""

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Rgb

_SHAPE = (15, 20)
FINGERPRINT_BYTES = _SHAPE[0] * _SHAPE[1]

# A cell may differ by some grey levels, and by more where there is contrast: lossy codecs blur
# it, and scalers shift it. An instrument that stands elsewhere changes some cell by much more.
_LEVELS, _OF_OWN_CONTRAST, _OF_MEAN_CONTRAST = 4, 0.12, 0.12
_MOST_GAIN = 1.5  # Video's two ranges of levels differ by 1.16.


def fingerprint(rgb: Rgb) -> bytes:
    """Reduce a picture to 20x15 grey levels. Label stores and model files keep these."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, _SHAPE[::-1], interpolation=cv2.INTER_AREA).tobytes()


def same_picture(first: bytes, second: bytes) -> bool:
    """Tell whether two fingerprints show one picture, or two in which nothing has moved."""
    return second in Fingerprints(first)


class Fingerprints:
    """Many fingerprints, joined end to end, to search with `in`."""

    def __init__(self, joined: bytes) -> None:
        self._cells = _centred(joined)
        self._spreads = self._cells.std(axis=1) + 1

    def __contains__(self, wanted: bytes) -> bool:
        (cells,) = _centred(wanted)
        contrast = cv2.morphologyEx(cells.reshape(_SHAPE), cv2.MORPH_GRADIENT, np.ones((3, 3)))
        allowed = (
            _LEVELS + _OF_MEAN_CONTRAST * contrast.mean() + _OF_OWN_CONTRAST * contrast.ravel()
        )
        gains = ((cells.std() + 1) / self._spreads).clip(1 / _MOST_GAIN, _MOST_GAIN)
        near = np.arange(len(gains))
        for some in (slice(None, None, 23), slice(None)):  # A few cells rule most pictures out.
            apart = abs(self._cells[near, some] * gains[near, None] - cells[some])
            near = near[(apart <= allowed[some]).all(axis=1)]
        return bool(len(near))


def _centred(joined: bytes) -> Floats:
    cells = np.frombuffer(joined, np.uint8).reshape(-1, FINGERPRINT_BYTES).astype(np.float32)
    return np.asarray(cells - cells.mean(axis=1, keepdims=True), np.float32)
