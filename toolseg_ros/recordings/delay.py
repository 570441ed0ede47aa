"""How much older pictures are than their stamps, from image motion against joint speed."""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Doubles, Rgb
from toolseg_ros.recordings.delay_fit import DELAYS, best_delay, misfit
from toolseg_ros.recordings.point_tracks import PointTracker, Stretch
from toolseg_ros.stream import SECOND

_ENOUGH = 240
"""Stretches with motion, or two minutes' worth, after which further pictures are ignored."""
_FEWEST = 5
_SAMPLE_SPACING = 0.004  # Seconds. Joints at 1 kHz say no more than at 250 Hz.
_SAMPLES_KEPT = 4096
_CLEAR_LEAD = 0.08  # By how much the best delay must fit better than any that is far from it.
_NEAR, _FAR = 0.025, 0.1  # Seconds.


class DelayEstimate(NamedTuple):
    """A delay in seconds, or None with the reason why it cannot be told."""

    seconds: float | None
    reason: str = ""

    def __str__(self) -> str:
        if self.seconds is None:
            return f"cannot tell: {self.reason}"
        return f"{round(self.seconds * 1000)} ms"


class DelayEstimator:
    """Takes one camera's pictures and the joints as they arrive, in flat memory."""

    def __init__(self) -> None:
        self._origin_ns: int | None = None
        self._tracker = PointTracker()
        self._joints: dict[str, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=_SAMPLES_KEPT)
        )
        self._waiting: Stretch | None = None
        self._misfits: list[Doubles] = []
        self._saw_picture = False

    def add_joints(self, stamp_ns: int, positions: Mapping[str, float]) -> None:
        """Take positions by channel, in radians or metres."""
        seconds = self._seconds(stamp_ns)
        for channel, position in positions.items():
            samples = self._joints[channel]
            if samples and seconds < samples[-1][0] - 1:  # A looping bag has started again.
                samples.clear()
            if not samples or seconds >= samples[-1][0] + _SAMPLE_SPACING:
                samples.append((seconds, position))

    def add_picture(self, stamp_ns: int, rgb: Rgb) -> None:
        """Take the next picture."""
        self._saw_picture = True
        if not stamp_ns or not self._joints or len(self._misfits) >= _ENOUGH:
            return
        if stretch := self._tracker.add(self._seconds(stamp_ns), rgb):
            # Each stretch waits for the next, by when the joints just after it have arrived.
            self._misfits += self._fit(self._waiting)
            self._waiting = stretch

    def estimate(self) -> DelayEstimate:
        """Judge what has been seen so far."""
        if not self._saw_picture or not self._joints:
            return DelayEstimate(None, "it takes both pictures and joint states with stamps")
        latest = self._fit(self._waiting) + self._fit(self._tracker.unfinished())
        misfits = np.array(self._misfits + latest)
        if len(misfits) < _FEWEST:
            return DelayEstimate(None, "too little motion; it takes five seconds of moving arms")
        curve = misfits.mean(axis=0)
        delay = best_delay(curve)
        lead = curve[np.abs(DELAYS - delay) > _FAR].min() - curve.min()
        if not DELAYS[1] < delay < DELAYS[-2] or lead < _CLEAR_LEAD:
            return DelayEstimate(None, "no one delay up to 400 ms makes picture and joints agree")
        if not _stretches_agree(misfits, delay):
            return DelayEstimate(None, "too little clear motion; record for longer")
        if delay < -_NEAR:
            lead_ms = round(-delay * 1000)
            return DelayEstimate(
                None, f"pictures lead the joints by {lead_ms} ms; check the clocks"
            )
        return DelayEstimate(max(delay, 0.0))

    def _seconds(self, stamp_ns: int) -> float:
        self._origin_ns = self._origin_ns or stamp_ns
        return (stamp_ns - self._origin_ns) / SECOND

    def _fit(self, stretch: Stretch | None) -> list[Doubles]:
        if stretch is None:
            return []
        curve = misfit(stretch, {name: np.array(kept) for name, kept in self._joints.items()})
        return [] if curve is None else [curve]


def _stretches_agree(misfits: Doubles, delay: float) -> bool:
    """Ask for nearly all of a few stretches to find this delay alone, or a good share of many."""
    agreeing = sum(abs(best_delay(curve) - delay) < _NEAR for curve in misfits)
    return bool(agreeing >= 0.3 * len(misfits) + 1.25 * np.sqrt(len(misfits)))
