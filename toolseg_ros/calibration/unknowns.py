"""The numbers that are fitted: one vector, with what is common to the rig and then each arm's."""

from typing import TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration.samples import LAGS
from toolseg_ros.robot import JAW_RADIUS, NEEDLE_DRIVER, SHAFT_RADIUS, Pose, wrist_radius

Unknowns: TypeAlias = Doubles
"""`COMMON` numbers and then `OWN` for each arm. Leading axes hold alternatives."""

COMMON, OWN = 8, 14

POSE = slice(0, 6)
"""A rotation vector and a shift: the camera's mount among the common numbers, else a base."""
DELAY, SWELL = 6, 7
"""Common: the video's delay in seconds, and by how much masks are too fat, in shaft radii."""
OFFSETS = slice(6, 12)
"""An arm's: offsets of every joint but yaw, which the base takes up."""
JAWS, WRIST = 12, 13
"""An arm's: how much longer these are than a needle driver's. A wrist is chosen, not fitted."""

_JAW_RANGE = np.array([0.008, 0.035]) - NEEDLE_DRIVER.jaw_length
_FREE = 1e3
# How far each is expected to be from zero. Custom scopes are as much as 0.18 m longer than stock.
_COMMON_SPREAD = (*[_FREE] * 3, 0.005, 0.005, 0.1, 1.0, 0.05)
_OWN_SPREAD = (*[_FREE] * 6, 0.02, 0.002, 0.1, 0.1, 0.1, 0.15, 0.005, _FREE)


def expected_spread(arms: int) -> Doubles:
    """Return the standard deviation of each unknown before any mask is seen."""
    return np.array(_COMMON_SPREAD + _OWN_SPREAD * arms)


def bounded(unknowns: Unknowns) -> Unknowns:
    """Hold the delay within the joints' history, and jaws to lengths that instruments have."""
    held = unknowns.copy()
    held[DELAY] = np.clip(held[DELAY], 0, LAGS[-1])
    held[COMMON + JAWS :: OWN] = held[COMMON + JAWS :: OWN].clip(*_JAW_RANGE)
    return held


def lengths(own: Unknowns) -> tuple[Doubles, Doubles]:
    """Return the lengths of the wrist and of the jaws, from an arm's numbers (..., `OWN`)."""
    return NEEDLE_DRIVER.wrist_length + own[..., WRIST], NEEDLE_DRIVER.jaw_length + own[..., JAWS]


def radii(unknowns: Unknowns) -> Doubles:
    """Return the radii of the shaft, the wrist and each jaw, for one arm after another."""
    wrists = wrist_radius(lengths(unknowns[COMMON:].reshape(-1, OWN))[0])
    return np.array([(SHAFT_RADIUS, wrist, JAW_RADIUS, JAW_RADIUS) for wrist in wrists]).ravel()


def arm_count(unknowns: Unknowns) -> int:
    """Return how many arms have numbers in one vector."""
    return (len(unknowns) - COMMON) // OWN


def own(index: int) -> slice:
    """Return the place of an arm's numbers."""
    return slice(COMMON + index * OWN, COMMON + (index + 1) * OWN)


def columns(index: int) -> list[int]:
    """List the unknowns that move an arm: the common ones, and its own."""
    return [*range(COMMON), *range(own(index).start, own(index).stop)]


def as_pose(numbers: Doubles) -> Pose:
    """Turn rotation vectors and shifts (..., 6) into poses (..., 4, 4)."""
    flat = numbers.reshape(-1, 6)
    poses = np.tile(np.eye(4), (len(flat), 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(flat[:, :3].copy()).as_matrix()
    poses[:, :3, 3] = flat[:, 3:]
    return poses.reshape(*numbers.shape[:-1], 4, 4)


def as_numbers(pose: Pose) -> Doubles:
    """Turn one pose into a rotation vector and a shift."""
    return np.concatenate([Rotation.from_matrix(pose[:3, :3]).as_rotvec(), pose[:3, 3]])
