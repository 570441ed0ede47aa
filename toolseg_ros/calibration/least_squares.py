"""The nearest good fit to a guess: damped Gauss-Newton steps that ignore what is far off.

Instruments are rods with round ends, and their distance from the masks is measured both ways.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.motion import Motion
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot import NEAR, Landmark

_SETTLED = 1e-3  # the share of the cost that a step must still save
_TIGHTEST, _LOOSEST = 0.25, 1.0
_TO_TOLERANCE = 5.5  # times the median error, at which Gaussian noise loses little by the weights
_STRIDE = 1.6  # Reweighted steps fall short, since every error's weight grows as it shrinks.

_STARTS = np.array([Landmark.WRIST, Landmark.WRIST, Landmark.GRIP, Landmark.GRIP])
_ENDS = np.array([Landmark.REAR, Landmark.GRIP, *Landmark.JAW_ENDS])


# Points on the rods' axes: which rod, and how far along it.
_UP_SHAFT = np.array([0, 5, 10, 16, 24, 33, 43, 55, 70, 90, 120]) / 1000 / Landmark.REAR_DISTANCE
_AXIS_RODS = np.array([0] * len(_UP_SHAFT) + [1, 2, 2, 3, 3])
_AXIS_SHARES = np.array([*_UP_SHAFT, 1, 0.5, 0.9, 0.5, 0.9])

_INDEPENDENT_EDGE = 1.5  # shaft radii of outline that count as one measurement
_AXIS_WEIGHT = 2.0


class Guess(NamedTuple):
    """Values of the unknowns, and their cost. Costs compare only at one tolerance."""

    cost: float
    unknowns: Unknowns


class Problem(NamedTuple):
    """Frames' masks and joints, and which unknowns may change."""

    evidence: Evidence
    motion: Motion
    free: NDArray[np.bool_]

    def of_frames(self, frames: NDArray[np.intp]) -> "Problem":
        """Keep some frames."""
        evidence = self.evidence.of_frames(frames, self.evidence.outline_points)
        return Problem(evidence, self.motion.of_frames(frames), self.free)

    def refine(self, unknowns: Unknowns, tolerances: Sequence[float], steps: int) -> Guess:
        """Take at most `steps` at each tolerance: the error, in shaft radii, that counts half."""
        for tolerance in tolerances:
            cost, slope, curvature = self.measure(unknowns, tolerance)
            damping = 1e-3
            for _ in range(steps):
                damped = curvature + damping * np.diag(np.diag(curvature))
                trial = unknowns.copy()
                trial[self.free] -= _STRIDE * np.linalg.solve(damped, slope)
                trial = un.bounded(trial)
                measured = self.measure(trial, tolerance)
                saved = cost - measured[0]
                if saved > 0:
                    unknowns, (cost, slope, curvature) = trial, measured
                damping *= 0.2 if saved > 0 else 30
                if abs(saved) < _SETTLED * cost:
                    break
        return Guess(cost, unknowns)

    def settle(self, unknowns: Unknowns) -> Unknowns:
        """Refine a fit that is nearly right, to the end."""
        return self.refine(unknowns, [self.tolerance(unknowns)], 12).unknowns

    def tolerance(self, unknowns: Unknowns) -> float:
        """Suit the tolerance to the errors that remain, so that mere noise is not ignored."""
        landmarks = self.motion.linearised(unknowns, np.zeros_like(self.free))[0]
        misfit = outline_misfit(self.evidence, landmarks, unknowns)
        errors = np.abs(misfit.errors[misfit.weights * (np.asarray(misfit.credits) > 0.5) > 0])
        near = errors[errors < _LOOSEST]
        return float(
            np.clip(_TO_TOLERANCE * np.median(near) if len(near) else 0, _TIGHTEST, _LOOSEST)
        )

    def frame_costs(self, unknowns: Unknowns, tolerance: float) -> Doubles:
        """Return each frame's part of the cost."""
        landmarks = self.motion.linearised(unknowns, np.zeros_like(self.free))[0]
        misfits = self._misfits(landmarks, unknowns)
        return np.asarray(np.hstack([misfit.costs(tolerance) for misfit in misfits]).sum(axis=1))

    def measure(self, unknowns: Unknowns, tolerance: float) -> tuple[float, Doubles, Doubles]:
        """Return the Geman-McClure cost, and half its slope and curvature in the free unknowns."""
        landmarks, rates = self.motion.linearised(unknowns, self.free)
        rates = rates[..., self.free].reshape(len(rates), -1, self.free.sum())
        is_swell = (np.arange(len(unknowns)) == un.SWELL)[self.free]
        stiffness = un.expected_spread(len(self.motion.arms))[self.free] ** -2.0
        slope, curvature = stiffness * unknowns[self.free], np.diag(stiffness)
        cost = float(slope @ unknowns[self.free])
        for misfit in self._misfits(landmarks, unknowns):
            errors = misfit.errors / tolerance
            trust = 1 / (1 + errors**2)
            cost += float(misfit.costs(tolerance).sum())
            pulls = misfit.blends[..., None] * misfit.slopes[..., None, :]
            rows = (pulls.reshape(*pulls.shape[:2], -1) @ rates).reshape(errors.size, -1)
            rows = (rows + misfit.swelling * is_swell) / tolerance
            weighted = rows.T * (misfit.weights * misfit.credits * trust**2).ravel()
            slope, curvature = slope + weighted @ errors.ravel(), curvature + weighted @ rows
        return cost, slope, curvature

    def _misfits(self, landmarks: Doubles, unknowns: Unknowns) -> list["Misfit"]:
        return [each(self.evidence, landmarks, unknowns) for each in (outline_misfit, axis_misfit)]


class Misfit(NamedTuple):
    """Errors (frames, n) in shaft radii, each at a point between two landmarks."""

    errors: Doubles
    weights: Doubles
    credits: Doubles | float
    """From 0 to 1: how much of its weight a point can win back by having no error."""
    slopes: Doubles
    """How each error changes with its point's place, (frames, n, 3)."""
    blends: Doubles
    """Each point as a sum of the landmarks, (frames, n, landmarks)."""
    swelling: float
    """How the errors change as masks are taken to be fatter."""

    def costs(self, tolerance: float) -> Doubles:
        """Return what each point costs."""
        return self.weights * (1 - self.credits / (1 + (self.errors / tolerance) ** 2))


def outline_misfit(evidence: Evidence, landmarks: Doubles, unknowns: Unknowns) -> Misfit:
    """Measure from each point of the masks' outlines to the edge of the nearest rod."""
    rays, normals, spacing = evidence.outline
    (starts, ends), radii = _rods(un.arm_count(unknowns)), un.radii(unknowns)
    start, run = landmarks[:, starts], landmarks[:, ends] - landmarks[:, starts]
    start_depth, run_depth = rays @ start.swapaxes(1, 2), rays @ run.swapaxes(1, 2)
    # Dot products of what is left of a rod's start and run, seen along each ray.
    ss = (start * start).sum(-1)[:, None] - start_depth**2
    sr = (start * run).sum(-1)[:, None] - start_depth * run_depth
    rr = (run * run).sum(-1)[:, None] - run_depth**2
    shares = np.clip(-sr / (rr + 1e-12), 0, 1)
    depths = start_depth + shares * run_depth
    gaps = np.sqrt(np.maximum(ss + shares * (2 * sr + shares * rr), 1e-14))
    angles = np.where(depths > NEAR, (gaps - radii) / np.maximum(depths, NEAR), np.pi)

    rod = angles.argmin(axis=-1)
    angle, share, depth, gap = (
        np.take_along_axis(values, rod[..., None], -1) for values in (angles, shares, depths, gaps)
    )
    blends = _blend(landmarks, starts[rod], ends[rod], share)
    outward = (blends @ landmarks - depth * rays) / gap
    scale = evidence.focal / evidence.unit
    slopes = (depth > NEAR) * scale * (outward - angle * rays) / np.maximum(depth, NEAR)
    weights = np.broadcast_to(spacing[:, None] / evidence.unit / _INDEPENDENT_EDGE, rod.shape)
    # An edge that faces another way than the rod's is not the rod's, however near it is.
    credits = np.maximum(-(outward * normals).sum(axis=-1), 0) ** 2
    errors = scale * angle[..., 0] - unknowns[un.SWELL]
    return Misfit(errors, weights, credits, slopes, blends, -1.0)


def axis_misfit(evidence: Evidence, landmarks: Doubles, unknowns: Unknowns) -> Misfit:
    """Measure by how much points on the rods' axes fail to lie well inside the masks."""
    arms, radii = un.arm_count(unknowns), un.radii(unknowns)
    starts, ends = _rods(arms)
    rod = (_AXIS_RODS + len(_ENDS) * np.arange(arms)[:, None]).ravel()
    blends = _blend(landmarks, starts[rod], ends[rod], np.tile(_AXIS_SHARES, arms)[:, None])
    points = blends @ landmarks
    distance, slope, seen = evidence.look_up(points)
    depth = np.maximum(points[..., 2:], NEAR)
    margin = 0.6 * evidence.focal * radii[rod] / depth[..., 0]
    errors = np.maximum(distance + margin, 0) / evidence.unit
    across = slope * (evidence.camera.fx, evidence.camera.fy) / depth
    along = -((across * points[..., :2]).sum(-1) + margin)[..., None] / depth
    slopes = (errors > 0)[..., None] * np.concatenate([across, along], axis=-1) / evidence.unit
    return Misfit(errors, np.where(seen, _AXIS_WEIGHT, 0.0), 1.0, slopes, blends[None], 0.0)


def _rods(arms: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the landmarks at which every arm's rods start and end."""
    firsts = (len(_ENDS) + 1) * np.arange(arms)[:, None]
    return (firsts + _STARTS).ravel(), (firsts + _ENDS).ravel()


def _blend(landmarks: Doubles, starts: np.ndarray, ends: np.ndarray, shares: Doubles) -> Doubles:
    each = np.eye(landmarks.shape[1])
    return np.asarray(each[starts] * (1 - shares) + each[ends] * shares)
