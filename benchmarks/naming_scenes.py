"""Simulated rigs on which naming the arms is hard. Shafts are projected with noise, not drawn."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import ArmJoints, Doubles
from toolseg_ros.instruments.arms.by_motion import MotionNamer
from toolseg_ros.instruments.arms.shaft_end import ShaftEnd
from toolseg_ros.robot import MM, PSM_CLASSIC, SHAFT_RADIUS, inverse, transform, unit_vector
from toolseg_ros.simulation.rig import Arm, Endoscope
from toolseg_ros.stream import PSMS, SECOND

RATE, SECONDS = 15, 8
_EVENT = 4  # seconds
_NOISE = (0.8 * MM, 0.15 * MM, 0.03)  # Lengthwise, sideways and in radians: about as on real video.


class Case(Enum):
    """What is hard about a rig. Unless it says otherwise, the camera is fixed."""

    TWO_ARMS = "Two arms"
    THREE_ARMS = "Three arms"
    ECM = "The ECM moves"
    DELAY = "The video is 250 ms late"
    OUT_OF_VIEW = "One arm works out of view"
    EXCHANGE = "An instrument is exchanged"
    STALE = "One arm's joints stop for 2 s"
    HAND_CAMERA = "The camera moves, and reports no joints"
    TOGETHER = "Two arms make the same moves"
    NO_JOINTS = "One of two arms has no joints"
    STRANGER = "A tool of no arm is in view, and an arm works out of view"
    SWAP = "The tracker swaps two ids"


class Sight(NamedTuple):
    """One frame."""

    ends: dict[int, ShaftEnd]
    truth: dict[int, str | None]
    """The arm of each id in view, or None if it has no joints."""
    joints: ArmJoints


class Rig:
    """Two or three arms. Whatever befalls one arm befalls the first."""

    def __init__(self, case: Case, seed: int) -> None:
        self._case = case
        self._rng = rng = np.random.default_rng([seed, 18])
        self._scope = scope = Endoscope(rng, (320, 256), varied=False)
        count = 3 if case in (Case.THREE_ARMS, Case.STRANGER) else 2
        self._names = [PSMS[n] for n in rng.permutation(3)][:count]
        bearings = np.array([0, np.pi, -np.pi / 2]) + rng.uniform(-0.6, 0.6, 3)
        depths = scope.working_depth * rng.uniform(0.8, 1.1, 3)
        self._arms = [Arm(rng, scope, bearings[n], depths[n], varied=True) for n in range(count)]
        self._delay = 0.25 if case is Case.DELAY else rng.uniform(0, 0.1)
        first, second = (_wrist(arm, arm.joints(0)) for arm in self._arms[:2])
        self._apart, self._errors = second - first, [0j] * count

    def sight(self, now: float) -> Sight:
        """Make the next frame."""
        case, first = self._case, self._names[0]
        joints = {name: self._joints(n, now) for n, name in enumerate(self._names)}
        shown = {n + 1: n for n in range(len(self._arms))}
        nameless = case in (Case.NO_JOINTS, Case.STRANGER)
        if case is Case.ECM:
            joints["ECM"] = self._scope.joints(now)
        if case in (Case.OUT_OF_VIEW, Case.STRANGER):
            del shown[2]
        if nameless or (case is Case.STALE and 1 < now < 3):
            del joints[first]
        if case is Case.EXCHANGE and _EVENT - 1 < now < _EVENT:
            joints[first][3:] = np.nan
            del shown[1]
        if case is Case.SWAP and now > _EVENT:
            shown = {1: 1, 2: 0}
        ends = {id_: end for id_, n in shown.items() if (end := self._end(n, now - self._delay))}
        truth = {
            id_: self._names[shown[id_]] if shown[id_] or not nameless else None for id_ in ends
        }
        return Sight(ends, truth, {name: each.astype(np.float32) for name, each in joints.items()})

    def _joints(self, number: int, seconds: float) -> Doubles:
        first, arm = self._arms[0], self._arms[number]
        values = arm.joints(seconds)
        if self._case is Case.TOGETHER and number == 1:
            target = _wrist(first, first.joints(seconds)) + self._apart
            values[:3] = PSM_CLASSIC.reach(transform(inverse(arm.base), target))
        return values

    def _end(self, number: int, seconds: float) -> ShaftEnd | None:
        arm, camera = self._arms[number], self._scope.camera
        wrist = _wrist(arm, self._joints(number, seconds))
        points = np.array([wrist, wrist + 10 * MM * unit_vector(arm.base[:3, 3] - wrist)])
        if self._case in (Case.ECM, Case.HAND_CAMERA):
            points = transform(self._scope.view(seconds), points)
        pixels = camera.project(points)
        if not ((pixels > 0) & (pixels < camera.size)).all():
            return None
        place, behind = pixels @ (1, 1j)
        way, scale = (place - behind) / abs(place - behind), camera.fx / points[0, 2]
        *shift, turn = self._rng.normal(size=3) * _NOISE
        self._errors[number] = error = 0.8 * self._errors[number] + 0.6 * complex(*shift)
        return ShaftEnd(
            place + error * scale * way, way * np.exp(1j * turn), 2 * SHAFT_RADIUS * scale
        )


def _wrist(arm: Arm, joints: Doubles) -> Doubles:
    return transform(arm.base, PSM_CLASSIC.shaft_end(joints[:3]))


def named(case: Case, seed: int) -> Iterator[tuple[Sight, dict[int, str]]]:
    """Yield each frame of a rig with the names that it gets."""
    rig, namer = Rig(case, seed), MotionNamer()
    for number in range(SECONDS * RATE):
        sight, stamp = rig.sight(number / RATE), SECOND + number * SECOND // RATE
        yield sight, namer.follow(sight.ends, sight.ends.copy, sight.joints, stamp)
