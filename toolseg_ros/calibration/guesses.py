"""First guesses at an arm's base, each from how one instrument looks in one frame.

A shaft's width gives its distance, and its edge's end and direction give most of the rest. Its
tilt, its spin about itself and the camera's mount are tried in turn, and the other frames judge.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.motion import (
    GRIP,
    JAW_ENDS,
    REAR,
    REAR_DISTANCE,
    WRIST,
    Motion,
    carried,
)
from toolseg_ros.calibration.sightings import Sighting
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot import NEAR, SHAFT_RADIUS, WRIST_RADIUS, Pose, inverse, unit_vector

_KEPT = 8
_TILTS = np.radians([-5, 25, 50])
_SPINS = np.linspace(0, 2 * math.pi, 12, endpoint=False)

# The points that judge a guess: the grip, three on the shaft, and one just clear of the jaws.
_PROBES = np.zeros((5, 5))
_PROBES[0, GRIP] = 1
_PROBES[1:4, REAR] = np.array([0.003, 0.015, 0.035]) / REAR_DISTANCE
_PROBES[1:4, WRIST] = 1 - _PROBES[1:4, REAR]
_PROBES[4, [GRIP, *JAW_ENDS]] = -1, 1, 1
_PROBE_RADII = np.array([WRIST_RADIUS, *[SHAFT_RADIUS] * 3])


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
        back = unit_vector(marks[REAR] - marks[WRIST])
        spins = Rotation.from_rotvec(np.outer(_SPINS, back)).as_matrix()
        sight = unit_vector(sighting.wrist)
        poses = np.tile(np.eye(4), (len(_TILTS), len(spins), 1, 1))
        for tilted, tilt in zip(poses, _TILTS, strict=True):
            seen = math.cos(tilt) * sighting.back - math.sin(tilt) * sight
            turns = Rotation.align_vectors(seen[None], back[None])[0].as_matrix() @ spins
            tilted[:, :3, :3] = turns
            tilted[:, :3, 3] = sighting.wrist - turns @ marks[WRIST]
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
        overruns = seen[..., -1] & (distance[..., -1] < 0)
        scores = (seen[..., :-1] * (hits - 0.2)).sum(axis=(-1, -2)) - overruns.sum(axis=-1)
        common, best = np.unravel_index(scores.argmax(), scores.shape)
        own = np.zeros(un.OWN)
        own[un.POSE] = un.as_numbers(bases[common, best])
        return float(scores.max()), np.concatenate([self._commons[common], own])
