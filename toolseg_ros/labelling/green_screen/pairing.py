"""Finding where one run of a trajectory was when its arms stood as they do in another."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from toolseg_ros.arrays import Doubles, Joints
from toolseg_ros.robot import ECM_CLASSIC, PSM_CLASSIC, Skeleton, transform
from toolseg_ros.stream import JointLayout

_IN_VIEW = np.array([(x, y, 0.08) for x in (-0.03, 0.03) for y in (-0.02, 0.02)])
"""Metres in the camera frame: about where instruments work."""

_ABSENT = 1e6  # Millimetres: an absent arm is near only to an absent arm.
_CANDIDATES = 8
_LONGEST_BLEND = 2.5  # Millimetres. Further from both frames, a jaw would fade out between them.


class Match(NamedTuple):
    """A place `share` of the way from the pose `first` to the pose `second`."""

    first: int
    second: int
    share: float
    residual_mm: float
    """How far the worst of the landmarks still is from where it should be."""


def landmarks(layout: JointLayout, joints: Joints) -> Doubles | None:
    """Place four points for each arm, in millimetres. None if no instrument's joints are known.

    A distance between them means the same for every joint, unlike one between joint values.
    `layout` has every joint of its arms.
    """
    points, instruments = [], 0
    for arm in layout.arms:
        values = joints[layout.indices(arm)]
        if np.isnan(values[:3]).any():
            points.append(np.full((4, 3), _ABSENT))
        elif arm == "ECM":
            points.append(1000 * transform(ECM_CLASSIC.frames(np.nan_to_num(values))[-1], _IN_VIEW))
        else:
            tool = Skeleton.posed(PSM_CLASSIC, np.eye(4), np.nan_to_num(values))
            points.append(1000 * np.vstack([tool.links[1:3, :3, 3], tool.jaw_tips]))
            instruments += 1
    return np.concatenate(points) if instruments else None


class Trajectory:
    """The poses of a run, with straight lines between those of neighbouring frames."""

    def __init__(self, poses: Doubles, follows: list[bool]) -> None:
        """`follows[i]` says that pose i comes straight after the one before."""
        self._poses, self._follows = poses, [*follows, False]
        self._tree = KDTree(poses.reshape(len(poses), -1))

    def match(self, pose: Doubles) -> Match:
        """Find the nearest place, whenever it was passed."""
        _, nearest = self._tree.query(pose.ravel(), min(_CANDIDATES, len(self._poses)))
        lines = {(i, i) for i in np.atleast_1d(nearest).tolist()}
        lines |= {(i - 1, i) for at, _ in lines for i in (at, at + 1) if self._follows[i]}
        matches = (self._along(first, second, pose) for first, second in sorted(lines))
        return min(matches, key=lambda match: match.residual_mm)

    def _along(self, first: int, second: int, pose: Doubles) -> Match:
        offset, line = pose - self._poses[first], self._poses[second] - self._poses[first]
        share = float(np.clip(np.vdot(offset, line) / (np.vdot(line, line) + 1e-12), 0, 1))
        if min(share, 1 - share) * _furthest(line) > _LONGEST_BLEND:
            share = float(round(share))
        return Match(first, second, share, _furthest(offset - share * line))


def _furthest(moves: Doubles) -> float:
    return float(np.linalg.norm(moves, axis=1).max())
