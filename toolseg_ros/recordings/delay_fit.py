"""How well the joints explain a stretch of video, at each delay that it might have.

Over a second or so, a point on an instrument, or on tissue under a moving endoscope, moves as a
fixed linear mix of the joint speeds. Fitting that mix needs no calibration, and leaves the least
unexplained when the joints are shifted by the true delay.
"""

from collections.abc import Mapping

import numpy as np

from toolseg_ros.arrays import Doubles, Floats
from toolseg_ros.recordings.point_tracks import Stretch

DELAYS = np.linspace(-0.1, 0.45, 56)
"""The candidates, in seconds."""

_FEWEST_STEPS = 25
_LEVER = 0.1  # Metres from the trocar to the tip: makes insertion comparable with the angles.
_LEAST_JOINT_TRAVEL = 0.01  # Radians.
_LEAST_POINT_TRAVEL = 1.0  # Pixels.
_JOINT_NOISE = 3e-4  # Radians a step. Keeps a resting joint's jitter from being scaled up.
_TRACKING_NOISE = 0.01  # Pixels a step.
_RIDGE = 0.01


def misfit(stretch: Stretch, joints: Mapping[str, Doubles]) -> Doubles | None:
    """Return the log of the unexplained motion at each of `DELAYS`, or None if there is too little.

    `joints` holds rows of (seconds, position) for each channel.
    """
    # Only pictures that have joints at every candidate delay, so that none is favoured.
    first = min(samples[0, 0] for samples in joints.values())
    last = max(samples[-1, 0] for samples in joints.values())
    covered = (stretch.times - DELAYS[-1] >= first) & (stretch.times - DELAYS[0] <= last)
    if covered.sum() <= _FEWEST_STEPS:
        return None
    times, paths = stretch.times[covered], stretch.paths[covered]
    positions = np.stack(
        [
            np.interp(times - DELAYS[:, None], *samples.T) / (_LEVER if "insertion" in name else 1)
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


def best_delay(curve: Doubles) -> float:
    """Return the delay of least misfit, refined by a parabola through its neighbours."""
    best = int(curve.argmin())
    if best in (0, len(curve) - 1):
        return float(DELAYS[best])
    before, least, after = curve[best - 1 : best + 2]
    shift = 0.5 * (before - after) / (before - 2 * least + after)
    return float(DELAYS[best] + shift * (DELAYS[1] - DELAYS[0]))
