"""The dVRK's instrument meshes, assembled and posed.

The placements below follow the URDF files of jhu-dvrk/dvrk_model. An instrument points along z from
its pitch joint. It pitches about y, and its jaws yaw and open about x.
"""

import itertools
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from benchmarks.rendered_tools.shapes import Shape, X, Y, Z, shift, turn

DETAIL = 0.25
"""Corners within a cube of this many millimetres are merged, so that scenes build quickly."""


class Part(IntEnum):
    """The values in `parts/`. As in EndoVis, the steel end of the shaft belongs to the shaft."""

    NONE = 0
    SHAFT = 85
    WRIST = 170
    JAWS = 255


class Finish(Enum):
    """What a piece of an instrument is made of."""

    TUBE = auto()
    COLLAR = auto()
    CABLE = auto()
    STEEL = auto()
    JAW = auto()
    WINDOW = auto()
    """The opening in a fenestrated jaw, which is invisible, and which EndoVis labels as jaw."""


class Placement(NamedTuple):
    """A file's millimetres per unit, its quarter turns about x and then z, and its offset."""

    scale: float
    about_x: int
    about_z: int
    z: float
    x: float = 0.0
    y: float = 0.0


class Tip(NamedTuple):
    """A kind of instrument. Lengths are millimetres from the pitch joint."""

    wrist: int
    """The distance to the yaw joint in tenths of a millimetre, which names the wrist's files."""
    placement: Placement
    opens: tuple[int, ...]
    """The way that each jaw turns as it opens."""
    hinge: float
    length: float
    window: tuple[float, ...] = ()
    """Where to cut a jaw into convex pieces that cover its opening."""


ROLL = Placement(100, -1, 1, 29.75)
WRISTS = {
    91: (Placement(100, -1, -1, 29.5), Placement(1000, 1, 1, 9.1, x=-0.24)),
    93: (Placement(100, -1, -1, 26.8), Placement(100, -1, 1, 26.8)),
    100: (Placement(100, -1, -1, 21.0), Placement(100, 1, -1, -0.28, y=-0.24)),
    107: (Placement(100, -1, -1, 39.0), Placement(100, 1, -1, -9.9)),
    112: (Placement(100, -1, -1, 23.75), Placement(100, 1, -1, -1.4)),
}
TIPS = {
    "006": Tip(91, Placement(1000, 1, 1, 9.1), (1, -1), 9.1, 18.7),
    "049": Tip(91, Placement(100, -1, -1, 30.1), (1, -1), 9.1, 30.1, (15, 29.5)),
    "093": Tip(107, Placement(1, -1, -1, 38.7), (-1, 1), 17.7, 38.7, (24, 38)),
    "172": Tip(107, Placement(100, -1, 1, 31.7), (1, -1), 10.7, 31.7, (19, 23, 26.5)),
    "179": Tip(91, Placement(1, -1, -1, 22.15), (1, -1), 9.1, 22.1),
    "183": Tip(93, Placement(100, -1, -1, 25.38, x=-0.15), (0,), 9.3, 25.4),
    "184": Tip(93, Placement(100, -1, -1, 25.38, x=-0.15), (0,), 9.3, 25.4),
    "194": Tip(112, Placement(100, -1, -1, 23.9), (-1, 1), 11.2, 23.9),
    "309": Tip(100, Placement(100, -1, -1, 20.8), (-1, 1), 10.0, 20.8),
    "327": Tip(107, Placement(100, -1, 1, 32.9), (1, -1), 10.7, 32.9),
}


@dataclass(frozen=True)
class Joints:
    """The angles of a wrist, in radians."""

    pitch: float
    yaw: float
    jaw: float

    def jaws_pose(self, tip: Tip) -> np.ndarray:
        """Return the transform that carries straight jaws to these angles."""
        return np.asarray(turn(self.pitch * Y) @ turn(self.yaw * X, tip.wrist / 10))


Pieces = list[tuple[Shape, Finish]]


class Meshes:
    """Every link of every instrument, straight and closed."""

    def __init__(self, archive: Path) -> None:
        with tarfile.open(archive) as tar:
            texts = {
                Path(member.name).stem: file.read().decode()
                for member in tar
                if member.name.endswith(".obj") and (file := tar.extractfile(member))
            }
        self._roll = _read(texts["roll_4670"], ROLL, Finish.COLLAR)
        self._wrists = {
            size: (
                _read(texts[f"wrist_pitch_{size:04}"], pitch, Finish.STEEL),
                _read(texts[f"wrist_yaw_{size:04}"], yaw, Finish.STEEL),
            )
            for size, (pitch, yaw) in WRISTS.items()
        }
        self._jaws = {
            name: [_jaw(texts[file], tip) for file in sorted(texts) if f"tip_{name}" in file]
            for name, tip in TIPS.items()
        }

    def posed(
        self, name: str, joints: Joints, pose: np.ndarray
    ) -> Iterator[tuple[Shape, Finish, Part]]:
        """Yield the pieces of one instrument."""
        tip = TIPS[name]
        clevis, pin = self._wrists[tip.wrist]
        yawed = pose @ joints.jaws_pose(tip)
        links = [
            (self._roll, pose, Part.SHAFT),
            (clevis, pose @ turn(joints.pitch * Y), Part.WRIST),
            (pin, yawed, Part.WRIST),
        ]
        for jaw, way in zip(self._jaws[name], tip.opens, strict=True):
            links.append((jaw, yawed @ turn(way * joints.jaw / 2 * X, tip.hinge), Part.JAWS))
        for pieces, link_pose, part in links:
            for shape, finish in pieces:
                yield shape.moved(link_pose), finish, Part.WRIST if finish is Finish.CABLE else part


def _jaw(text: str, tip: Tip) -> Pieces:
    pieces = _read(text, tip.placement, Finish.JAW)
    corners = np.concatenate([shape.corners for shape, _ in pieces])
    # Long triangles cross the cuts, so take points along their edges.
    edges = np.linspace(corners, np.roll(corners, 1, axis=1), 12).reshape(-1, 3)
    for start, stop in zip(tip.window, tip.window[1:], strict=False):
        points = edges[(start - 0.3 < edges[:, 2]) & (edges[:, 2] < stop + 0.3)]
        hull = points[ConvexHull(points).simplices]
        pieces.append((Shape(hull, hull, hull[..., :2]), Finish.WINDOW))
    return pieces


def _read(text: str, placement: Placement, finish: Finish) -> Pieces:
    """Read an OBJ file as one piece for each of its materials."""
    vectors: dict[str, list[list[str]]] = {"v": [], "vn": []}
    faces: dict[Finish, list[list[list[str]]]] = {}
    current = finish
    for key, *values in map(str.split, filter(str.strip, text.splitlines())):
        if key in vectors:
            vectors[key].append(values[:3])
        elif key == "usemtl":
            named = {"rope": Finish.CABLE, "shaft": Finish.TUBE}
            current = next((named[word] for word in named if word in values[0]), finish)
        elif key == "f":
            first, *rest = (corner.split("/")[::2] for corner in values)
            fan = ([first, *pair] for pair in itertools.pairwise(rest))
            faces.setdefault(current, []).extend(fan)
    points = np.array(vectors["v"], float) * placement.scale
    normals = np.array(vectors["vn"], np.float32)
    cells = np.unique(np.round(points / DETAIL), axis=0, return_inverse=True)[1].ravel()
    merged = np.stack([np.bincount(cells, each) / np.bincount(cells) for each in points.T], axis=1)
    pose = shift((placement.x, placement.y, placement.z))
    pose = pose @ turn(placement.about_z * np.pi / 2 * Z) @ turn(placement.about_x * np.pi / 2 * X)
    pieces = []
    for each, listed in faces.items():
        indices = np.array(listed, int) - 1
        cell = cells[indices[..., 0]]
        kept = (cell != np.roll(cell, 1, axis=1)).all(axis=1)
        corners = merged[cell[kept]].astype(np.float32)
        shape = Shape(corners, normals[indices[kept, :, 1]], corners).moved(pose)
        x, y, z = np.moveaxis(shape.corners, -1, 0)
        uv = np.dstack(
            [(x + 0.6 * y) / 12 + 0.5, -z / 560 if each is Finish.TUBE else z / 50 + 0.2]
        )
        pieces.append((Shape(shape.corners, shape.normals, uv.clip(0, 1)), each))
    return pieces
