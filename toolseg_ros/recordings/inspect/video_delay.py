"""How much older pictures are than their stamps, from image motion against joint speed.

Over a second or so, a point on an instrument, or on tissue under a moving endoscope, moves as a
fixed linear mix of the joint speeds. Fitting that mix needs no calibration, and leaves the least
unexplained when the joints are shifted by the true delay.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Floats, Rgb
from toolseg_ros.stream import SECOND

_ENOUGH = 240
"""Stretches with motion, or two minutes' worth, after which further pictures are ignored."""
_FEWEST = 5
_SAMPLE_SPACING = 0.004  # Seconds. Joints at 1 kHz say no more than at 250 Hz.
_SAMPLES_KEPT = 4096
_CLEAR_LEAD = 0.08  # By how much the best delay must fit better than any that is far from it.
_NEAR, _FAR = 0.025, 0.1  # Seconds.

_DELAYS = np.linspace(-0.1, 0.45, 56)
"""The candidates, in seconds."""

_STEPS, _STRIDE = 45, 15  # In pictures: stretches of 1.5 s, one each half second, at 30 Hz.
_SHORTEST_STEP, _LONGEST_STEP = 0.025, 0.25  # Seconds.
_HEIGHT = 120  # Pixels. Points are followed to a small fraction of one.
_POINTS = 150

_FEWEST_STEPS = 25
_LEVER = 0.1  # Metres from the trocar to the tip: makes insertion comparable with the angles.
_LEAST_JOINT_TRAVEL = 0.01  # Radians.
_LEAST_POINT_TRAVEL = 1.0  # Pixels.
_JOINT_NOISE = 3e-4  # Radians a step. Keeps a resting joint's jitter from being scaled up.
_TRACKING_NOISE = 0.01  # Pixels a step.
_RIDGE = 0.01


class DelayEstimate(NamedTuple):
    """A delay in seconds, or None with the reason why it cannot be told."""

    seconds: float | None
    reason: str = ""

    def __str__(self) -> str:
        if self.seconds is None:
            return f"cannot tell: {self.reason}"
        return f"{round(self.seconds * 1000)} ms"


class Stretch(NamedTuple):
    """Some seconds of video."""

    times: Doubles
    """The stamps of its pictures, in seconds."""
    paths: Floats
    """(pictures, coordinates): the x and y of each point, in pixels."""


class PointTracker:
    """Follows distinct points of the picture, over short overlapping stretches of video."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=_STEPS + 1)
        self._pictures: deque[NDArray[np.uint8]] = deque(maxlen=_STEPS + 1)
        self._steps = -1  # Since the last gap.

    def add(self, seconds: float, rgb: Rgb) -> Stretch | None:
        """Take a picture, and return the stretch that it completes, if any."""
        step = seconds - self._times[-1] if self._times else _LONGEST_STEP
        if 0 <= step < _SHORTEST_STEP:
            return None
        grey = _small_grey(rgb)
        resized = bool(self._pictures) and grey.shape != self._pictures[-1].shape
        if resized or not 0 < step <= _LONGEST_STEP:
            self._steps = -1
        self._times.append(seconds)
        self._pictures.append(grey)
        self._steps += 1
        return self._stretch() if self._steps >= _STEPS and self._steps % _STRIDE == 0 else None

    def unfinished(self) -> Stretch | None:
        """Return a stretch that ends at the latest picture, if that adds much to the last one."""
        is_new = self._steps > _STEPS and self._steps % _STRIDE > _STRIDE // 2
        return self._stretch() if is_new else None

    def _stretch(self) -> Stretch | None:
        paths = _follow_points(list(self._pictures))
        return None if paths is None else Stretch(np.array(self._times), paths)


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
        delay = _best_delay(curve)
        lead = curve[np.abs(_DELAYS - delay) > _FAR].min() - curve.min()
        if not _DELAYS[1] < delay < _DELAYS[-2] or lead < _CLEAR_LEAD:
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
        curve = _misfit(stretch, {name: np.array(kept) for name, kept in self._joints.items()})
        return [] if curve is None else [curve]


def _small_grey(rgb: Rgb) -> NDArray[np.uint8]:
    width = min(max(round(_HEIGHT * rgb.shape[1] / rgb.shape[0]), 16), 4 * _HEIGHT)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (width, _HEIGHT), interpolation=cv2.INTER_AREA))


def _follow_points(pictures: list[NDArray[np.uint8]]) -> Floats | None:
    """Follow the middle picture's corners both ways, and keep those that are never lost."""
    middle = len(pictures) // 2
    corners = cv2.goodFeaturesToTrack(pictures[middle], _POINTS, 0.01, 4)
    if corners is None:
        return None
    kept = np.ones(len(corners), bool)
    halves = []
    for run in (pictures[middle::-1], pictures[middle:]):
        path = [corners]
        for before, after in pairwise(run):
            points, found, _ = cv2.calcOpticalFlowPyrLK(
                before, after, path[-1], np.empty(0), winSize=(9, 9), maxLevel=2
            )
            path.append(points)
            kept &= found.ravel() > 0
        halves.append(path)
    paths = np.array([*halves[0][:0:-1], *halves[1]], np.float32)[:, kept]
    return paths.reshape(len(pictures), -1) if kept.any() else None


def _stretches_agree(misfits: Doubles, delay: float) -> bool:
    """Ask for nearly all of a few stretches to find this delay alone, or a good share of many."""
    agreeing = sum(abs(_best_delay(curve) - delay) < _NEAR for curve in misfits)
    return bool(agreeing >= 0.3 * len(misfits) + 1.25 * np.sqrt(len(misfits)))


def _misfit(stretch: Stretch, joints: Mapping[str, Doubles]) -> Doubles | None:
    """Return the log of the unexplained motion at each delay, or None if there is too little.

    `joints` holds rows of (seconds, position) for each channel.
    """
    # Only pictures that have joints at every candidate delay, so that none is favoured.
    first = min(samples[0, 0] for samples in joints.values())
    last = max(samples[-1, 0] for samples in joints.values())
    covered = (stretch.times - _DELAYS[-1] >= first) & (stretch.times - _DELAYS[0] <= last)
    if covered.sum() <= _FEWEST_STEPS:
        return None
    times, paths = stretch.times[covered], stretch.paths[covered]
    positions = np.stack(
        [
            np.interp(times - _DELAYS[:, None], *samples.T) / (_LEVER if "insertion" in name else 1)
            for name, samples in joints.items()
        ],
        axis=-1,
    )
    if np.ptp(positions, axis=1).max() < _LEAST_JOINT_TRAVEL:
        return None
    if np.ptp(paths, axis=0).max() < _LEAST_POINT_TRAVEL:
        return None

    speeds = np.diff(positions, axis=1)  # (delays, steps, channels)
    speeds /= np.sqrt(np.mean(speeds**2, axis=(0, 1))) + _JOINT_NOISE
    # A constant, for tissue that drifts on its own.
    speeds = np.concatenate([speeds, np.ones_like(speeds[..., :1])], axis=-1)
    return _log_unexplained(speeds, np.diff(paths, axis=0))


def _log_unexplained(speeds: Doubles, motion: Floats) -> Doubles:
    """Ridge regression at each delay. The log keeps badly tracked points from having most say."""
    steps, channels = speeds.shape[1:]
    gram = speeds.swapaxes(1, 2) @ speeds + _RIDGE * steps * np.eye(channels)
    remainder = np.eye(steps) - speeds @ np.linalg.solve(gram, speeds.swapaxes(1, 2))
    unexplained = remainder.astype(np.float32) @ motion
    logs = np.log(np.mean(unexplained**2, axis=1) + _TRACKING_NOISE**2)
    # Points count by how much they move, or the tissue's many would drown the instruments' few.
    return np.asarray(np.average(logs, axis=1, weights=motion.std(axis=0) + _TRACKING_NOISE))


def _best_delay(curve: Doubles) -> float:
    """Return the delay of least misfit, refined by a parabola through its neighbours."""
    best = int(curve.argmin())
    if best in (0, len(curve) - 1):
        return float(_DELAYS[best])
    before, least, after = curve[best - 1 : best + 2]
    shift = 0.5 * (before - after) / (before - 2 * least + after)
    return float(_DELAYS[best] + shift * (_DELAYS[1] - _DELAYS[0]))
