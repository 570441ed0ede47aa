"""A real camera, whose lens distorts, and pictures of instruments as it would see them."""

import dataclasses
from dataclasses import dataclass
from typing import Literal, TypeAlias

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles, Mask, Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot.camera import NEAR, Camera
from toolseg_ros.robot.instrument import Skeleton

DistortionModel: TypeAlias = Literal["plumb_bob", "rational_polynomial", "equidistant"]

Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height, in pixels."""

_SHAPE_TOLERANCE = 0.01
_UNDISTORT_STEPS = (cv2.TERM_CRITERIA_COUNT, 30, 0.0)
_WIDEST_MARGIN = 0.5  # of the picture, on each side: a lens model means little further out


@dataclass(frozen=True)
class Lens:
    """Intrinsics with the distortion of `sensor_msgs/CameraInfo`."""

    camera: Camera
    distortion: tuple[float, ...] = ()
    model: DistortionModel = "plumb_bob"

    def scaled(self, size: Size) -> "Lens":
        """Return the lens for the same picture at another size. Another shape is refused."""
        width, height = self.camera.size
        if abs(size[0] * height / (size[1] * width) - 1) > _SHAPE_TOLERANCE:
            raise ToolsegError(
                f"the camera was calibrated at {width}x{height}, and {size[0]}x{size[1]} pictures "
                "have another shape: calibrate on pictures that are cropped as these are"
            )
        return self.resampled(size)

    def resampled(self, size: Size, box: Box | None = None) -> "Lens":
        """Return the lens for a part of the picture, or all of it, stretched to any size."""
        old = self.camera
        left, top, width, height = box or (0, 0, *old.size)
        x, y = size[0] / width, size[1] / height
        cx, cy = (old.cx + 0.5 - left) * x - 0.5, (old.cy + 0.5 - top) * y - 0.5
        return dataclasses.replace(self, camera=Camera(size, old.fx * x, old.fy * y, cx, cy))

    def project(self, points: Doubles) -> Doubles:
        """Return the pixels (n, 2) of points (n, 3). Those far out of view may fold back in."""
        if not any(self.distortion):
            return self.camera.project(points)
        library = cv2.fisheye if self.model == "equidistant" else cv2
        still, distortion = np.zeros(3), np.array(self.distortion)
        pixels = library.projectPoints(points[None], still, still, self.camera.matrix, distortion)
        return np.asarray(pixels[0]).reshape(-1, 2)

    def undistort(self, pixels: Doubles) -> Doubles:
        """Return where pixels (n, 2) would be without the distortion."""
        if not any(self.distortion) or not len(pixels):
            return pixels
        matrix, distortion = self.camera.matrix, np.array(self.distortion)
        if self.model == "equidistant":
            ideal = cv2.fisheye.undistortPoints(pixels[None], matrix, distortion, P=matrix)
        else:
            ideal = cv2.undistortImagePoints(
                pixels[None], matrix, distortion, None, _UNDISTORT_STEPS
            )
        return np.asarray(ideal, float).reshape(-1, 2)


class Raster:
    """Draws instruments through a lens. Make one for each size, and keep it."""

    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        self._ideal = lens.camera
        self._map = None
        if any(lens.distortion):
            # Shafts are straight on a wider, undistorted canvas, which each pixel then looks up.
            size = np.array(lens.camera.size)
            grid = np.indices(lens.camera.size, float).T.reshape(-1, 2)
            sources = np.nan_to_num(lens.undistort(grid))
            sources = sources.clip(-_WIDEST_MARGIN * size, (1 + _WIDEST_MARGIN) * size)
            corner = np.floor(sources.min(axis=0))
            width, height = (np.ceil(sources.max(axis=0)) - corner + 1).astype(int).tolist()
            self._ideal = lens.resampled((width, height), (*corner.tolist(), width, height)).camera
            self._map = np.rint(sources - corner).astype(np.int16).reshape(*size[::-1], 2)

    def silhouette(self, skeleton: Skeleton) -> Mask:
        """Return 255 where the instrument would be seen if nothing hid it."""
        mask = skeleton.silhouette(self._ideal)
        if self._map is None:
            return mask
        return np.asarray(cv2.remap(mask, self._map, None, cv2.INTER_NEAREST))

    def tip(self, skeleton: Skeleton) -> tuple[float, float] | None:
        """Return the pixel (x, y) midway between the jaws' ends, or None if it is out of view."""
        tip = skeleton.tip[None]
        if tip[0, 2] <= NEAR or not _shows(self._ideal, *self._ideal.project(tip)[0].tolist()):
            return None
        x, y = self._lens.project(tip)[0].tolist()
        return (x, y) if _shows(self._lens.camera, x, y) else None


def _shows(camera: Camera, x: float, y: float) -> bool:
    return -0.5 <= x < camera.size[0] - 0.5 and -0.5 <= y < camera.size[1] - 0.5
