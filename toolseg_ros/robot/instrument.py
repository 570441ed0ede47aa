"""The shape of an 8 mm instrument, where its joints put it, and what it covers in a picture.

Calibration and tracking take every size from here. The lengths are those of the dVRK's tool
files, and the thicknesses are measured on the meshes of its `dvrk_model`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from toolseg_ros.arrays import Doubles, Mask
from toolseg_ros.robot.camera import NEAR, SUBPIXEL_BITS, Camera, fixed_point
from toolseg_ros.robot.kinematics import PSM_CLASSIC, Chain, Pose, cross, unit_vector

Polygon: TypeAlias = NDArray[np.int32]
"""Convex, in the `fixed_point` that OpenCV draws with."""

MM = 0.001
SHAFT_RADIUS, SHAFT_LENGTH = 0.0042, 0.5

WRISTS = {
    0.0091: 0.0030,  # Large Needle Driver, Cadiere, scissors and most others. A hook has 0.0093.
    0.0100: 0.0032,  # Mega SutureCut
    0.0107: 0.0039,  # ProGrasp, bipolars, graspers, larger clip appliers
    0.0112: 0.0039,  # Mega Needle Driver
}
"""Metres from the wrist-pitch hinge to the wrist-yaw hinge, and that wrist's mean radius."""

# A jaw is two rails, each the hull of three balls. In mm: along the jaw, away from the other jaw,
# along the hinge, and the radius. The second and third also lie a share of the jaw's length out.
_SOLID_RAIL = np.array([(2, 1.0, 0.7, 1.1), (0, 0.8, 0.5, 0.8), (-0.55, 0.55, 0.35, 0.55)])
_WINDOW_RAIL = np.array([(2, 1.2, 1.0, 1.25), (0, 0.95, 1.8, 0.9), (-0.7, 0.65, 1.8, 0.7)])
_SHARES_OF_JAW = (0, 0.55, 1)

JAW_OFFSET = float(_SOLID_RAIL[1, 1]) * MM
"""From the plane in which the jaws meet to the middle of each."""
JAW_RADIUS = float(_SOLID_RAIL[1, 2:].sum()) * MM
"""Half the width of a solid jaw, at its middle."""
RAIL_OFFSET = float(_WINDOW_RAIL[1, 2]) * MM
"""From the middle of a fenestrated jaw, which is empty, to each of its rails."""

_WRIST_AXES = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_JAW_AXES = np.array([[-1, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_HALF_TURN = np.diag([-1, -1, 1, 1])
_ANGLES = np.linspace(0, 2 * math.pi, 12, endpoint=False)
_WITH_JAW_LENGTH = np.repeat(_SHARES_OF_JAW, len(_ANGLES))
_LINK_OF_ROD = [0, 1, 2, 2, 3, 3]


class Link:
    """The rows of `Skeleton.links`."""

    SHAFT, WRIST, JAWS = 0, 1, (2, 3)


class Axis:
    """The rows of a link's `Figure.axes`. SIDE and UP lie across the line of sight."""

    ORIGIN, ALONG, SIDE, UP, OPENING, HINGE = range(6)


class Shape(NamedTuple):
    """What differs between instruments, and no joint reports. In metres."""

    wrist_length: float
    jaw_length: float
    radius_offset: float = 0.0
    """Added to the radius of every part."""
    fenestrated: bool = False


NEEDLE_DRIVER = Shape(wrist_length=0.0091, jaw_length=0.010)


def wrist_radius(wrist_length: ArrayLike) -> Doubles:
    """Return the radius of a wrist of this length, or of each of several."""
    return np.asarray(np.interp(np.asarray(wrist_length), list(WRISTS), list(WRISTS.values())))


@dataclass
class Skeleton:
    """An instrument's four links in the camera frame: shaft, wrist, and each jaw.

    In every link's frame the origin is on a hinge, y is that hinge and z points to the tip.
    The shaft and the wrist share the wrist-pitch hinge. A jaw opens towards its own x.
    """

    links: Doubles
    shape: Shape

    @classmethod
    def posed(
        cls, chain: Chain, base: Pose, joints: ArrayLike, shape: Shape = NEEDLE_DRIVER
    ) -> "Skeleton":
        """Pose a PSM from its six joints and jaw. `base` is its base in the camera frame."""
        values = np.asarray(joints)
        shaft, wrist, grip = chain.frames(values[:6])[3:]
        grip[:3, 3] = wrist[:3, 3] + shape.wrist_length * wrist[:3, 0]
        c, s = math.cos(values[6] / 2), math.sin(values[6] / 2)
        opening = np.array([[c, 0, s, 0], [0, 1, 0, 0], [-s, 0, c, 0], [0, 0, 0, 1]])
        grip = grip @ _JAW_AXES
        links = [shaft, wrist @ _WRIST_AXES, grip @ opening, grip @ _HALF_TURN @ opening]
        return cls(base @ np.array(links), shape)

    @property
    def wrist(self) -> Doubles:
        """The middle of the wrist-pitch hinge."""
        return self.links[Link.WRIST, :3, 3]

    @property
    def jaw_tips(self) -> Doubles:
        """The end of each jaw, (2, 3)."""
        return self.links[2:, :3, 3] + self.shape.jaw_length * self.links[2:, :3, 2]

    @property
    def tip(self) -> Doubles:
        """The point midway between the jaws' ends."""
        return np.asarray(self.jaw_tips.mean(axis=0))

    def silhouette(self, camera: Camera) -> Mask:
        """Return 255 where the instrument would be seen if nothing hid it."""
        mask = np.zeros(camera.size[::-1], np.uint8)
        if self.links[1:3, 2, 3].min() > NEAR:
            fill(mask, Figure(self.links, self.shape, camera).rods())
        return mask


class Figure(Skeleton):
    """A skeleton as one camera sees it."""

    def __init__(self, links: Doubles, shape: Shape, camera: Camera) -> None:
        super().__init__(links, shape)
        self.camera = camera
        origins, along = links[:, :3, 3], links[:, :3, 2]
        self.axes = axes = np.empty((4, 6, 3))
        """For each link, the six vectors of which any point on it is a sum."""
        axes[:, Axis.ORIGIN], axes[:, Axis.ALONG] = origins, along
        axes[:, Axis.SIDE] = side = unit_vector(cross(along, origins))
        axes[:, Axis.UP] = unit_vector(cross(origins, side))
        axes[:, Axis.OPENING], axes[:, Axis.HINGE] = links[:, :3, 0], links[:, :3, 1]
        reach = camera.visible_length(self.wrist, -along[Link.SHAFT], 1.5 * SHAFT_RADIUS)
        self.shaft_length = min(reach, SHAFT_LENGTH)
        """From the wrist back to where the shaft has left the view."""

    def moved(self, pose: Pose) -> "Figure":
        """Return the figure after a rigid move in the camera frame."""
        return Figure(pose @ self.links, self.shape, self.camera)

    def rods(self, scale: int = 1, margin: float = 0.0) -> list[Polygon]:
        """Outline the shaft, the wrist and then the jaws, in a picture `scale` times the camera's.

        A `margin` widens them all, and lengthens the jaws.
        """
        points, outward = _rods(self.shape.wrist_length, self.shape.fenestrated)
        # OpenCV fills half a pixel beyond a polygon, so the rods are that much thinner.
        half_pixel = 0.5 * self.wrist[2] / (scale * self.camera.fx)
        outlines = points + outward * (margin + self.shape.radius_offset - half_pixel)
        outlines[Link.SHAFT, : len(_ANGLES), Axis.ALONG] = -self.shaft_length
        outlines[2:, :, Axis.ALONG] += (self.shape.jaw_length + margin) * _WITH_JAW_LENGTH
        placed = outlines @ self.axes[_LINK_OF_ROD]
        pixels = fixed_point((self.camera.project(placed) + 0.5) * scale - 0.5)
        return [np.asarray(cv2.convexHull(rod), np.int32) for rod in pixels]


def fill(image: Mask, rods: Iterable[Polygon], level: int = 255, halvings: int = 0) -> None:
    """Draw rods, in a picture that may have been halved in size some times."""
    for rod in rods:
        cv2.fillConvexPoly(image, rod, level, shift=SUBPIXEL_BITS + halvings)


@cache
def _rods(wrist_length: float, fenestrated: bool) -> tuple[Doubles, Doubles]:
    """Return the points around each rod, and the way out from each, in terms of `Figure.axes`."""
    tube, length, radius = SHAFT_RADIUS / MM, wrist_length / MM, wrist_radius(wrist_length) / MM
    shaft = [(0, 0, 0, tube), (-4, 0, 0, tube), (-1, 0, 0, 3.65)]  # The first is moved out of view.
    wrist = [(0, 0, 0, 3.1), (0.6 * length, 0, 0, radius), (length, 0, 0, radius)]
    rail = _WINDOW_RAIL if fenestrated else _SOLID_RAIL
    balls = MM * np.array([shaft, wrist, *[rail, rail * (1, 1, -1, 1)] * 2]).repeat(len(_ANGLES), 1)
    outward = np.zeros((*balls.shape[:2], 6))
    outward[..., [Axis.SIDE, Axis.UP]] = np.tile([np.cos(_ANGLES), np.sin(_ANGLES)], 3).T
    outward[Link.SHAFT, : len(_ANGLES), Axis.UP] = 0  # A ball might reach behind the lens.
    points = outward * balls[..., 3:]
    points[..., Axis.ORIGIN] = 1
    points[..., [Axis.ALONG, Axis.OPENING, Axis.HINGE]] = balls[..., :3]
    return points, outward


class Landmark:
    """The rows of `landmarks`: far up the shaft, the wrist's two hinges, and each jaw's end."""

    REAR, WRIST, GRIP, JAW_ENDS = 0, 1, 2, (3, 4)
    REAR_DISTANCE = 0.25


def landmarks(joints: Doubles, wrist_length: ArrayLike, jaw_length: ArrayLike) -> Doubles:
    """Return five points (..., 5, 3) of many skeletons at once, in the arm's base frame.

    They are NaN where one of the first six joints (..., 7) is. Classic and Si arms agree in them.
    """
    shaft, wrist, grip = PSM_CLASSIC.many_frames(joints[..., :6])[3:]
    first = shaft[..., :3, 3]
    second = first + np.asarray(wrist_length)[..., None] * wrist[..., :3, 0]
    half = np.fmax(joints[..., 6], 0) / 2
    middle = second + (np.cos(half) * jaw_length)[..., None] * grip[..., :3, 1]
    aside = (np.sin(half) * jaw_length)[..., None] * grip[..., :3, 0]
    rear = first - Landmark.REAR_DISTANCE * shaft[..., :3, 2]
    points = np.stack([rear, first, second, middle - aside, middle + aside], axis=-2)
    return np.where(np.isnan(middle)[..., None, :], np.nan, points)
