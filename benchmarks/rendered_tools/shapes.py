"""Triangles, in millimetres, and the simple solids that props are made of."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

X, Y, Z = np.eye(3)


@dataclass(frozen=True)
class Shape:
    """Triangles, with a position, a normal and a place in the texture (0 to 1) at each corner."""

    corners: np.ndarray
    normals: np.ndarray
    uv: np.ndarray

    def moved(self, pose: np.ndarray) -> "Shape":
        """Apply a rigid 4x4 transform."""
        turned = pose[:3, :3].T.astype(np.float32)
        corners = self.corners.reshape(-1, 3) @ turned + pose[:3, 3].astype(np.float32)
        normals = self.normals.reshape(-1, 3) @ turned
        return Shape(corners.reshape(-1, 3, 3), normals.reshape(-1, 3, 3), self.uv)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12))


def shift(offset: ArrayLike) -> np.ndarray:
    """Return the transform that moves by an offset."""
    pose = np.eye(4)
    pose[:3, 3] = offset
    return pose


def turn(rotation: np.ndarray, pivot: float = 0.0) -> np.ndarray:
    """Return the transform that turns by a rotation vector, about a point on the z axis."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(rotation).as_matrix()
    return np.asarray(shift(pivot * Z) @ pose @ shift(-pivot * Z))


def aim(direction: np.ndarray) -> np.ndarray:
    """Return a transform that turns the z axis to a direction."""
    return turn(unit(np.cross(Z, direction) + 1e-9 * X) * np.arccos(unit(direction)[2]))


def sheet(points: np.ndarray, uv: np.ndarray | None = None) -> Shape:
    """Join a grid of points into a smooth surface."""
    rows, columns = points.shape[:2]
    if uv is None:
        uv = np.dstack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)))
    normals = unit(np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)))
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    faces = (first + np.array([0, columns, 1, 1, columns, columns + 1])).reshape(-1, 3)
    return Shape(*(each.reshape(rows * columns, -1)[faces] for each in (points, normals, uv)))


def tube(path: np.ndarray, radius: float | np.ndarray) -> Shape:
    """Sweep a circle along a path that is nowhere parallel to the z axis."""
    along = np.gradient(path, axis=0)
    side = unit(np.cross(along, Z))
    angles = np.linspace(0, 2 * np.pi, 9)[:, None]
    circles = side[:, None] * np.cos(angles) + unit(np.cross(along, side))[:, None] * np.sin(angles)
    return sheet(path[:, None] + circles * np.reshape(radius, (-1, 1, 1)))


def arc(radius: float, angle: float) -> np.ndarray:
    """Return a circular path in the xy plane that starts at the origin."""
    angles = np.linspace(0, angle, 24)[:, None]
    return np.asarray(radius * (np.sin(angles) * X + (1 - np.cos(angles)) * Y))


def prism(radius: float, height: float, sides: int = 20, bore: float = 0.01) -> Shape:
    """Return a peg, block or board that stands on the origin. Its bore is a share of its radius."""
    # Points come in close pairs at each edge, which keeps the faces between them flat.
    corners = np.arange(sides + 1) * 2 * np.pi / sides
    angles = (corners[:, None] + [-0.02, -0.015, 0.015, 0.02]).ravel() if sides < 8 else corners
    radii = radius * np.array([bore, bore, bore + 0.01, 0.97, 0.98, 1, 1, 1])[:, None]
    heights = height * np.array([0, 0.97, 1, 1, 1, 0.97, 0.95, 0])[:, None]
    x, y = radii * np.cos(angles), radii * np.sin(angles)
    points = np.dstack([x, y, heights + 0 * x])
    return sheet(points, (points[..., :2] / radius + points[..., 2:] / height + 1) / 3)
