"""How well a calibration matches masks that it was not fitted to, and how sure it is."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles, Mask
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.motion import Motion, unexplained
from toolseg_ros.calibration.samples import LAGS, Samples, delayed
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot import PSM_CLASSIC, SHAFT_RADIUS, Calibration, Landmark, unit_vector

ALL = "all"

_IN_VIEW = 4  # squares of a shaft's radius that a silhouette must cover for its frame to count

BEYOND = 0.025
"""Metres from the middle of an arm's work at which its error is foretold."""

_ECM_BEYOND = np.array([0.05, 0.05, 0.01, 0.1])
_ONE_PLACE = 0.003
_LEAST_NOISE = 0.0005
_UP_SHAFT = 0.03 / Landmark.REAR_DISTANCE
_DEPTH_WEIGHT = 0.2  # A width tells distance far less well than a place tells direction.


class Agreement(NamedTuple):
    """One arm's scores, or those of all together, in percent."""

    frames: int = 0
    iou: float = 0.0
    """The median."""
    low_iou: float = 0.0
    """The lower quartile."""
    share: float = 0.0
    """How much of the masks' area the silhouettes cover."""

    @property
    def offset(self) -> float:
        """The metres by which a shaft must be off sideways to score the median."""
        return 2 * SHAFT_RADIUS * (100 - self.iou) / (100 + self.iou)


def agreements(
    calibration: Calibration, samples: Samples, delay: float, radius: float
) -> dict[str, Agreement]:
    """Score each arm and `ALL` on the held-out frames. `radius` is a shaft's, in their pixels.

    `ALL` is the plain IoU. An arm is scored against what lies within a shaft's width of it and
    under no other arm, since one mask holds every instrument.
    """
    raster = calibration.raster(samples.lens.camera.size, samples.size)
    channels = [samples.layout.channels.index(name) for name in calibration.layout.channels]
    reach = np.ones((4 * round(radius) + 1,) * 2, np.uint8)
    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    masked = 0
    for sample in samples.held_out:
        if not (skeletons := calibration.skeletons(delayed(sample.history, delay)[channels])):
            continue
        mask = sample.mask & samples.lit
        drawn = {arm: raster.silhouette(posed) & samples.lit for arm, posed in skeletons.items()}
        union = np.bitwise_or.reduce(list(drawn.values()))
        masked += cv2.countNonZero(mask)
        if (overlap := _overlap(union, mask))[1]:
            counts[ALL].append(overlap)
        for arm, own in drawn.items():
            if cv2.countNonZero(own) >= _IN_VIEW * radius**2:
                near = np.asarray(cv2.dilate(own, reach), np.uint8) & (own | ~union)
                counts[arm].append(_overlap(own, mask & near))
    return {name: _summary(counts[name], masked) for name in (*calibration.arms, ALL)}


def _overlap(first: Mask, second: Mask) -> tuple[int, int]:
    return cv2.countNonZero(first & second), cv2.countNonZero(first | second)


def _summary(counts: list[tuple[int, int]], masked: int) -> Agreement:
    if not counts:
        return Agreement()
    both, either = np.array(counts).T
    low, median = np.percentile(100 * both / either, [25, 50]).tolist()
    return Agreement(len(counts), median, low, float(100 * both.sum() / max(masked, 1)))


class Uncertainty(NamedTuple):
    """Root mean square errors of the wrist across the view, a little beyond where it worked."""

    total: float
    of_base: float
    """What would remain if the camera's mount were known."""
    depth: float
    """The wrist's usual distance from the camera."""
    sweep: float
    """How far the wrist was seen to move across the shaft's direction."""


def uncertainties(
    evidence: Evidence, motion: Motion, unknowns: Unknowns, noises: dict[str, float]
) -> dict[str, Uncertainty]:
    """Judge each arm, given the metres by which one sighting of it is off.

    A robot repeats its errors, so frames in one place count as one sighting, however many they are.
    """
    free = motion.free(details=False)
    free[un.DELAY] = False
    information = np.diag(un.expected_spread(len(motion.arms))[free] ** -2.0)
    landmarks, rates = _by_arm(motion, unknowns, free)
    seen = {}
    for index, (arm, marks, rate) in enumerate(zip(motion.arms, landmarks, rates, strict=True)):
        clear = unexplained(evidence, *motion.without(index, unknowns))
        distance, _, in_view = clear.look_up(marks[:, Landmark.WRIST, None])
        good = (in_view & (distance < 0))[:, 0]
        own = motion.about_pivot(arm, unknowns[None, un.columns(index)])[0, good]
        places = np.hstack([marks[good, Landmark.WRIST], own[:, Landmark.WRIST]]) / np.sqrt(2)
        repeats = (np.linalg.norm(places[:, None] - places, axis=-1) < _ONE_PLACE).sum(axis=1)
        rows = _sighted(marks[good], rate[good]) / max(noises[arm], _LEAST_NOISE)
        information += np.einsum("f,fri,frj->ij", 1 / repeats, rows, rows)
        depth = float(np.median(marks[good, Landmark.WRIST, 2])) if good.any() else 1.0
        seen[arm] = depth, _sweep(own)

    bases = np.arange(len(unknowns))[free] >= un.COMMON
    found = {}
    probes = _by_arm(_further(motion), unknowns, free)
    for arm, marks, rate in zip(motion.arms, *probes, strict=True):
        rows = _sighted(marks, rate)[:, :2].reshape(-1, len(information))
        total = _spread(rows, information)
        of_base = _spread(rows[:, bases], information[np.ix_(bases, bases)])
        found[arm] = Uncertainty(total, of_base, *seen[arm])
    return found


def _by_arm(motion: Motion, unknowns: Unknowns, free: np.ndarray) -> tuple[list[Doubles], ...]:
    landmarks, rates = motion.linearised(unknowns, free)
    return tuple(np.split(part, len(motion.arms), axis=1) for part in (landmarks, rates[..., free]))


def _sighted(marks: Doubles, rates: Doubles) -> Doubles:
    """Return the rates (frames, 4, unknowns) of what a mask shows: first the wrist's direction."""
    wrist = marks[:, Landmark.WRIST]
    sight, across = unit_vector(wrist), unit_vector(np.cross(wrist, marks[:, Landmark.REAR]))
    ways = np.stack([across, np.cross(across, sight), _DEPTH_WEIGHT * sight], axis=1)
    shaft = (1 - _UP_SHAFT) * rates[:, Landmark.WRIST] + _UP_SHAFT * rates[:, Landmark.REAR]
    return np.concatenate([ways @ rates[:, Landmark.WRIST], across[:, None] @ shaft], axis=1)


def _further(motion: Motion) -> Motion:
    """Return a motion that goes `BEYOND` each pivot every way, while the ECM moves a little."""
    ways = np.tile(np.vstack([np.eye(3), -np.eye(3)]), (4, 1))
    joints = {
        arm: np.pad(PSM_CLASSIC.reach(motion.pivots[arm] + BEYOND * ways), ((0, 0), (0, 4)))
        for arm in motion.arms
    }
    if motion.home is not None:
        steps = np.repeat(np.vstack([np.diag(_ECM_BEYOND), -np.diag(_ECM_BEYOND)]), 3, axis=0)
        joints["ECM"] = np.median(motion.histories["ECM"][0], axis=0) + steps
    return replace(motion, histories={a: np.tile(j, (len(LAGS), 1, 1)) for a, j in joints.items()})


def _spread(rows: Doubles, information: Doubles) -> float:
    """Return the root mean square length of errors whose two components are pairs of `rows`."""
    variances = np.einsum("ri,ir->r", rows, np.linalg.solve(information, rows.T))
    return float(np.sqrt(2 * variances.mean()))


def _sweep(marks: Doubles) -> float:
    if not len(marks):
        return 0.0
    back = (marks[:, Landmark.REAR] - marks[:, Landmark.WRIST]).mean(axis=0)
    sideways = np.cross(marks[:, Landmark.WRIST], unit_vector(back))
    return float(np.linalg.norm(sideways[:, None] - sideways, axis=-1).max())
