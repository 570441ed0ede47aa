"""Laying an arm's projection on the mask: a search finds it, and a Kalman filter keeps it there.

The error has a lasting part, from the registration, and a passing one, from delay and slack cables.
Small moves are six numbers: a shift in metres, and a turn about the camera in radians.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles, Floats
from toolseg_ros.instruments.arms.edges import ON_HEAD, Edges, Probes, find_edges
from toolseg_ros.robot import (
    MM,
    Axis,
    Figure,
    Link,
    Pose,
    cross,
    sample,
)

# Spreads of a shift of the wrist and of a turn about it.
_AT_FIRST = np.array([3 * MM, 3 * MM, 6 * MM, 0.05, 0.05, 0.05])
_DRIFT_A_LOOK = np.array([0.04 * MM, 0.04 * MM, 0.04 * MM, 3e-4, 3e-4, 3e-4])
_PER_SLACK = np.array([1, 1, 0.5, 8, 8, 8])  # An arm turns about a point 12 cm from its wrist.
_LEAST_SLACK = 0.15 * MM
_SLACK_RATE = 0.1
_SHARED_NOISE = 2.5  # Neighbouring probes repeat one another's mistakes.


_REACH = 14  # mm
_SQUARE = (np.indices((_REACH + 1,) * 2).reshape(2, -1).T * 2.0 - _REACH) * MM
_SHIFTS = _SQUARE[np.hypot(*_SQUARE.T) <= _REACH * MM]
# Scores are in probes. Of two places that fit alike, the one nearer the calibration wins.
_RELUCTANCE = 10 * (np.hypot(*_SHIFTS.T) / (_REACH * MM)) ** 2
_SLIDES = np.array([0, *range(4, 60, 2)]) * MM
_WORTH_SLIDING = 1.5
_WEIGHTS = np.where(ON_HEAD, 1, 0.7)
_SETTLING_STEPS = 3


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


class Fit(NamedTuple):
    """A correction, the figure that it gives, and how that lies on the mask."""

    correction: Correction
    figure: Figure
    edges: Edges


def search(projected: Figure, logits: Floats) -> Fit:
    """Lay an uncorrected figure on the mask as well as can be, however unlikely the result."""
    start = Correction.guessed(projected.wrist, _best_shift(projected, logits))
    fit = _settled(start, projected, logits)
    # A figure fits anywhere behind the true wrist, so look for a better place further on.
    slide = _best_slide(fit.figure, logits)
    if not slide.any():
        return fit
    further = _settled(fit.correction.shifted(slide), projected, logits)
    return max(fit, further, key=lambda each: np.count_nonzero(each.edges.matched))


def _settled(correction: Correction, projected: Figure, logits: Floats) -> Fit:
    for _ in range(_SETTLING_STEPS):
        figure = projected.moved(correction.pose)
        correction = correction.settled(find_edges(figure, logits), figure.wrist)
    figure = projected.moved(correction.pose)
    return Fit(correction, figure, find_edges(figure, logits))


def _best_shift(figure: Figure, logits: Floats) -> Doubles:
    """Return the best move (3,) across the line of sight."""
    points, ways = _test_points(figure), figure.axes[Link.WRIST, [Axis.SIDE, Axis.UP]]
    pixels = figure.camera.project(points)
    speeds = (figure.camera.project(points + MM * ways[:, None]) - pixels) / MM
    moved = pixels + (_SHIFTS @ speeds.reshape(2, -1)).reshape(len(_SHIFTS), -1, 2)
    return np.asarray(_SHIFTS[(_scores(logits, moved) - _RELUCTANCE).argmax()] @ ways)


def _best_slide(figure: Figure, logits: Floats) -> Doubles:
    """Return the best move (3,) towards the tip along the shaft, which may be none."""
    moves = _SLIDES[:, None] * figure.axes[Link.SHAFT, Axis.ALONG]
    scores = _scores(logits, figure.camera.project(_test_points(figure) + moves[:, None]))
    scores[0] += _WORTH_SLIDING
    return np.asarray(moves[scores.argmax()])


def _test_points(figure: Figure) -> Doubles:
    """Return a point on each probe that should be masked, and then one that should not."""
    centres, outward, radii = Probes.of(figure)
    reaches = np.array([0.5 * radii, radii + 1.5 * MM])
    return np.asarray(centres + reaches[..., None] * outward).reshape(-1, 3)


def _scores(logits: Floats, pixels: Doubles) -> Doubles:
    inside, outside = np.split((sample(logits, pixels) > 0).astype(np.float32), 2, axis=1)
    return np.asarray((inside - outside) @ _WEIGHTS)
