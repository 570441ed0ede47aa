"""A real camera, whose lens distorts."""

import dataclasses
from dataclasses import dataclass
from typing import Literal, TypeAlias

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles, Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot.camera import Camera

DistortionModel: TypeAlias = Literal["plumb_bob", "rational_polynomial", "equidistant"]

Crop: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height, in pixels."""

_SHAPE_TOLERANCE = 0.01
_UNDISTORT_STEPS = (cv2.TERM_CRITERIA_COUNT, 30, 0.0)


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

    def resampled(self, size: Size, crop: Crop | None = None) -> "Lens":
        """Return the lens for a part of the picture, or all of it, stretched to any size."""
        old = self.camera
        left, top, width, height = crop or (0, 0, *old.size)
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
