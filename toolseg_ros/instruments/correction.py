"""A running estimate of how far one arm is from its projection: a Kalman filter on mask edges.

The error has a lasting part, from the registration, and a passing one, from delay and slack cables.
Small moves are six numbers: a shift in metres, and a turn about the camera in radians.
"""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles
from toolseg_ros.instruments.edges import Edges
from toolseg_ros.instruments.figure import MM, cross
from toolseg_ros.robot import Pose

# Spreads of a shift of the wrist and of a turn about it.
_AT_FIRST = np.array([3 * MM, 3 * MM, 6 * MM, 0.05, 0.05, 0.05])
_DRIFT_A_LOOK = np.array([0.04 * MM, 0.04 * MM, 0.04 * MM, 3e-4, 3e-4, 3e-4])
_PER_SLACK = np.array([1, 1, 0.5, 8, 8, 8])  # An arm turns about a point 12 cm from its wrist.
_LEAST_SLACK = 0.15 * MM
_SLACK_RATE = 0.1
_SHARED_NOISE = 2.5  # Neighbouring probes repeat one another's mistakes.


@dataclass(frozen=True)
class Correction:
    """A rigid move in the camera frame."""

    pose: Pose
    covariance: Doubles
    """Of its lasting part."""
    passing: Doubles = field(default_factory=lambda: np.zeros(6))
    slack: float = 0.5 * MM
    """How far the passing part has lately moved the wrist."""

    @classmethod
    def guessed(cls, wrist: Doubles, shift: Doubles) -> "Correction":
        """Start from a shift of the wrist that may be some millimetres off."""
        spreads = _about(wrist + shift) * _AT_FIRST
        return cls(np.eye(4), spreads @ spreads.T).shifted(shift)

    def shifted(self, shift: Doubles) -> "Correction":
        """Add a shift (3,)."""
        pose = self.pose.copy()
        pose[:3, 3] += shift
        return replace(self, pose=pose)

    def settled(self, edges: Edges, wrist: Doubles) -> "Correction":
        """Move towards the edges of a frame that will be looked at again, and grow no surer."""
        move, _ = _solve(edges, self.covariance, np.zeros(6))
        return replace(self, pose=_as_pose(move, wrist) @ self.pose)

    def updated(self, edges: Edges, wrist: Doubles) -> "Correction":
        """Move towards the edges of a new frame."""
        about = _about(wrist)
        drift, loose = about * _DRIFT_A_LOOK, about * (self.slack * _PER_SLACK)
        lasting = self.covariance + drift @ drift.T
        both = lasting + loose @ loose.T
        move, unsure = _solve(edges, both, self.passing)
        share = lasting @ np.linalg.inv(both)
        passing = move - share @ move
        at_wrist = passing[:2] - about[:2, 3:] @ passing[3:]
        squared = self.slack**2 + _SLACK_RATE * (at_wrist @ at_wrist - self.slack**2)
        return Correction(
            _as_pose(move - self.passing, wrist) @ self.pose,
            lasting - share @ (both - unsure) @ share.T,
            passing,
            max(float(squared) ** 0.5, _LEAST_SLACK),
        )


def _solve(edges: Edges, prior: Doubles, made: Doubles) -> tuple[Doubles, Doubles]:
    """Return the likeliest move, of which `made` is in the edges already, and its covariance."""
    slopes = np.hstack([edges.normals, cross(edges.points, edges.normals)])
    variance, offsets = edges.noise**2, edges.offsets + slopes @ made
    # Edges far from where they are expected belong to smoke, blood or another instrument.
    expected = variance + np.einsum("ij,ij->i", slopes @ prior, slopes)
    information, misfit = np.linalg.inv(prior), offsets
    for scale in (expected, variance):
        weights = edges.found / (_SHARED_NOISE * variance * (1 + misfit**2 / (2 * scale)))
        weighted = slopes.T * weights
        covariance = np.asarray(np.linalg.inv(information + weighted @ slopes), float)
        move = covariance @ (weighted @ offsets)
        misfit = offsets - slopes @ move
    return move, covariance


def _about(pivot: Doubles) -> Doubles:
    """Return the matrix that makes a move of a shift and a turn about `pivot`."""
    x, y, z = pivot.tolist()
    carry = np.eye(6)
    carry[:3, 3:] = ((0, -z, y), (z, 0, -x), (-y, x, 0))
    return carry


def _as_pose(move: Doubles, wrist: Doubles) -> Pose:
    """Make a rigid move that is exact at the wrist, however far the turn carries it."""
    pose = np.eye(4)
    pose[:3, :3] = turn = cv2.Rodrigues(move[3:])[0]
    pose[:3, 3] = move[:3] + wrist + cross(move[None, 3:], wrist[None])[0] - turn @ wrist
    return pose
