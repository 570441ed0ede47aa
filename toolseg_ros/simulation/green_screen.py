"""A scene's trajectory played again over a green screen, as a robot would repeat it."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Rgb, Size
from toolseg_ros.robot import PSM_CLASSIC, Pose, Skeleton
from toolseg_ros.simulation.noise import smooth_noise
from toolseg_ros.simulation.painting import blurred, tinted, to_bytes
from toolseg_ros.simulation.rig import WAYPOINTS, Track
from toolseg_ros.simulation.scene import Scene, Shot

_PLAY = np.array([*np.radians([0.05, 0.05]), 0.0001, *np.radians([0.5] * 4)])
"""How far each joint of a PSM may stray: once in what it reports, and again unseen."""

_CYCLE, _TICKS = 8.0, 801  # Seconds after which the pace repeats, and samples of it.


class GreenScreenScene(Scene):
    """The same robot, instruments and camera as `Scene` gives for this seed, on its own clock."""

    _shows_props = False

    def __init__(self, seed: int, size: Size = (640, 480), varied: bool = False) -> None:
        super().__init__(seed, size, varied)
        rng = np.random.default_rng([seed, 5])
        self.clock = _replay_clock(rng)
        """From this run's seconds to those at which the first run was at the same place."""
        first_run = self._scope.joints
        self._scope.joints = lambda seconds: first_run(self.clock(seconds))
        self._servo_error = {name: _stray(rng) for name in self._arms}
        self._cable_error = {name: _stray(rng) for name in self._arms}
        self._spill = rng.uniform(0.2, 0.35)
        self._backdrop.repaint(lambda size: _cloth(rng, size))

    def render(self, seconds: float) -> Shot:
        """Draw the scene, with the screen's light on the instruments: most of it at their edges."""
        shot = super().render(seconds)
        inside = shot.mask / np.float32(255)
        spill = self._spill * inside * (1.5 - blurred(inside, 0.012 * len(inside) + 0.3))
        kept = to_bytes(1 - spill)
        gain = cv2.merge([kept, np.full_like(kept, 255), kept])
        return replace(shot, rgb=np.asarray(cv2.multiply(shot.rgb, gain, scale=1 / 255)))

    def arm_joints(self, name: str, seconds: float) -> Doubles:
        return super().arm_joints(name, self.clock(seconds)) + self._servo_error[name].at(seconds)

    def _skeleton(self, name: str, view: Pose, seconds: float) -> Skeleton:
        joints = self.arm_joints(name, seconds) + self._cable_error[name].at(seconds)
        return Skeleton.posed(PSM_CLASSIC, view @ self._arms[name].base, joints)


def _replay_clock(rng: Generator) -> Callable[[float], float]:
    """Start early, run up to 25% fast or slow, and stand still for a while in each cycle."""
    times = np.linspace(0, _CYCLE, _TICKS)
    pace = 1 + 0.25 * np.sin(6 * math.pi * times / _CYCLE + rng.uniform(0, 2 * math.pi))
    pace *= np.clip((abs(times - rng.uniform(1, _CYCLE - 1)) - rng.uniform(0.2, 0.4)) / 0.15, 0, 1)
    done = pace.cumsum() - pace[0]
    done *= rng.uniform(1.03, 1.12) * _CYCLE / done[-1]
    start = -rng.uniform(0.1, 0.4)
    return lambda now: float(
        start + now // _CYCLE * done[-1] + np.interp(now % _CYCLE, times, done)
    )


def _stray(rng: Generator) -> Track:
    return Track(rng, _PLAY * rng.uniform(-1, 1, (WAYPOINTS, len(_PLAY))), move=0.7, pause=0.5)


def _cloth(rng: Generator, size: Size) -> Rgb:
    """Paint a sheet with folds, lit unevenly."""
    folds = smooth_noise(rng, size, size[1] / 14, stretch=6)
    light = smooth_noise(rng, size, size[1] / 2)
    colour = rng.uniform((25, 130, 35), (70, 190, 100))
    return tinted(np.exp(0.1 * folds + 0.2 * light), colour)
