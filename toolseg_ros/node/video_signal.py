"""Noticing a camera that keeps publishing while its picture is black or frozen."""

import numpy as np

from toolseg_ros.arrays import Rgb
from toolseg_ros.stream import BLACK, SECOND

_ROWS = 16  # Whole rows, which NumPy reads faster than scattered pixels.
_LIT = 0.005  # The share of a black picture that a caption or hot pixels may light.
_LASTING = SECOND


class VideoSignal:
    """Looks at a few rows of each picture. A sensor's noise changes some, whatever it sees."""

    def __init__(self) -> None:
        self._rows: Rgb = np.zeros(0, np.uint8)
        self._latest = self._changed = self._lit = 0

    def add(self, rgb: Rgb, arrival_ns: int) -> None:
        """Take the next picture."""
        step = max(len(rgb) // _ROWS, 1)
        rows = rgb[step // 2 :: step].copy()
        after_pause = arrival_ns - self._latest > _LASTING
        if after_pause or not np.array_equal(rows, self._rows):
            self._changed = arrival_ns
        if after_pause or np.count_nonzero(rows > BLACK) > _LIT * rows.size:
            self._lit = arrival_ns
        self._rows, self._latest = rows, arrival_ns

    @property
    def warnings(self) -> list[str]:
        """What has been wrong with the last second of pictures."""
        if self._latest - self._lit > _LASTING:
            return ["the picture is black: check the light source and the video cable"]
        if self._latest - self._changed > _LASTING:
            return ["the picture is frozen: check the camera unit and the frame grabber"]
        return []
