"""The part of a picture where the camera sees anything."""

import cv2
import numpy as np

from toolseg_ros.arrays import Mask, Rgb, Size
from toolseg_ros.stream import BLACK


class LitArea:
    """Leaves out black bars and the scope's field stop, behind which no mask can show a shaft."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self._brightest = np.zeros((size[1], size[0], 3), np.uint8)

    def add(self, rgb: Rgb) -> None:
        """Take another picture, of any size."""
        small = cv2.resize(rgb, self.size, interpolation=cv2.INTER_NEAREST)
        np.maximum(self._brightest, cv2.blur(small, (3, 3)), out=self._brightest)

    def mask(self) -> Mask:
        """Return 255 within the hull of all that was ever lit, as a dark drape is in view too."""
        lit = (self._brightest.max(axis=2) > BLACK).view(np.uint8)
        hull = np.zeros_like(lit)
        if lit.any():
            cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(lit)), 255)
        # The blur spreads light a pixel into the dark, and a mask may stop a pixel short of it.
        return np.asarray(cv2.erode(hull, np.ones((5, 5), np.uint8)))
