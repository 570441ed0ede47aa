"""The numbers that are fitted: one vector, with what is common to the rig and then each arm's."""

from typing import TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration.samples import LAGS
from toolseg_ros.robot import JAW_LENGTH, Pose

Unknowns: TypeAlias = Doubles
"""`COMMON` numbers and then `OWN` for each arm. Leading axes hold alternatives."""

COMMON, OWN = 8, 13

POSE = slice(0, 6)
"""A rotation vector and a shift: the camera's mount among the common numbers, else a base."""
DELAY, SWELL = 6, 7
"""Common: the video's delay in seconds, and by how much masks are too fat, in shaft radii."""
OFFSETS, JAWS = slice(6, 12), 12
"""An arm's: offsets of every joint but yaw, which the base takes up, and the jaws' extra length."""

_JAW_RANGE = np.array([0.008, 0.035]) - JAW_LENGTH
_FREE = 1e3
# How far each is expected to be from zero. Custom scopes are as much as 0.18 m longer than stock.
_COMMON_SPREAD = (*[_FREE] * 3, 0.005, 0.005, 0.1, 1.0, 0.05)
_OWN_SPREAD = (*[_FREE] * 6, 0.02, 0.002, 0.1, 0.1, 0.1, 0.15, JAW_LENGTH / 2)


def expected_spread(arms: int) -> Doubles:
    """Return the standard deviation of each unknown before any mask is seen."""
    return np.array(_COMMON_SPREAD + _OWN_SPREAD * arms)


def bounded(unknowns: Unknowns) -> Unknowns:
    """Hold the delay within the joints' history, and jaws to lengths that instruments have."""
    held = unknowns.copy()
    held[DELAY] = np.clip(held[DELAY], 0, LAGS[-1])
    held[COMMON + JAWS :: OWN] = held[COMMON + JAWS :: OWN].clip(*_JAW_RANGE)
    return held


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
