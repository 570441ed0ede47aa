"""A sleeve, ring or block that an instrument holds between its jaws."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Rgb
from toolseg_ros.robot import Camera, Skeleton
from toolseg_ros.simulation.instrument.mesh import face_normals, front_faces
from toolseg_ros.simulation.noise import any_colour
from toolseg_ros.simulation.painting import fill


class Held(NamedTuple):
    """The faces that the camera sees of a held thing, and the link of the jaw behind it."""

    corners: Doubles
    far_jaw: int


class Grasp:
    """A solid fixed in the grip's frame: the jaws open along x, and z points to their tips."""

    def __init__(self, rng: Generator, jaw_length: float) -> None:
        shape = (_sleeve, _sleeve, _block, _ring)[rng.integers(4)]
        corners, half_gap = shape(rng, min(1.1 * jaw_length, 0.019))
        reach = rng.uniform(0.65, 0.9) * jaw_length
        self.jaw_angle = 2 * math.atan2(half_gap, reach)
        """At which the jaws touch it."""
        self._corners = corners + np.array([0, 0, reach])
        self._colour = any_colour(rng)
        self._lamp = rng.normal(0, 0.35, 3) + np.array([0, 0, -1])
        self._gloss = rng.uniform(0, 90)

    def draw(self, picture: Rgb, camera: Camera, skeleton: Skeleton) -> Held:
        """Draw the solid over the picture."""
        first, second = skeleton.links[2:, :3, :3]
        hinge = skeleton.links[2, :3, 3]
        axes = first + second * (-1, -1, 1)  # The jaws' frames are half a turn apart.
        axes /= np.linalg.norm(axes, axis=0)
        corners = self._corners @ axes.T + hinge
        corners = corners[front_faces(corners, face_normals(corners))]
        facing = (face_normals(corners) @ self._lamp / np.linalg.norm(self._lamp)).clip(0)[:, None]
        colours = self._colour * (0.45 + 0.6 * facing) + self._gloss * facing**20
        for outline, colour in zip(camera.project(corners), colours, strict=True):
            fill(picture, outline, colour)
        return Held(corners, far_jaw=2 if axes[:, 0] @ hinge > 0 else 3)


def _sleeve(rng: Generator, scale: float) -> tuple[Doubles, float]:
    """Return a tube along the hinge, and half the gap between the jaws, which squeeze it."""
    radius = scale * rng.uniform(0.25, 0.45)
    return _tube(rng, radius, radius * rng.uniform(2.5, 5.5), sides=16), 0.9 * radius


def _block(rng: Generator, scale: float) -> tuple[Doubles, float]:
    """Return a prism with a hole, held by its flat ends near one corner."""
    radius, height = scale * rng.uniform(0.5, 0.8), scale * rng.uniform(0.3, 0.6)
    prism = _tube(rng, radius, height, sides=int(rng.integers(3, 5)), slide=0)
    return _laid_flat(prism, 0.5 * radius), height / 2


def _ring(rng: Generator, scale: float) -> tuple[Doubles, float]:
    """Return a ring, held by its rim."""
    radius, thickness = scale * rng.uniform(0.35, 0.65), scale * rng.uniform(0.08, 0.2)
    angles = np.linspace(0, 2 * math.pi, 7)
    profile = np.stack([radius + thickness * np.cos(angles), thickness * np.sin(angles)], axis=1)
    return _laid_flat(_revolve(profile, 14), 0.8 * radius), thickness


def _tube(rng: Generator, radius: float, length: float, sides: int, slide: float = 0.35) -> Doubles:
    bore = radius * rng.uniform(0.25, 0.7)
    low, high = length * (rng.uniform(-slide, slide) + np.array([-0.5, 0.5]))
    profile = [(bore, low), (radius, low), (radius, high), (bore, high), (bore, low)]
    return _revolve(np.array(profile), sides)


def _revolve(profile: Doubles, sides: int) -> Doubles:
    """Turn an anticlockwise loop of (radius, y) about y."""
    angles = np.linspace(0, 2 * math.pi, sides + 1)
    radius, y = profile.T[..., None]
    grid = np.stack(np.broadcast_arrays(radius * np.sin(angles), y, radius * np.cos(angles)), -1)
    quads = [grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]]
    return np.stack(quads, axis=2).reshape(-1, 4, 3)


def _laid_flat(corners: Doubles, beyond: float) -> Doubles:
    """Turn a solid's axis from y to x, and move its centre past the place where it is held."""
    return np.asarray(corners[..., [1, 2, 0]] + np.array([0, 0, beyond]))
