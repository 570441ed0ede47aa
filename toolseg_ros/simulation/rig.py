"""The robot of a scene: where its arms stand, and how they and the endoscope move.

The world frame is the camera's frame when the ECM is at home.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Size
from toolseg_ros.robot import ECM_CLASSIC, PSM_CLASSIC, Camera, Pose, transform
from toolseg_ros.simulation.instrument.mesh import SHAFT_RADIUS
from toolseg_ros.simulation.noise import log_uniform

ARMS = ("PSM1", "PSM2", "PSM3")

_EMPTY_SHARE = 0.08
_WIDEST_WANDER = 0.05  # metres: further would pass the joint limits

_WIDEST_JAW = 1.396

WAYPOINTS = 96
"""How many poses a track visits before it repeats: some minutes of motion."""


class Track:
    """Minimum-jerk moves from waypoint to waypoint, which never leave the waypoints' range."""

    def __init__(
        self, rng: Generator, waypoints: Doubles, move: float, pause: float, pausing: float = 0.55
    ) -> None:
        """Take about `move` seconds a move, and rest about `pause` after a share `pausing`."""
        count = len(waypoints)
        self._waypoints = waypoints
        self._moves = move * rng.uniform(0.55, 1.6, count)
        rests = pause * rng.uniform(0.3, 1.7, count) * (rng.random(count) < pausing)
        self._starts = np.concatenate([[0], np.cumsum(self._moves + rests)])
        self._phase = rng.uniform(0, self._starts[-1])

    def at(self, seconds: float) -> Doubles:
        """Return the values at any time."""
        clock = (seconds + self._phase) % self._starts[-1]
        leg = int(self._starts[:-1].searchsorted(clock, side="right")) - 1
        done = min((clock - self._starts[leg]) / self._moves[leg], 1.0)
        eased = done**3 * (10 - 15 * done + 6 * done**2)
        start, end = self._waypoints[leg - 1], self._waypoints[leg]
        return np.asarray(start + eased * (end - start))


class Endoscope:
    """A camera on an ECM, looking at a backdrop `depth` metres away."""

    def __init__(self, rng: Generator, size: Size, varied: bool) -> None:
        # The shaft's width as a share of the picture's height sets the scale of everything.
        shaft = 0.02 * 12.5 ** rng.beta(1.7, 1.2) if varied else rng.uniform(0.085, 0.12)
        focal = rng.uniform(0.8, 1.2) + varied * rng.uniform(0, 5 * shaft)
        self.camera = Camera.centred(size, focal * size[1])
        self.working_depth = 2 * SHAFT_RADIUS * focal / shaft
        self.depth = 1.15 * self.working_depth + 0.012

        home = np.array([*rng.uniform(-0.3, 0.3, 2), rng.uniform(0.06, 0.12), 0])
        self._base = np.linalg.inv(ECM_CLASSIC.frames(home)[-1])
        pan = 0.07 * self.depth / focal / (self.depth + home[2])
        sway = np.array([pan, pan, min(0.06 * self.depth, 0.02), 0.07])
        fixed = varied and rng.random() < 0.4
        waypoints = home + (not fixed) * sway * rng.uniform(-1, 1, (WAYPOINTS, 4))
        self.joints = Track(rng, waypoints, move=1.5, pause=1.5 if varied else 2.5, pausing=0.9).at

    def view(self, seconds: float) -> Pose:
        """Return the world's pose in the camera frame."""
        return np.linalg.inv(self._base @ ECM_CLASSIC.frames(self.joints(seconds))[-1])


class Arm:
    """A Classic PSM that works in a region of the picture, entering it from a bearing."""

    def __init__(
        self, rng: Generator, scope: Endoscope, bearing: float, depth: float, varied: bool
    ) -> None:
        """`bearing` is in radians, clockwise from the picture's right; `depth` is the wrist's."""
        camera = scope.camera
        size = np.array(camera.size)
        outward = np.array([math.cos(bearing), math.sin(bearing)])
        inset = rng.uniform(-0.12, 0.38) if varied else rng.uniform(0.17, 0.23)
        centre = size * (0.5 + inset * outward + varied * rng.uniform(-0.14, 0.14, 2))
        wander = np.minimum(0.2 * size, _WIDEST_WANDER * camera.fx / depth)
        pixels = centre + wander * _short_and_long_steps(rng, 2)
        depths = depth + min(0.1 * depth, 0.02) * _short_and_long_steps(rng, 1)[:, 0]

        tilt = rng.uniform(0.0, 0.95) if varied else rng.uniform(0.3, 0.6)
        back = np.array([*(outward * math.cos(tilt)), -math.sin(tilt)])
        self.base = _stand(rng, camera.unproject(centre, depth), back)
        world = np.asarray(np.linalg.inv(self.base), float)
        targets = transform(world, camera.unproject(pixels, depths))
        wrist = _short_and_long_steps(rng, 3) * (1.3, 0.9, 0.9) + (rng.uniform(-3, 3), 0, 0)
        waypoints = np.clip(np.hstack([PSM_CLASSIC.reach(targets), wrist]), *PSM_CLASSIC.limits)
        pace = log_uniform(rng, 0.6, 1.6) if varied else 0.85
        self._body = Track(rng, waypoints, move=pace, pause=0.7)
        grips = _WIDEST_JAW * rng.uniform(-0.4, 0.8, (WAYPOINTS, 1)).clip(0)
        self._jaw = Track(rng, grips, move=0.4, pause=1.0, pausing=0.9)

    def joints(self, seconds: float) -> Doubles:
        """Return the six joints and the jaw."""
        return np.concatenate([self._body.at(seconds), self._jaw.at(seconds)])


def place_arms(rng: Generator, scope: Endoscope, varied: bool) -> tuple[dict[str, Arm], list[str]]:
    """Return every arm, and the names of those that hold an instrument, the farthest first."""
    bearings = np.array([0, math.pi, -math.pi / 2]) + rng.uniform(-0.6, 0.6, 3)
    count = 2
    if varied:
        count = 0 if rng.random() < _EMPTY_SHARE else int(rng.choice([1, 2, 2, 2, 3]))
        bearings += rng.uniform(-0.6, 0.6, 3) + (rng.random() < 0.4) * rng.uniform(0, 2 * math.pi)
    spread = (0.78, 1.05) if varied else (0.9, 1.03)
    depths = dict(zip(ARMS, scope.working_depth * rng.uniform(*spread, 3), strict=True))
    fitted = [*(ARMS[i] for i in rng.permutation(2)), ARMS[2]][:count]
    arms = {
        name: Arm(rng, scope, bearing, depths[name], varied)
        for name, bearing in zip(ARMS[: max(count, 2)], bearings, strict=False)
    }
    return arms, sorted(fitted, key=lambda name: -depths[name])


def _stand(rng: Generator, wrist: Doubles, back: Doubles) -> Pose:
    """Return a base whose remote centre lies along `back` from the wrist, leaning a little."""
    across = np.cross(back, rng.normal(size=3))
    across /= np.linalg.norm(across)
    lean = cv2.Rodrigues(rng.uniform(-0.25, 0.25, 3))[0]
    base = np.eye(4)
    base[:3, :3] = np.stack([across, np.cross(back, across), back], axis=1) @ lean
    base[:3, 3] = wrist + rng.uniform(0.11, 0.16) * back
    return base


def _short_and_long_steps(rng: Generator, dimensions: int) -> Doubles:
    """Return waypoints within -1 to 1: a few fine adjustments at one place, then a reach."""
    places = rng.uniform(-0.7, 0.7, (WAYPOINTS // 2, dimensions))
    return places.repeat(2, axis=0) + rng.uniform(-0.3, 0.3, (WAYPOINTS, dimensions))
