"""Pictures through a lens, by way of a pinhole camera in which shafts are straight."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Floats, Mask
from toolseg_ros.robot.camera import NEAR, Lens
from toolseg_ros.robot.instrument import Skeleton

_WIDEST_MARGIN = 0.5  # of the picture, on each side: a lens model means little further out


class Raster:
    """The pixels of one lens. Make one for each size, and keep it."""

    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        self.camera = lens.camera
        """Of the same size and with no distortion. It sees all that the lens does."""
        self._straight: Floats | None = None
        self._bent: Floats | None = None
        if lens.distorts:
            size = lens.camera.size
            pixels = np.indices(size, float).T.reshape(-1, 2)
            margin = _WIDEST_MARGIN * np.array(size)
            ideal = np.nan_to_num(lens.undistort(pixels)).clip(-margin, size + margin)
            corner = ideal.min(axis=0)
            self.camera = lens.resampled(size, (*corner, *(ideal.max(axis=0) - corner + 1))).camera
            self._straight = self._as_map(lens.project(self.camera.unproject(pixels, 1.0)))
            self._bent = self._as_map(self.camera.project(lens.camera.unproject(ideal, 1.0)))

    def silhouette(self, skeleton: Skeleton) -> Mask:
        """Return 255 where the instrument would be seen if nothing hid it."""
        return self.bend(skeleton.silhouette(self.camera), cv2.INTER_NEAREST)

    def tip(self, skeleton: Skeleton) -> tuple[float, float] | None:
        """Return the pixel (x, y) midway between the jaws' ends, or None if it is out of view."""
        return self.pixel(skeleton.tip)

    def pixel(self, point: Doubles) -> tuple[float, float] | None:
        """Return where the lens shows a point (3,), or None if it does not."""
        width, height = size = self.camera.size
        # Far outside the view, a lens model may fold points back into it.
        if point[2] <= NEAR or np.abs(self.camera.project(point) / size - 0.5).max() > 0.55:
            return None
        x, y = self.lens.project(point[None])[0].tolist()
        return (x, y) if 0 <= x + 0.5 < width and 0 <= y + 0.5 < height else None

    def straighten(self, values: Floats) -> Floats:
        """Return what `camera` would see of an image through the lens, with NaN for the rest."""
        return values if self._straight is None else sample(values, self._straight)

    def bend(self, image: Mask, interpolation: int = cv2.INTER_LINEAR) -> Mask:
        """Distort what `camera` sees as the lens does. It may be a multiple of their size."""
        if self._bent is None:
            return image
        places, scale = self._bent, len(image) // len(self._bent)
        if scale > 1:
            scaled = places * scale + (scale - 1) / 2
            places = np.asarray(cv2.resize(scaled, None, fx=scale, fy=scale))
        return _remap(image, places, interpolation, cv2.BORDER_REPLICATE)

    def _as_map(self, pixels: Doubles) -> Floats:
        return pixels.astype(np.float32).reshape(*self.camera.size[::-1], 2)


def sample(values: Floats, pixels: Doubles | Floats) -> Floats:
    """Interpolate an image at pixels (rows, columns, 2). Outside the picture it is NaN."""
    return _remap(values, pixels, cv2.INTER_LINEAR, cv2.BORDER_CONSTANT)


def _remap(image: NDArray[Any], pixels: Doubles | Floats, how: int, border: int) -> NDArray[Any]:
    places = pixels.astype(np.float32, copy=False)
    return np.asarray(cv2.remap(image, places, None, how, None, border, np.nan))
