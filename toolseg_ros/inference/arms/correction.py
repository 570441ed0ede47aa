"""A running estimate of one arm's registration error: a Kalman filter on the mask's edges."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from toolseg_ros.inference.arms.edges import Edges
from toolseg_ros.inference.arms.figure import MM, cross
from toolseg_ros.robot.kinematics import Doubles, Pose

# Spreads of a move of the wrist (x, y and z in metres) and a turn about it (radians).
_AT_FIRST = np.array([3 * MM, 3 * MM, 6 * MM, 0.05, 0.05, 0.05])
_A_FRAME = np.array([0.1 * MM, 0.1 * MM, 0.1 * MM, 7e-4, 7e-4, 7e-4])
_SHARED_NOISE = 2.5  # Neighbouring probes and frames repeat one another's mistakes.
_RESTLESSNESS = 3.0


@dataclass(frozen=True)
class Correction:
    """A rigid move in the camera frame, and how sure it is."""

    pose: Pose
    covariance: Doubles
    """Of a further small move: a shift, and a turn about the camera."""
    trend: Doubles = field(default_factory=lambda: np.zeros(6))
    """The mean of recent updates. A delay or slack cables show here, and loosen the filter."""

    @classmethod
    def guessed(cls, wrist: Doubles, shift: Doubles) -> "Correction":
        """Start from a shift of the wrist that may be some millimetres off."""
        return cls(np.eye(4), _about(wrist + shift, _AT_FIRST)).shifted(shift)

    def shifted(self, shift: Doubles) -> "Correction":
        """Add a shift (3,)."""
        pose = self.pose.copy()
        pose[:3, 3] += shift
        return Correction(pose, self.covariance)

    def updated(self, edges: Edges, wrist: Doubles, settling: bool = False) -> "Correction":
        """Move towards the edges found. While `settling` on one frame, grow no surer for it."""
        drift = _about(wrist, _A_FRAME) + _RESTLESSNESS * np.outer(self.trend, self.trend)
        prior = self.covariance + drift
        slopes = np.hstack([edges.normals, cross(edges.points, edges.normals)])
        variance = edges.noise**2
        # Edges far from where they are expected belong to smoke, blood or another instrument.
        expected = variance + np.einsum("ij,ij->i", slopes @ prior, slopes)
        information, misfit = np.linalg.inv(prior), edges.offsets
        for scale in (expected, variance):
            weights = edges.found / (_SHARED_NOISE * variance * (1 + misfit**2 / (2 * scale)))
            weighted = slopes.T * weights
            covariance = np.linalg.inv(information + weighted @ slopes)
            move = covariance @ (weighted @ edges.offsets)
            misfit = edges.offsets - slopes @ move
        step = np.eye(4)
        step[:3, :3], step[:3, 3] = cv2.Rodrigues(move[3:])[0], move[:3]
        # The turn is about the camera, so its second-order effect would push the wrist away.
        step[:3, 3] += wrist + cross(move[None, 3:], wrist[None])[0] - step[:3, :3] @ wrist
        if settling:
            return Correction(step @ self.pose, self.covariance)
        return Correction(step @ self.pose, covariance, 0.7 * self.trend + 0.3 * move)


def _about(pivot: Doubles, spreads: Doubles) -> Doubles:
    """Return the covariance of independent shifts, and turns about `pivot`."""
    x, y, z = pivot.tolist()
    carry = np.eye(6)
    carry[:3, 3:] = ((0, -z, y), (z, 0, -x), (-y, x, 0))
    carry *= spreads
    return carry @ carry.T
