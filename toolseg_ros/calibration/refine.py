"""The nearest good fit to a guess: damped Gauss-Newton steps that ignore what is far off."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.misfit import axis_misfit, outline_misfit
from toolseg_ros.calibration.motion import Motion
from toolseg_ros.calibration.unknowns import Unknowns

_SETTLED = 1e-3  # the share of the cost that a step must still save
_TIGHTEST, _LOOSEST = 0.25, 1.0
_TO_TOLERANCE = 5.5  # times the median error, at which Gaussian noise loses little by the weights
_STRIDE = 1.6  # Reweighted steps fall short, since every error's weight grows as it shrinks.


class Guess(NamedTuple):
    """Values of the unknowns, and their cost. Costs compare only at one tolerance."""

    cost: float
    unknowns: Unknowns


class Problem(NamedTuple):
    """Frames' masks and joints, and which unknowns may change."""

    evidence: Evidence
    motion: Motion
    free: NDArray[np.bool_]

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

    def tolerance(self, unknowns: Unknowns) -> float:
        """Suit the tolerance to the errors that remain, so that mere noise is not ignored."""
        landmarks = self.motion.linearised(unknowns, np.zeros_like(self.free))[0]
        misfit = outline_misfit(self.evidence, landmarks, unknowns[un.SWELL])
        errors = np.abs(misfit.errors[misfit.weights * (np.asarray(misfit.credits) > 0.5) > 0])
        near = errors[errors < _LOOSEST]
        return float(
            np.clip(_TO_TOLERANCE * np.median(near) if len(near) else 0, _TIGHTEST, _LOOSEST)
        )

    def measure(self, unknowns: Unknowns, tolerance: float) -> tuple[float, Doubles, Doubles]:
        """Return the Geman-McClure cost, and half its slope and curvature in the free unknowns."""
        landmarks, rates = self.motion.linearised(unknowns, self.free)
        rates = rates[..., self.free].reshape(len(rates), -1, self.free.sum())
        is_swell = (np.arange(len(unknowns)) == un.SWELL)[self.free]
        stiffness = un.expected_spread(len(self.motion.arms))[self.free] ** -2.0
        slope, curvature = stiffness * unknowns[self.free], np.diag(stiffness)
        cost = float(slope @ unknowns[self.free])
        for misfit in (
            outline_misfit(self.evidence, landmarks, unknowns[un.SWELL]),
            axis_misfit(self.evidence, landmarks),
        ):
            errors = misfit.errors / tolerance
            trust = 1 / (1 + errors**2)
            cost += float(misfit.weights.ravel() @ (1 - (misfit.credits * trust).ravel()))
            pulls = misfit.blends[..., None] * misfit.slopes[..., None, :]
            rows = (pulls.reshape(*pulls.shape[:2], -1) @ rates).reshape(errors.size, -1)
            rows = (rows + misfit.swelling * is_swell) / tolerance
            weighted = rows.T * (misfit.weights * misfit.credits * trust**2).ravel()
            slope, curvature = slope + weighted @ errors.ravel(), curvature + weighted @ rows
        return cost, slope, curvature
