"""The grid on which arms and logits meet."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Floats, Mask, Size
from toolseg_ros.inference.backend import Canvas
from toolseg_ros.robot.camera import NEAR
from toolseg_ros.robot.lens import Lens

GRID: Size = (144, 112)
"""The size at which the prior works, whatever the picture's and the model's."""


class View:
    """One canvas through one lens, as a pinhole `camera` in which shafts are straight."""

    def __init__(self, lens: Lens, canvas: Canvas) -> None:
        """Refuse a canvas of another shape than the lens was calibrated for."""
        rows, columns = canvas.picture
        box = (columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
        self.canvas = canvas
        self.lens = lens.scaled((canvas.shape[1], canvas.shape[0]))
        real = self.lens.resampled(GRID, box)
        self.camera = real.camera
        self._straight: Floats | None = None
        self._bent: Floats | None = None
        if any(lens.distortion):
            pixels = np.indices(GRID, float).T.reshape(-1, 2)
            ideal = np.nan_to_num(real.undistort(pixels)).clip(-GRID[1] / 2, 1.5 * GRID[0])
            corner = ideal.min(axis=0)
            self.camera = real.resampled(GRID, (*corner, *(ideal.max(axis=0) - corner + 1))).camera
            self._straight = _as_map(real.project(self.camera.unproject(pixels, 1.0)))
            self._bent = _as_map(self.camera.project(real.camera.unproject(ideal, 1.0)))

    def straighten(self, logits: Floats) -> Floats:
        """Take the lens's distortion out of a grid. What the picture does not show is NaN."""
        return logits if self._straight is None else sample(logits, self._straight)

    def bend(self, image: Mask, interpolation: int = cv2.INTER_LINEAR) -> Mask:
        """Distort what `camera` sees as the lens does. It may be a multiple of the grid's size."""
        if self._bent is None:
            return image
        places, scale = self._bent, len(image) // GRID[1]
        if scale > 1:
            places = np.asarray(
                cv2.resize(places * scale + (scale - 1) / 2, None, fx=scale, fy=scale)
            )
        return _remap(image, places, interpolation, cv2.BORDER_REPLICATE)

    def pixel(self, point: Doubles) -> tuple[float, float] | None:
        """Return where a point (3,) is in the whole frame, or None if the picture lacks it."""
        # Far outside the view, a lens model may fold points back into it.
        near_view = np.abs(self.camera.project(point) / GRID - 0.5).max() < 0.55
        if point[2] <= NEAR or not near_view:
            return None
        x, y = self.lens.project(point[None])[0].tolist()
        rows, columns = self.canvas.picture
        shown = rows.start <= y + 0.5 < rows.stop and columns.start <= x + 0.5 < columns.stop
        return (x, y) if shown else None


def sample(logits: Floats, pixels: Doubles | Floats) -> Floats:
    """Interpolate logits at pixels (rows, columns, 2). Outside the picture they are NaN."""
    return _remap(logits, pixels, cv2.INTER_LINEAR, cv2.BORDER_CONSTANT)


def _remap(image: NDArray[Any], pixels: Doubles | Floats, how: int, border: int) -> NDArray[Any]:
    places = pixels.astype(np.float32, copy=False)
    return np.asarray(cv2.remap(image, places, None, how, None, border, np.nan))


def _as_map(pixels: Doubles) -> Floats:
    return pixels.astype(np.float32).reshape(GRID[1], GRID[0], 2)
