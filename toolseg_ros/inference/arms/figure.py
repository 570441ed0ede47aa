"""An 8 mm instrument as one camera sees it: four tapered rods, with jaws of any length."""

import math
from collections.abc import Iterable
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Mask
from toolseg_ros.robot.camera import Camera
from toolseg_ros.robot.instrument import SHAFT_LENGTH, SHAFT_RADIUS, SUBPIXEL_BITS, fixed_point
from toolseg_ros.robot.kinematics import Doubles, Pose

Polygon: TypeAlias = NDArray[np.int32]
"""Convex, in the `fixed_point` that OpenCV draws with."""

MM = 0.001
SHAFT, WRIST, JAWS = 0, 1, (2, 3)
ORIGIN, ALONG, SIDE, UP, OPENING, HINGE = range(6)
"""The rows of `Figure.axes`. SIDE and UP lie across the line of sight."""

JAW_OFFSET = 0.9 * MM
"""From the plane in which the jaws meet to the middle of each."""

_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)
_ANGLES = np.linspace(0, 2 * math.pi, 12, endpoint=False)
# Each rod is the hull of three balls. A ball is its place along the link and its radius, in mm.
# The shaft's first is moved back out of view, and the last two of a jaw go with its length.
_BALLS = np.array(
    [
        [(0, SHAFT_RADIUS / MM), (-5, SHAFT_RADIUS / MM), (-0.5, 3.8)],
        [(0, 3.4), (6, 3.5), (9.1, 3.2)],
        *[[(2, 1.7), (0, 1.4), (-0.6, 0.9)]] * 2,
    ]
).repeat(len(_ANGLES), axis=1)
_RIMS = np.zeros((*_BALLS.shape[:2], 6))
_RIMS[..., SIDE], _RIMS[..., UP] = np.tile(np.cos(_ANGLES), 3), np.tile(np.sin(_ANGLES), 3)
_RIMS[SHAFT, : len(_ANGLES), UP] = 0  # A ball might reach behind the lens.
_OUTLINES = _RIMS * _BALLS[..., 1:] * MM
_OUTLINES[..., ORIGIN], _OUTLINES[..., ALONG] = 1, _BALLS[..., 0] * MM
_OUTLINES[JAWS, :, OPENING] = JAW_OFFSET * np.repeat([1.2, 1, 0.7], len(_ANGLES))
_WITH_JAW_LENGTH = np.repeat([0, 0.6, 1], len(_ANGLES))


class Figure:
    """The links of a `Skeleton` in front of a camera. Lengths are in metres."""

    def __init__(self, links: Doubles, jaw_length: float, camera: Camera) -> None:
        self.links, self.jaw_length, self.camera = links, jaw_length, camera
        origins, along = links[:, :3, 3], links[:, :3, 2]
        self.axes = axes = np.empty((4, 6, 3))
        """For each link, the six vectors of which any point on it is a sum."""
        axes[:, ORIGIN], axes[:, ALONG] = origins, along
        axes[:, SIDE] = side = unit(cross(along, origins))
        axes[:, UP] = unit(cross(origins, side))
        axes[:, OPENING], axes[:, HINGE] = links[:, :3, 0], links[:, :3, 1]
        self.wrist: Doubles = origins[WRIST]
        reach = camera.visible_length(self.wrist, -along[SHAFT], 1.5 * SHAFT_RADIUS)
        self.shaft_length = min(reach, SHAFT_LENGTH)
        """From the wrist back to where the shaft has left the view."""

    def moved(self, pose: Pose) -> "Figure":
        """Return the figure after a rigid move in the camera frame."""
        return Figure(pose @ self.links, self.jaw_length, self.camera)

    @property
    def tip(self) -> Doubles:
        """The point midway between the jaws' ends."""
        ends = self.axes[2:, ORIGIN] + self.jaw_length * self.axes[2:, ALONG]
        return np.asarray(ends.mean(axis=0))

    def rods(self, scale: int, margin: float = 0.0) -> list[Polygon]:
        """Outline the shaft, the wrist and each jaw, in a picture `scale` times the camera's.

        A `margin` widens them all, and lengthens the jaws.
        """
        # OpenCV fills half a pixel beyond a polygon, so the rods are that much thinner.
        outlines = _OUTLINES + _RIMS * (margin - 0.5 * self.wrist[2] / (scale * self.camera.fx))
        outlines[SHAFT, : len(_ANGLES), ALONG] = -self.shaft_length
        outlines[2:, :, ALONG] += (self.jaw_length + margin) * _WITH_JAW_LENGTH
        pixels = fixed_point((self.camera.project(outlines @ self.axes) + 0.5) * scale - 0.5)
        return [np.asarray(cv2.convexHull(rod), np.int32) for rod in pixels]


def fill(image: Mask, rods: Iterable[Polygon], level: int = 255, halvings: int = 0) -> None:
    """Draw rods, in a picture that may have been halved in size some times."""
    for rod in rods:
        cv2.fillConvexPoly(image, rod, level, shift=SUBPIXEL_BITS + halvings)


def cross(first: Doubles, second: Doubles) -> Doubles:
    """Return the cross products of rows (n, 3), several times quicker than NumPy's."""
    return (first[:, :, None] * second[:, None]).reshape(-1, 9) @ _LEVI_CIVITA


def unit(vectors: Doubles) -> Doubles:
    """Scale rows (n, 3) to length 1."""
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-18)[:, None])
