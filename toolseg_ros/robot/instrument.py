"""Where an instrument's shaft, wrist and jaws are, and what they cover in a picture."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from toolseg_ros.arrays import Doubles, Mask
from toolseg_ros.robot.camera import NEAR, Camera
from toolseg_ros.robot.kinematics import Chain, Pose

SHAFT_RADIUS, WRIST_RADIUS, JAW_RADIUS = 0.0042, 0.0032, 0.0013
SHAFT_LENGTH = 0.5
JAW_LENGTH = 0.010
JAW_LIMIT = 1.396

SUBPIXEL_BITS = 4
"""The `shift` that OpenCV's drawing functions need for points from `fixed_point`."""

_WRIST_AXES = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_JAW_AXES = np.array([[-1, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_HALF_TURN = np.diag([-1, -1, 1, 1])
_ANGLES = np.linspace(0, 2 * math.pi, 24, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)], axis=1)
_ROD_RIMS = np.multiply.outer([WRIST_RADIUS, JAW_RADIUS, JAW_RADIUS], _CIRCLE)[:, None]


@dataclass(frozen=True)
class Skeleton:
    """An instrument's four links in the camera frame: shaft, wrist, and each jaw.

    In every link's frame the origin is on a hinge, y is that hinge and z points to the tip.
    The shaft and the wrist share the wrist-pitch hinge. A jaw opens towards its own x.
    """

    links: Doubles
    jaw_length: float = JAW_LENGTH
    radius_offset: float = 0.0

    @classmethod
    def posed(cls, chain: Chain, base: Pose, joints: ArrayLike) -> "Skeleton":
        """Pose a PSM from its six joints and jaw. `base` is its base in the camera frame."""
        values = np.asarray(joints)
        shaft, wrist, grip = chain.frames(values[:6])[3:]
        c, s = math.cos(values[6] / 2), math.sin(values[6] / 2)
        opening = np.array([[c, 0, s, 0], [0, 1, 0, 0], [-s, 0, c, 0], [0, 0, 0, 1]])
        grip = grip @ _JAW_AXES
        links = [shaft, wrist @ _WRIST_AXES, grip @ opening, grip @ _HALF_TURN @ opening]
        return cls(base @ np.array(links))

    @property
    def jaw_tips(self) -> Doubles:
        """The end of each jaw, (2, 3)."""
        return self.links[2:, :3, 3] + self.jaw_length * self.links[2:, :3, 2]

    @property
    def tip(self) -> Doubles:
        """The point midway between the jaws' ends."""
        return np.asarray(self.jaw_tips.mean(axis=0))

    def seen_from(self, place: Doubles) -> "Skeleton":
        """Return the skeleton for a parallel camera at `place`, such as the other eye."""
        links = self.links.copy()
        links[:, :3, 3] -= place
        return replace(self, links=links)

    def shaft_outline(self, camera: Camera, start: float = 0.0) -> Doubles:
        """Return the shaft's edges (4, 3), from `start` metres behind the wrist to out of view.

        The corners run from the wrist's end across the shaft, and then back along it.
        """
        back = -self.links[0, :3, 2]
        end = self.links[0, :3, 3] + start * back
        length = min(camera.visible_length(end, back, 1.5 * SHAFT_RADIUS), SHAFT_LENGTH)
        (a, b, c), (x, y, z) = back.tolist(), end.tolist()
        side = np.array([b * z - c * y, c * x - a * z, a * y - b * x])  # np.cross is far slower.
        side *= (SHAFT_RADIUS + self.radius_offset) / max(math.hypot(*side), 1e-9)
        rear = end + length * back
        return np.array([end - side, end + side, rear + side, rear - side])

    def silhouette(self, camera: Camera) -> Mask:
        """Project a plain instrument of rods with round ends, whatever its real jaws."""
        mask = np.zeros(camera.size[::-1], np.uint8)
        wrist, grip = self.links[1:3, :3, 3]
        if min(wrist[2], grip[2]) <= NEAR:
            return mask
        left, right = self.jaw_tips
        rims = _ROD_RIMS + self.radius_offset * _CIRCLE
        rods = np.array([[wrist, grip], [grip, left], [grip, right]])[:, :, None] + rims
        shaft = fixed_point(camera.project(self.shaft_outline(camera)))
        for shape in (shaft, *fixed_point(camera.project(rods)).reshape(3, -1, 2)):
            cv2.fillConvexPoly(mask, cv2.convexHull(shape), 255, shift=SUBPIXEL_BITS)
        return mask


def fixed_point(pixels: Doubles) -> NDArray[np.int32]:
    """Round pixels to the sixteenths that OpenCV draws with."""
    return np.rint(pixels * (1 << SUBPIXEL_BITS)).astype(np.int32, order="C")
