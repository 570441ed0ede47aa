"""Joint motion in bursts and pauses, like a hand on a master controller."""

import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles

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
