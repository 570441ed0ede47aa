"""Forward kinematics of the dVRK's arms, from their modified Denavit-Hartenberg tables."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from toolseg_ros.arrays import Doubles
from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream import PSM_JOINTS, JointLayout

Pose: TypeAlias = Doubles
"""A 4x4 rigid transform in metres, from a frame's own coordinates to its parent's."""

_QUARTER = math.pi / 2
_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)
# Far past the limits of every arm and tool, and far below a value that is mere corruption.
_MOST_RADIANS, _MOST_ROLL, _MOST_METRES, _ABSURD = 3.5, 10.0, 0.5, 1000.0


class Joint(NamedTuple):
    """One row of a modified DH table, in radians and metres."""

    alpha: float
    a: float
    d: float
    offset: float
    limits: tuple[float, float]
    prismatic: bool = False

    def pose(self, value: float) -> Pose:
        """Return this joint's frame in the one before it."""
        moved = value + self.offset
        theta, d = (0.0, self.d + moved) if self.prismatic else (moved, self.d)
        ct, st = math.cos(theta), math.sin(theta)
        ca, sa = math.cos(self.alpha), math.sin(self.alpha)
        return np.array(
            [
                [ct, -st, 0.0, self.a],
                [st * ca, ct * ca, -sa, -sa * d],
                [st * sa, ct * sa, ca, ca * d],
                [0.0, 0.0, 0.0, 1.0],
            ]
        )


@dataclass(frozen=True)
class Chain:
    """An arm whose base frame sits at its remote centre of motion."""

    joints: tuple[Joint, ...]

    @property
    def limits(self) -> Doubles:
        """Two rows: each joint's lowest value, and its highest."""
        return np.array([joint.limits for joint in self.joints]).T

    def frames(self, values: ArrayLike) -> list[Pose]:
        """Return every joint's frame in the base frame, given one value for each joint."""
        poses = [np.eye(4)]
        for joint, value in zip(self.joints, np.asarray(values).tolist(), strict=True):
            poses.append(poses[-1] @ joint.pose(value))
        return poses[1:]

    def many_frames(self, values: Doubles) -> list[Pose]:
        """Return what `frames` does for values (..., joints): slower for one, quicker for many."""
        poses = [np.eye(4)]
        for joint, value in zip(self.joints, np.moveaxis(values, -1, 0), strict=True):
            step = np.tile(np.eye(4), (*value.shape, 1, 1))
            if joint.prismatic:
                step[..., 2, 3] = value
            else:
                step[..., 0, 0] = step[..., 1, 1] = np.cos(value)
                step[..., 1, 0] = np.sin(value)
                step[..., 0, 1] = -step[..., 1, 0]
            poses.append(poses[-1] @ joint.pose(0) @ step)
        return poses[1:]

    def shaft_end(self, joints: Doubles) -> Doubles:
        """Return where a yaw, pitch and insertion (..., 3) put the shaft's end."""
        yaw, pitch, insertion = np.moveaxis(joints, -1, 0)
        way = np.cos(pitch) * np.sin(yaw), -np.sin(pitch), -np.cos(pitch) * np.cos(yaw)
        distance = insertion + self.joints[2].offset + self.joints[3].d
        return np.asarray(np.stack(way, axis=-1) * distance[..., None])

    def reach(self, points: Doubles) -> Doubles:
        """Return the yaw, pitch and insertion that put the shaft's end on points (..., 3)."""
        distance = np.linalg.norm(points, axis=-1)
        yaw = np.arctan2(points[..., 0], -points[..., 2])
        pitch = np.arcsin(-points[..., 1] / distance)
        insertion = distance - self.joints[2].offset - self.joints[3].d
        return np.stack([yaw, pitch, insertion], axis=-1)


def _remote_centre(
    yaw: float, pitch: tuple[float, float], travel: float, offset: float
) -> tuple[Joint, ...]:
    """Return the yaw, pitch and insertion joints that every arm begins with."""
    return (
        Joint(_QUARTER, 0, 0, _QUARTER, (-yaw, yaw)),
        Joint(-_QUARTER, 0, 0, -_QUARTER, pitch),
        Joint(_QUARTER, 0, 0, offset, (0, travel), prismatic=True),
    )


def _needle_driver(length: float) -> tuple[Joint, ...]:
    """Return the roll, wrist pitch and wrist yaw of a Large Needle Driver."""
    return (
        Joint(0, 0, length, 0, (-4.538, 4.538)),
        Joint(-_QUARTER, 0, 0, -_QUARTER, (-1.396, 1.396)),
        Joint(-_QUARTER, 0.0091, 0, -_QUARTER, (-1.396, 1.396)),
    )


PSM_CLASSIC = Chain(_remote_centre(1.588, (-0.925, 0.925), 0.24, -0.4318) + _needle_driver(0.4162))
PSM_SI = Chain(_remote_centre(2.964, (-1.265, 1.301), 0.29, -0.4826) + _needle_driver(0.4670))
ECM_CLASSIC = Chain(
    (
        *_remote_centre(1.571, (-0.768, 1.134), 0.255, -0.3822),
        Joint(0, 0, 0.3829, 0, (-1.552, 1.552)),
    )
)


def check_units(layout: JointLayout, joints: ArrayLike) -> None:
    """Refuse joint values (..., channels) that can only be in degrees or millimetres."""
    sizes = np.abs(joints)
    if (wrong := (sizes > _largest(layout)) & (sizes < _ABSURD)).any():
        channel = layout.channels[np.argwhere(wrong)[0, -1]]
        unit = "millimetres" if channel.endswith("insertion") else "degrees"
        raise ToolsegError(
            f"{channel} is too large for a dVRK, and seems to be in {unit}: "
            "give joint values in radians, and insertion in metres"
        )


@cache
def _largest(layout: JointLayout) -> Doubles:
    limits = dict.fromkeys(PSM_JOINTS, _MOST_RADIANS)
    limits |= {"insertion": _MOST_METRES, "roll": _MOST_ROLL}
    return np.array([limits.get(name.partition("/")[2], math.inf) for name in layout.channels])


def transform(pose: Pose, points: Doubles) -> Doubles:
    """Carry points (..., 3) from a pose's own frame into its parent's."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def inverse(pose: Pose) -> Pose:
    """Return the parent's pose in a pose's own frame."""
    return np.asarray(np.linalg.inv(pose), float)


def unit_vector(vectors: Doubles) -> Doubles:
    """Scale vectors (..., n) to a length of one. A zero vector stays zero."""
    squares = np.einsum("...i,...i", vectors, vectors)  # Quicker than np.linalg.norm.
    return np.asarray(vectors / np.sqrt(squares + 1e-18)[..., None])


def cross(first: Doubles, second: Doubles) -> Doubles:
    """Return the cross products of rows (n, 3), several times quicker than NumPy's."""
    return (first[:, :, None] * second[:, None]).reshape(-1, 9) @ _LEVI_CIVITA
