"""First guesses at an arm's base, each from how one instrument looks in one frame.

A shaft's width gives its distance, and its edge's end and direction give most of the rest. Its
tilt, its spin about itself and the camera's mount are tried in turn, and the other frames judge.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import TypeAdapter, ValidationError
from scipy.spatial.transform import Rotation

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.motion import Motion, carried
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot import (
    NEAR,
    NEEDLE_DRIVER,
    SHAFT_RADIUS,
    WRISTS,
    Landmark,
    Pose,
    Rows,
    inverse,
    unit_vector,
)
from toolseg_ros.validation import parse_json, read_small

_KEPT = 8
_TILTS = np.radians([-5, 25, 50])
_SPINS = np.linspace(0, 2 * math.pi, 12, endpoint=False)

# The points that judge a guess: the grip, three on the shaft, and one just clear of the jaws.
_PROBES = np.zeros((5, 5))
_PROBES[0, Landmark.GRIP] = 1
_PROBES[1:4, Landmark.REAR] = np.array([0.003, 0.015, 0.035]) / Landmark.REAR_DISTANCE
_PROBES[1:4, Landmark.WRIST] = 1 - _PROBES[1:4, Landmark.REAR]
_PROBES[4, [Landmark.GRIP, *Landmark.JAW_ENDS]] = -1, 1, 1
_PROBE_RADII = np.array([WRISTS[NEEDLE_DRIVER.wrist_length], *[SHAFT_RADIUS] * 3])

_EDGES_A_FRAME = 5
# In a shaft's usual radii:
_STRAIGHT_WITHIN, _SHORTEST_EDGE, _THICKEST = 0.2, 1.5, 4
_USUAL_THINNEST = 0.6

# The `-dVRK.json` file is a fragment to paste, and a system file has comments: neither is JSON.
_MATRIX = re.compile(r'"(?:transform|measured_cp)"\s*:\s*(\[\s*\[.*?\]\s*\])', re.DOTALL)
_MOST_POSES = 12
_WHAT = "a dVRK registration"


class Sighting(NamedTuple):
    """Something in one frame that may be an instrument, in the camera frame."""

    frame: int
    wrist: Doubles
    back: Doubles
    """The way from the wrist along the shaft, square to the line of sight."""


def mounts() -> Doubles:
    """Return common numbers for each quarter turn of a straight, an up and a down scope."""
    angles = list(product((0, 90, 180, 270), (0, -30, 30)))
    common = np.zeros((len(angles), un.COMMON))
    common[:, :3] = Rotation.from_euler("ZX", angles, degrees=True).as_rotvec()
    return common


class Guesser:
    """Makes guesses for the one arm of `motion`, under each alternative of the common numbers."""

    def __init__(self, evidence: Evidence, motion: Motion, commons: Doubles) -> None:
        self._evidence, self._motion, self._commons = evidence, motion, commons
        plain = np.pad(commons[:1], ((0, 0), (0, un.OWN)))
        self._landmarks = motion.about_pivot(motion.arms[0], plain)[0]
        self._views = motion.views(commons)

    def best(self, sightings: Sequence[Sighting], registrations: Sequence[Pose]) -> list[Unknowns]:
        """Return the likeliest guesses from the masks, and one from each registration."""
        scored = sorted(filter(None, map(self._sighted, sightings)), key=lambda pair: -pair[0])
        return [*(guess for _, guess in scored[:_KEPT]), *map(self._registered, registrations)]

    def _sighted(self, sighting: Sighting) -> tuple[float, Unknowns] | None:
        """Return the best guess that puts the instrument there, after its score."""
        marks = self._landmarks[sighting.frame]
        if np.isnan(marks).any():
            return None
        back = unit_vector(marks[Landmark.REAR] - marks[Landmark.WRIST])
        spins = Rotation.from_rotvec(np.outer(_SPINS, back)).as_matrix()
        sight = unit_vector(sighting.wrist)
        poses = np.tile(np.eye(4), (len(_TILTS), len(spins), 1, 1))
        for tilted, tilt in zip(poses, _TILTS, strict=True):
            seen = math.cos(tilt) * sighting.back - math.sin(tilt) * sight
            turns = Rotation.align_vectors(seen[None], back[None])[0].as_matrix() @ spins
            tilted[:, :3, :3] = turns
            tilted[:, :3, 3] = sighting.wrist - turns @ marks[Landmark.WRIST]
        return self._best(inverse(self._views[:, None, sighting.frame]) @ poses.reshape(-1, 4, 4))

    def _registered(self, base: Pose) -> Unknowns:
        """Return the best reading of a dVRK registration, whose frame its file does not say."""
        shifted = base @ un.as_pose(np.array([0, 0, 0, *self._motion.pivots[self._motion.arms[0]]]))
        # OpenCV's camera frame or the dVRK's, with the ECM as in any frame; or the ECM's base.
        readings = [inverse(self._views) @ np.diag([s, s, 1, 1]) for s in (1, -1)]
        if self._motion.home is not None:
            readings.append(
                inverse(self._motion.home @ un.as_pose(self._commons[:, None, un.POSE]))
            )
        return self._best(np.concatenate(readings, axis=1) @ shifted)[1]

    def _best(self, bases: Pose) -> tuple[float, Unknowns]:
        """Judge bases (commons, n, 4, 4) by how deep their probes lie in the masks."""
        points = carried(self._views[:, None] @ bases[:, :, None], _PROBES @ self._landmarks)
        distance, _, seen = self._evidence.look_up(points)
        radii = self._evidence.focal * _PROBE_RADII / np.maximum(points[..., :-1, 2], NEAR)
        hits = np.exp(-(((distance[..., :-1] + radii) / (1.5 * self._evidence.unit)) ** 2))
        # An arm that is far enough away hardly moves, and would fit inside any false mark.
        hits *= np.minimum(radii[..., 1:2] / (_USUAL_THINNEST * self._evidence.unit), 1)
        overruns = seen[..., -1] & (distance[..., -1] < 0)
        scores = (seen[..., :-1] * (hits - 0.2)).sum(axis=(-1, -2)) - overruns.sum(axis=-1)
        common, best = np.unravel_index(scores.argmax(), scores.shape)
        own = np.zeros(un.OWN)
        own[un.POSE] = un.as_numbers(bases[common, best])
        return float(scores.max()), np.concatenate([self._commons[common], own])


def sightings(evidence: Evidence, frame: int) -> Iterator[Sighting]:
    """Yield each free end of the longest edges that are not yet explained."""
    camera = evidence.camera
    for edge in _edges(evidence, frame)[:_EDGES_A_FRAME]:
        for end, other in (edge, edge[::-1]):
            along = unit_vector(other - end)
            inward = _inward(edge)
            near, far = (
                _radius(evidence, frame, end + s * (other - end), inward) for s in (0.2, 0.8)
            )
            wrist = end + near * inward
            if min(near, far) >= 1 and _is_open(evidence, frame, end - 3 * along + inward * 2):
                pixels = np.stack([wrist, other + far * inward])
                first, second = camera.unproject(pixels, evidence.focal * SHAFT_RADIUS / near)
                yield Sighting(frame, first, unit_vector(np.cross(np.cross(first, second), first)))


def _edges(evidence: Evidence, frame: int) -> list[Doubles]:
    """List straight pieces (2, 2) of a mask's outline, the longest first."""
    shown = ((evidence.distance[frame] < 0) & evidence.open[frame]).view(np.uint8)
    tolerance = max(_STRAIGHT_WITHIN * evidence.unit, 1.2)
    found = []
    for outline in cv2.findContours(shown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        corners = cv2.approxPolyDP(outline, tolerance, True)[:, 0].astype(float)
        edges = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
        lengths = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1)
        for index in np.flatnonzero(lengths > _SHORTEST_EDGE * evidence.unit):
            edge = edges[index]
            if _is_open(evidence, frame, edge.mean(axis=0) - (tolerance + 1) * _inward(edge)):
                found.append((lengths[index], edge))
    return [edge for _, edge in sorted(found, key=lambda pair: -pair[0])]


def _inward(edge: Doubles) -> Doubles:
    """OpenCV walks every outline, a hole's too, with the mask on the same hand."""
    x, y = unit_vector(edge[1] - edge[0])
    return np.array([y, -x])


def _radius(evidence: Evidence, frame: int, start: Doubles, inward: Doubles) -> float:
    """Walk in from an edge for as long as the mask gets deeper, and return that depth."""
    path = start + np.outer(np.arange(_THICKEST * evidence.unit), inward)
    columns, rows = np.rint(path).clip(0, np.array(evidence.camera.size) - 1).astype(int).T
    depths = -evidence.distance[frame, rows, columns]
    deepest = np.maximum.accumulate(depths)
    past_the_middle = depths < deepest - 1
    return float(deepest[past_the_middle.argmax() if past_the_middle.any() else -1])


def _is_open(evidence: Evidence, frame: int, pixel: Doubles) -> bool:
    (x, y), (width, height) = np.rint(pixel).astype(int), evidence.camera.size
    return bool(0 <= x < width and 0 <= y < height and evidence.open[frame, y, x])


def read_registration(path: Path) -> list[Pose]:
    """Return every pose in a file of `dvrk_camera_registration`, or in one it was pasted into."""
    matrices = _MATRIX.findall(read_small(path, _WHAT))
    if not matrices:
        raise ToolsegError(
            f'{path} is no dVRK registration: it has no "transform" or "measured_cp"'
        )
    try:
        return [
            np.array(TypeAdapter(Rows).validate_python(parse_json(m, path, _WHAT)))
            for m in matrices[:_MOST_POSES]
        ]
    except ValidationError as error:
        raise ToolsegError(
            f"{path} has a pose that is not a 4x4 rigid transform in metres"
        ) from error
