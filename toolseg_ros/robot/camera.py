"""A pinhole camera in OpenCV's convention: x right, y down, z forward."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolseg_ros.arrays import Doubles, Size

NEAR = 0.005
"""Metres in front of the lens within which nothing is projected."""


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
