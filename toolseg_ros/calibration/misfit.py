"""How far instruments, as rods with round ends, are from masks. It is measured both ways."""

from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.motion import GRIP, JAW_ENDS, REAR, REAR_DISTANCE, WRIST
from toolseg_ros.robot import JAW_RADIUS, NEAR, SHAFT_RADIUS, WRIST_RADIUS

_STARTS = np.array([WRIST, WRIST, GRIP, GRIP])
_ENDS = np.array([REAR, GRIP, *JAW_ENDS])
_RADII = np.array([SHAFT_RADIUS, WRIST_RADIUS, JAW_RADIUS, JAW_RADIUS])

# Points on the rods' axes: which rod, and how far along it.
_UP_SHAFT = np.array([0, 5, 10, 16, 24, 33, 43, 55, 70, 90, 120]) / 1000 / REAR_DISTANCE
_AXIS_RODS = np.array([0] * len(_UP_SHAFT) + [1, 2, 2, 3, 3])
_AXIS_SHARES = np.array([*_UP_SHAFT, 1, 0.5, 0.9, 0.5, 0.9])

_INDEPENDENT_EDGE = 1.5  # shaft radii of outline that count as one measurement
_AXIS_WEIGHT = 2.0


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


def outline_misfit(evidence: Evidence, landmarks: Doubles, swell: float) -> Misfit:
    """Measure from each point of the masks' outlines to the edge of the nearest rod."""
    rays, normals, spacing = evidence.outline
    starts, ends, radii = _rods(landmarks)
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
    return Misfit(scale * angle[..., 0] - swell, weights, credits, slopes, blends, -1.0)


def axis_misfit(evidence: Evidence, landmarks: Doubles) -> Misfit:
    """Measure by how much points on the rods' axes fail to lie well inside the masks."""
    starts, ends, radii = _rods(landmarks)
    arms = len(radii) // len(_RADII)
    rod = (_AXIS_RODS + len(_RADII) * np.arange(arms)[:, None]).ravel()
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


def _rods(landmarks: Doubles) -> tuple[np.ndarray, np.ndarray, Doubles]:
    """Return the landmarks at which every arm's rods start and end, and their radii."""
    firsts = np.arange(0, landmarks.shape[1], len(_RADII) + 1)[:, None]
    return (firsts + _STARTS).ravel(), (firsts + _ENDS).ravel(), np.tile(_RADII, len(firsts))


def _blend(landmarks: Doubles, starts: np.ndarray, ends: np.ndarray, shares: Doubles) -> Doubles:
    each = np.eye(landmarks.shape[1])
    return np.asarray(each[starts] * (1 - shares) + each[ends] * shares)
