"""One instrument as the camera sees it: shaft and wrist, blurred by focus and motion."""

import dataclasses
import math

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Rgb
from toolseg_ros.robot import NEAR, SUBPIXEL_BITS, Camera, Skeleton, fixed_point
from toolseg_ros.simulation.instrument.grasp import Held
from toolseg_ros.simulation.instrument.shaft import Shaft, shaft_outline
from toolseg_ros.simulation.instrument.wrist import Wrist
from toolseg_ros.simulation.noise import log_uniform
from toolseg_ros.simulation.painting import Bytes, Plane, blurred, bounds, darken

_LONGEST_SMEAR = 9  # pixels


@dataclasses.dataclass(frozen=True)
class PosedTool:
    """An instrument's geometry at one moment, in the camera frame."""

    skeleton: Skeleton
    corners: Doubles
    normals: Doubles
    pieces: list[slice]
    held: Held | None = None

    def shaft_outline(self, camera: Camera, place: Doubles | float = 0.0) -> Doubles:
        """Return the shaft's edges for a camera at `place`, in that camera's frame."""
        return shaft_outline(camera, self.skeleton.wrist - place, -self.skeleton.links[0, :3, 2])


class Tool:
    """An instrument's looks."""

    def __init__(self, rng: Generator, ambient: Doubles, height: int, varied: bool) -> None:
        self._shaft = Shaft(rng, ambient, varied)
        self._wrist = Wrist(rng, ambient, varied)
        soft = varied and rng.random() < 0.35
        self._defocus = log_uniform(rng, 0.6, 2.0) * height / 256 if soft else 0.5

    @property
    def has_jaws(self) -> bool:
        """False for a hook, whose jaw joint never moves."""
        return self._wrist.jaws != "hook"

    @property
    def jaw_length(self) -> float:
        """Metres from the jaws' hinge to their tips."""
        return self._wrist.mesh.jaw_length

    def pose(self, skeleton: Skeleton) -> PosedTool:
        """Put the instrument's surfaces on a skeleton."""
        return PosedTool(skeleton, *self._wrist.pose(skeleton), self._wrist.mesh.pieces)

    def draw(
        self, picture: Rgb, camera: Camera, posed: PosedTool, smear: Doubles, comb: Doubles
    ) -> Bytes:
        """Draw over the picture, and return the `Part` wherever it covers half a pixel or more.

        It moves by `smear` pixels during the exposure, and by `comb` between interlaced fields.
        Both spread evenly about the pose, which is the one that the mask shows.
        """
        parts = np.zeros(picture.shape[:2], np.uint8)
        outline = posed.shaft_outline(camera)
        points = np.concatenate([outline, posed.corners[:, 0]])
        margin = 3 * self._defocus + _LONGEST_SMEAR + camera.fx * 0.002 / max(outline[0, 2], NEAR)
        corner, size, box = bounds(camera.project(points), camera.size, margin)
        if min(size) < 2:
            return parts
        crop = dataclasses.replace(
            camera, size=size, cx=camera.cx - corner[0], cy=camera.cy - corner[1]
        )
        colour, coverage = self._shaft.draw(crop, posed.skeleton, outline)
        faces = (posed.corners, posed.normals)
        nearest = self._wrist.draw((colour, coverage), picture[box], crop, faces, posed.held)
        parts[box] = nearest * (coverage > 127)

        colour, coverage = (
            _combed(_smeared(blurred(plane, self._defocus), smear), comb)
            for plane in (colour, coverage)
        )
        darken(picture[box], coverage)
        cv2.add(picture[box], colour, dst=picture[box])
        return parts


def _smeared(plane: Plane, travel: Doubles) -> Plane:
    length = math.hypot(*travel)
    if length < 1.5:
        return plane
    half = travel / length * min(length, _LONGEST_SMEAR) / 2
    reach = math.ceil(np.abs(half).max())
    kernel = np.zeros((2 * reach + 1,) * 2, np.uint8)
    cv2.polylines(
        kernel, [fixed_point(reach + np.stack([-half, half]))], False, 1, shift=SUBPIXEL_BITS
    )
    kernel |= kernel[::-1, ::-1]
    return cv2.filter2D(plane, -1, kernel / np.float32(kernel.sum()))


def _combed(plane: Plane, travel: Doubles) -> Plane:
    shift = min(round(abs(travel[0]) / 2), _LONGEST_SMEAR // 3)
    if shift:
        plane[::2, shift:] = plane[::2, :-shift]
        plane[1::2, :-shift] = plane[1::2, shift:]
    return plane
