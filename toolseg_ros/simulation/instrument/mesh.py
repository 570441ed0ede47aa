"""The shapes of an 8 mm instrument's wrist and jaws, as quadrilaterals. Sizes are in mm.

They are drawn independently of `robot.instrument`, which is scored against them.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles
from toolseg_ros.stream import Part

SHAFT_RADIUS = 0.0042
COLLAR_LENGTH = 0.006
"""Metres from the wrist-pitch hinge back to where the shaft ends, inside the collar."""

_SHAFT, _WRIST, _JAWS = 0, 1, (2, 3)

_Section = tuple[float, float, float, float, float]
"""A cross-section's centre x, y and z, and its half-widths along x and y."""


class Finish(IntEnum):
    """Groups of faces that share a material."""

    COLLAR = 0
    CLEVIS = 1
    PULLEY = 2
    PIN = 3
    HUB = 4
    JAW = 5


class Piece(NamedTuple):
    """A convex piece, fixed to one link of the skeleton."""

    link: int
    finish: Finish
    faces: Doubles

    @property
    def part(self) -> Part:
        """As in the EndoVis labels: the collar and its ears are shaft, and the hub is wrist."""
        if self.link == _SHAFT:
            return Part.SHAFT
        return Part.JAWS if self.finish == Finish.JAW else Part.WRIST


class Mesh(NamedTuple):
    """Faces in metres, in their links' frames, ordered by link."""

    corners: Doubles
    normals: Doubles
    finishes: NDArray[np.intp]
    parts: NDArray[np.intp]
    links: list[slice]
    pieces: list[slice]

    @property
    def jaw_length(self) -> float:
        """Metres from the jaws' hinge to their tips."""
        return float(self.corners[self.parts == Part.JAWS, :, 2].max())


@cache
def wrist_mesh(jaws: str) -> Mesh:
    """Return the wrist with one of `JAW_SHAPES`."""
    pieces = sorted([*_wrist(), *JAW_SHAPES[jaws]()], key=lambda piece: piece.link)
    corners = np.concatenate([piece.faces for piece in pieces]) / 1000
    counts = [len(piece.faces) for piece in pieces]
    link_of_face = np.repeat([piece.link for piece in pieces], counts)
    return Mesh(
        corners,
        face_normals(corners),
        np.repeat([piece.finish for piece in pieces], counts),
        np.repeat([piece.part for piece in pieces], counts),
        _slices(np.bincount(link_of_face, minlength=4).tolist()),
        _slices(counts),
    )


def face_normals(corners: Doubles) -> Doubles:
    """Return the unit normals of quadrilaterals (N, 4, 3)."""
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True))


def front_faces(corners: Doubles, normals: Doubles) -> NDArray[np.intp]:
    """Return the indices of the faces that look at the camera, the farthest first."""
    centres = corners[:, 0] + corners[:, 2]
    seen = np.flatnonzero(np.einsum("ij,ij->i", centres, normals) < 0)
    return seen[np.argsort(-np.sqrt(np.einsum("ij,ij->i", centres, centres))[seen])]


def _slices(counts: list[int]) -> list[slice]:
    return [slice(end - n, end) for n, end in zip(counts, np.cumsum(counts).tolist(), strict=True)]


def _loft(sections: Sequence[_Section], sides: int = 6, open_back: bool = False) -> Doubles:
    """Skin elliptical sections along z, and close the ends."""
    first, last = (*sections[0][:3], 0, 0), (*sections[-1][:3], 0, 0)
    rows = np.array([*([] if open_back else [first]), *sections, last], float)
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    rings = np.repeat(rows[:, None, :3], sides, axis=1)
    rings[..., :2] += rows[:, None, 3:] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    turned = np.roll(rings, -1, axis=1)
    return np.stack([rings[:-1], turned[:-1], turned[1:], rings[1:]], axis=2).reshape(-1, 4, 3)


def _wheel(radius: float, half_width: float, sides: int = 8) -> Doubles:
    """Return a disc on the hinge, which is y."""
    ends = [(0.0, 0.0, z, radius, radius) for z in (-half_width, half_width)]
    return _loft(ends, sides)[..., [1, 2, 0]]


def _wrist() -> list[Piece]:
    collar = [(0, 0, -9.5, 4.2, 4.2), (0, 0, -6, 4.2, 4.2), (0, 0, -3.5, 3.6, 4.1)]
    pieces = [
        Piece(_SHAFT, Finish.COLLAR, _loft(collar, 24, open_back=True)),
        Piece(_WRIST, Finish.PULLEY, _wheel(3.3, 2.3)),
        Piece(_WRIST, Finish.CLEVIS, _loft([(0, 0, 2.2, 2.9, 2.6), (0, 0, 6.3, 3.5, 3.1)], 8)),
    ]
    for s in (-1, 1):
        ear = [(0, 2.7 * s, -4, 3.3, 1.4), (0, 3 * s, 1, 2.9, 1.1), (0, 2.9 * s, 2.9, 1.4, 0.8)]
        fork = [(2.3 * s, 0, 5.5, 1.3, 2.9), (2.3 * s, 0, 10, 1, 2.5), (2.1 * s, 0, 11.6, 0.7, 1.2)]
        pin = _wheel(1.1, 0.2, 5)
        pieces += [
            Piece(_SHAFT, Finish.CLEVIS, _loft(ear)),
            Piece(_SHAFT, Finish.PIN, pin + np.array([0, 4 * s, 0])),
            Piece(_WRIST, Finish.CLEVIS, _loft(fork)),
            Piece(_WRIST, Finish.PIN, pin[..., [1, 2, 0]] + np.array([3.3 * s, 0, 9.1])),
            Piece(_WRIST, Finish.PULLEY, _wheel(1.7, 0.4, 6) + np.array([0.6 * s, 3.1 * s, 4.3])),
        ]
    return [*pieces, Piece(_JAWS[0], Finish.HUB, _wheel(2.8, 1.6))]


def _pair(*pieces: Sequence[_Section]) -> list[Piece]:
    return [Piece(link, Finish.JAW, _loft(piece)) for link in _JAWS for piece in pieces]


def _solid_jaws(length: float, tip: float) -> list[Piece]:
    root, waist = (1.1, 0, 1.5, 1.4, 1.9), (0.9, 0, 0.5 * length, 1.1, 1.5)
    return _pair([root, waist, (0.6 * tip, 0, length, 0.7 * tip, tip)])


def _fenestrated(length: float, half_width: float) -> list[Piece]:
    """Each jaw is two rails round a window, joined at the tip."""
    rails = [
        [
            (1.0, 1.1 * s, 5.5, 1.0, 0.9),
            (1.0, half_width * s, 9, 0.9, 0.7),
            (0.7, half_width * s, length - 2, 0.8, 0.7),
            (0.6, 0.8 * s, length - 0.3, 0.7, 0.9),
        ]
        for s in (-1, 1)
    ]
    root = [(1.1, 0, 1.5, 1.4, 2.0), (1.0, 0, 6.5, 1.1, 2.1)]
    return _pair(root, *rails, [(0.6, 0, length - 1.4, 0.7, 2), (0.6, 0, length, 0.6, 1.2)])


def _curved(length: float, half_thickness: float) -> list[Piece]:
    """Both blades bend to the same side, though their frames are half a turn apart."""
    profile = [(0.8, 0, 0.1, 1.8), (0.6, 0.4, 0.5, 1.5), (0.4, 1.3, 0.8, 1.0), (0.1, 2.6, 1, 0.35)]
    blades = [
        [(x, side * y, z * length, width, half_thickness * width) for x, y, z, width in profile]
        for side in (-1, 1)
    ]
    return [Piece(link, Finish.JAW, _loft(b)) for link, b in zip(_JAWS, blades, strict=True)]


def _hook() -> list[Piece]:
    insulator = [(0, 0, 1, 2.6, 2.4), (0, 0, 6, 2.1, 2.1), (0, 0, 9, 1.0, 1.0)]
    stem = [(0, 0, 9, 0.7, 0.7), (-1.2, 0, 13, 0.7, 0.7), (-1, 0, 16, 0.7, 0.7)]
    barb = [(-1, 0, 15.2, 0.8, 0.7), (0.8, 0, 16.6, 2.5, 0.7), (1.5, 0, 17.3, 1.6, 0.5)]
    pieces: list[tuple[Finish, Sequence[_Section]]]
    pieces = [(Finish.HUB, insulator), (Finish.JAW, stem), (Finish.JAW, barb)]
    return [Piece(_JAWS[0], finish, _loft(piece)) for finish, piece in pieces]


JAW_SHAPES: dict[str, Callable[[], list[Piece]]] = {
    "needle driver": lambda: _solid_jaws(10, 1.0),
    "fine forceps": lambda: _solid_jaws(14, 0.6),
    "fenestrated forceps": lambda: _fenestrated(19, 2.0),
    "long grasper": lambda: _fenestrated(26, 2.3),
    "scissors": lambda: _curved(13, 0.45),
    "curved dissector": lambda: _curved(19, 1.0),
    "hook": _hook,
}
