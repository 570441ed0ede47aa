"""An 8 mm instrument as one camera sees it: tapered rods, with jaws of any length.

`Skeleton.silhouette` is the plain shape that a calibration is fitted with. This one is finer,
because masks are mended with it.
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Mask
from toolseg_ros.robot import (
    SHAFT_LENGTH,
    SHAFT_RADIUS,
    SUBPIXEL_BITS,
    Camera,
    Pose,
    fixed_point,
    unit_vector,
)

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
_LINK_OF_ROD = [SHAFT, WRIST, 2, 2, 3, 3]  # A jaw is two rails, which may lie together.
_WITH_JAW_LENGTH = np.repeat([0, 0.55, 1], len(_ANGLES))


class Shape(NamedTuple):
    """What differs between instruments, and no joint reports. In metres."""

    jaw_length: float
    radius_offset: float
    fenestrated: bool = False


@cache
def _rods(fenestrated: bool) -> tuple[Doubles, Doubles]:
    """Return the points around each rod, and the way out from each, in terms of `Figure.axes`."""
    # A rod is the hull of three balls, each in mm along, towards opening, along the hinge, and its
    # radius. The shaft's first is later moved out of view, and a jaw's go with its length.
    shaft = [(0, 0, 0, SHAFT_RADIUS / MM), (-5, 0, 0, SHAFT_RADIUS / MM), (-0.5, 0, 0, 3.8)]
    wrist = [(0, 0, 0, 3.4), (6, 0, 0, 3.5), (9.1, 0, 0, 3.2)]
    solid = [(2, 1.1, 0.4, 1.4), (0, 0.9, 0.3, 1.1), (-0.7, 0.6, 0.1, 0.7)]
    windowed = [(2, 1.1, 0.9, 1.2), (0, 0.9, 2.1, 0.8), (-1, 0.7, 1.7, 0.8)]
    rail = np.array(windowed if fenestrated else solid)
    rods = np.array([shaft, wrist, *[rail, rail * (1, 1, -1, 1)] * 2])
    balls = MM * rods.repeat(len(_ANGLES), axis=1)
    outward = np.zeros((*balls.shape[:2], 6))
    outward[..., SIDE], outward[..., UP] = np.tile(np.cos(_ANGLES), 3), np.tile(np.sin(_ANGLES), 3)
    outward[SHAFT, : len(_ANGLES), UP] = 0  # A ball might reach behind the lens.
    points = outward * balls[..., 3:]
    points[..., ORIGIN], points[..., [ALONG, OPENING, HINGE]] = 1, balls[..., :3]
    return points, outward


class Figure:
    """The links of a `Skeleton` in front of a camera. Lengths are in metres."""

    def __init__(self, links: Doubles, shape: Shape, camera: Camera) -> None:
        self.links, self.shape, self.camera = links, shape, camera
        origins, along = links[:, :3, 3], links[:, :3, 2]
        self.axes = axes = np.empty((4, 6, 3))
        """For each link, the six vectors of which any point on it is a sum."""
        axes[:, ORIGIN], axes[:, ALONG] = origins, along
        axes[:, SIDE] = side = unit_vector(cross(along, origins))
        axes[:, UP] = unit_vector(cross(origins, side))
        axes[:, OPENING], axes[:, HINGE] = links[:, :3, 0], links[:, :3, 1]
        self.wrist: Doubles = origins[WRIST]
        reach = camera.visible_length(self.wrist, -along[SHAFT], 1.5 * SHAFT_RADIUS)
        self.shaft_length = min(reach, SHAFT_LENGTH)
        """From the wrist back to where the shaft has left the view."""

    def moved(self, pose: Pose) -> "Figure":
        """Return the figure after a rigid move in the camera frame."""
        return Figure(pose @ self.links, self.shape, self.camera)

    @property
    def tip(self) -> Doubles:
        """The point midway between the jaws' ends."""
        ends = self.axes[2:, ORIGIN] + self.shape.jaw_length * self.axes[2:, ALONG]
        return np.asarray(ends.mean(axis=0))

    def rods(self, scale: int, margin: float = 0.0) -> list[Polygon]:
        """Outline the shaft, the wrist and then the jaws, in a picture `scale` times the camera's.

        A `margin` widens them all, and lengthens the jaws.
        """
        points, outward = _rods(self.shape.fenestrated)
        # OpenCV fills half a pixel beyond a polygon, so the rods are that much thinner.
        half_pixel = 0.5 * self.wrist[2] / (scale * self.camera.fx)
        outlines = points + outward * (margin + self.shape.radius_offset - half_pixel)
        outlines[SHAFT, : len(_ANGLES), ALONG] = -self.shaft_length
        outlines[2:, :, ALONG] += (self.shape.jaw_length + margin) * _WITH_JAW_LENGTH
        placed = outlines @ self.axes[_LINK_OF_ROD]
        pixels = fixed_point((self.camera.project(placed) + 0.5) * scale - 0.5)
        return [np.asarray(cv2.convexHull(rod), np.int32) for rod in pixels]


def fill(image: Mask, rods: Iterable[Polygon], level: int = 255, halvings: int = 0) -> None:
    """Draw rods, in a picture that may have been halved in size some times."""
    for rod in rods:
        cv2.fillConvexPoly(image, rod, level, shift=SUBPIXEL_BITS + halvings)


def cross(first: Doubles, second: Doubles) -> Doubles:
    """Return the cross products of rows (n, 3), several times quicker than NumPy's."""
    return (first[:, :, None] * second[:, None]).reshape(-1, 9) @ _LEVI_CIVITA
