"""Cameras in OpenCV's convention (x right, y down, z forward), and lenses that distort."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Size
from toolseg_ros.errors import ToolsegError

NEAR = 0.005
"""Metres in front of the lens within which nothing is projected."""

SUBPIXEL_BITS = 4
"""The `shift` that OpenCV's drawing functions need for points from `fixed_point`."""

DistortionModel: TypeAlias = Literal["plumb_bob", "rational_polynomial", "equidistant"]

Crop: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height, in pixels."""

_SHAPE_TOLERANCE = 0.01
_UNDISTORT_STEPS = (cv2.TERM_CRITERIA_COUNT, 30, 0.0)


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, with (0, 0) at the centre of the top left pixel. No distortion."""

    size: Size
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def centred(cls, size: Size, focal: float) -> "Camera":
        """Make a camera with square pixels that looks through the middle of its picture."""
        return cls(size, focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2)

    @property
    def matrix(self) -> Doubles:
        """The 3x3 matrix K of `sensor_msgs/CameraInfo`."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def project(self, points: Doubles) -> Doubles:
        """Return the pixels (..., 2) of points (..., 3), holding depths at `NEAR` or more."""
        flat = points[..., :2] / np.maximum(points[..., 2:], NEAR)
        return np.asarray(flat * (self.fx, self.fy) + (self.cx, self.cy))

    def unproject(self, pixels: Doubles, depth: Doubles | float) -> Doubles:
        """Return the points (..., 3) seen at pixels (..., 2), `depth` metres along z."""
        x, y = (pixels[..., 0] - self.cx) / self.fx, (pixels[..., 1] - self.cy) / self.fy
        return np.stack(np.broadcast_arrays(x * depth, y * depth, depth), axis=-1)

    def visible_length(self, start: Doubles, direction: Doubles, margin: float) -> float:
        """Return the metres after which a ray stays `margin` metres clear of the view, or inf."""
        rooms, speeds = (self._inward @ start).tolist(), (self._inward @ direction).tolist()
        slacks = (margin, margin, margin, margin, -NEAR - margin)
        exits = (
            (room + slack) / -speed
            for room, slack, speed in zip(rooms, slacks, speeds, strict=True)
            if speed < 0
        )
        return max(0.0, min(exits, default=math.inf))

    @cached_property
    def _inward(self) -> Doubles:
        """The unit normals of the view's four sides, and of the image plane."""
        width, height = self.size
        inward = np.array(
            [
                [self.fx, 0, self.cx + 0.5],
                [-self.fx, 0, width - 0.5 - self.cx],
                [0, self.fy, self.cy + 0.5],
                [0, -self.fy, height - 0.5 - self.cy],
                [0, 0, 1],
            ]
        )
        return np.asarray(inward / np.linalg.norm(inward, axis=1, keepdims=True))


@dataclass(frozen=True)
class Lens:
    """Intrinsics with the distortion of `sensor_msgs/CameraInfo`."""

    camera: Camera
    distortion: tuple[float, ...] = ()
    model: DistortionModel = "plumb_bob"

    @property
    def distorts(self) -> bool:
        """A fisheye does, even with no coefficients."""
        return self.model == "equidistant" or any(self.distortion)

    @property
    def _coefficients(self) -> Doubles:
        return np.array(self.distortion if any(self.distortion) else (0.0,) * 4)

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
        return replace(self, camera=Camera(size, old.fx * x, old.fy * y, cx, cy))

    def project(self, points: Doubles) -> Doubles:
        """Return the pixels (n, 2) of points (n, 3). Those far out of view may fold back in."""
        if not self.distorts:
            return self.camera.project(points)
        library = cv2.fisheye if self.model == "equidistant" else cv2
        still, distortion = np.zeros(3), self._coefficients
        pixels = library.projectPoints(points[None], still, still, self.camera.matrix, distortion)
        return np.asarray(pixels[0]).reshape(-1, 2)

    def undistort(self, pixels: Doubles) -> Doubles:
        """Return where pixels (n, 2) would be without the distortion."""
        if not self.distorts or not len(pixels):
            return pixels
        matrix, distortion = self.camera.matrix, self._coefficients
        if self.model == "equidistant":
            ideal = cv2.fisheye.undistortPoints(pixels[None], matrix, distortion, P=matrix)
        else:
            ideal = cv2.undistortImagePoints(
                pixels[None], matrix, distortion, None, _UNDISTORT_STEPS
            )
        return np.asarray(ideal, float).reshape(-1, 2)


def fixed_point(pixels: Doubles) -> NDArray[np.int32]:
    """Round pixels to the sixteenths that OpenCV draws with."""
    return np.rint(pixels * (1 << SUBPIXEL_BITS)).astype(np.int32, order="C")
