"""How well an arm's motion explains an instrument's, with the camera's place unknown.

The picture shows which way a shaft points, and its width gives the scale. That leaves two angles
between the arm and the camera: a spin about the shaft, and its tilt. All are tried, at every video
delay. Whatever could come from the ECM's motion is first taken out of both motions.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Doubles
from toolseg_ros.instruments.arms.shaft_end import ShaftEnd
from toolseg_ros.instruments.planes import unit
from toolseg_ros.robot import MM, PSM_CLASSIC, SHAFT_RADIUS, unit_vector

DELAYS = np.linspace(0, 0.32, 9)

_NOISE = np.array([0.15, 0.6]) * MM  # Sideways and lengthwise: a closer fit than this is luck.
# What a true match may leave: noise, and a share of the motion for perspective and slack cables.
_SLACK, _SLACK_SHARE = np.array([0.2, 1.0]) * MM, np.array([0.07, 0.25])
_AMPLE = 4 * MM  # Sideways motion that decides alone, as it must if the shaft's end is covered.
_SCALES = 0.7, 1.35  # Masks are too thin or too fat, and a shaft is wider near the camera.
_ECM_LEVERS = np.array([0.15, 0.15, 0.3, 0.03])  # Metres in the picture for a unit of each joint.
_ECM_STILL = 0.1 * MM

_SPINS = np.radians(np.arange(0, 360, 5))[:, None]
_TILTS = np.radians(np.arange(-45, 76, 12))
# What the picture shows, sideways and lengthwise, of a move (across, across, along) of the shaft.
_SIDEWAYS = np.stack([np.cos(_SPINS), np.sin(_SPINS), 0 * _SPINS], axis=-1)
_LENGTHWISE = np.cross((0, 0, 1), _SIDEWAYS) * np.sin(_TILTS)[:, None]
_LENGTHWISE[..., 2] = np.cos(_TILTS)
_VIEWS = [
    (v, np.einsum("sti,stj->stij", v, v).reshape(*v.shape[:2], 9)) for v in (_SIDEWAYS, _LENGTHWISE)
]


class JointHistory:
    """The last seconds of the joints that move a PSM's shaft, or the camera."""

    def __init__(self) -> None:
        self.rows: deque[list[float]] = deque()
        """Each is a time, and then the joints."""

    def at(self, times: Doubles) -> Doubles:
        """Return the joints (delays, times, joints) that pictures at these times may show."""
        own, *joints = np.array(self.rows).T
        return np.stack([np.interp(times - DELAYS[:, None], own, each) for each in joints], axis=-1)


class Match(NamedTuple):
    """How one arm's motion compares with one instrument's."""

    score: float
    """The logarithm of how many times it shrinks the motion, summed over the two directions."""
    miss: float
    """What it leaves unexplained, as a share of what the instrument's own arm may leave."""


def match(
    times: Doubles, ends: Sequence[ShaftEnd], histories: Mapping[str, JointHistory]
) -> dict[str, Match]:
    """Score each PSM of `histories` against an instrument's shaft at these times."""
    places, ways, widths = np.array(ends).T
    local = places / unit(complex(ways.sum())) * (2 * SHAFT_RADIUS / np.median(widths.real))
    camera = _camera_moves(histories["ECM"].at(times)) if "ECM" in histories else None

    def own_motion(moves: Doubles) -> Doubles:
        own: Doubles = moves - moves.mean(axis=-2, keepdims=True)
        if camera is not None:
            own -= camera @ (camera.swapaxes(1, 2) @ own)
        return own

    seen = own_motion(np.tile(np.stack([local.imag, local.real], axis=-1), (len(DELAYS), 1, 1)))
    spread = (seen**2).mean(axis=1).min(axis=0)
    allowed = _SLACK + _SLACK_SHARE * np.sqrt([spread[0], spread.sum()])
    if spread[0] > _AMPLE**2:
        allowed[1] = np.inf
    matches = {}
    for arm in sorted(histories.keys() - {"ECM"}):
        moves = own_motion(_in_shaft_frame(PSM_CLASSIC.shaft_end(histories[arm].at(times))))
        left = _least_left(seen, moves).clip(0)
        score = np.log((spread + _NOISE**2) / (left + _NOISE**2)).sum() / 2
        matches[arm] = Match(float(score), float((np.sqrt(left) / allowed).max()))
    return matches


def _camera_moves(joints: Doubles) -> Doubles:
    """Return orthonormal courses (delays, times, 4), of which the picture's shift is some sum."""
    moves = (joints - joints.mean(axis=1, keepdims=True)) * _ECM_LEVERS
    courses, sizes, _ = np.linalg.svd(moves, full_matrices=False)
    return np.asarray(courses * (sizes > _ECM_STILL * moves.shape[1] ** 0.5)[:, None])


def _in_shaft_frame(points: Doubles) -> Doubles:
    """Turn points (..., 3) about the remote centre so that the shaft's usual direction is z."""
    x, _, z = along = unit_vector(points[0].mean(axis=0))
    across = unit_vector(np.array([z, 0, -x]))
    return np.asarray(points @ np.array([across, np.cross(along, across), along]).T)


def _least_left(seen: Doubles, moves: Doubles) -> Doubles:
    """Return the variance, sideways and lengthwise, that the best view and delay leave."""
    count = seen.shape[1]
    with_seen = moves.swapaxes(1, 2) @ seen / count
    with_itself = (moves.swapaxes(1, 2) @ moves / count).reshape(-1, 9)
    left = []
    for axis, (view, squared) in enumerate(_VIEWS):
        shared, shown = view @ with_seen[..., axis].T, squared @ with_itself.T
        scale = np.clip(shared / (shown + 1e-18), *_SCALES)
        left.append((seen[..., axis] ** 2).mean(axis=1) - scale * (2 * shared - scale * shown))
    sideways, lengthwise = left
    costs = (sideways + _NOISE[0] ** 2) * (lengthwise + _NOISE[1] ** 2)
    spin, tilt, delay = np.unravel_index(costs.argmin(), costs.shape)
    return np.array([sideways[spin, 0, delay], lengthwise[spin, tilt, delay]])
