"""Testing that the set-up stayed the same throughout a recording.

A fit ignores what is far off, so it may follow one set-up and be wrong for the other, or bend to
suit both. So each half is fitted alone, and the stretch that it explains worst is looked into. That
stretch is only poor masks, unless another base for an arm explains it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.least_squares import Problem
from toolseg_ros.calibration.motion import Motion
from toolseg_ros.calibration.samples import Samples
from toolseg_ros.calibration.search import place_again
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot import MM, Camera, Landmark, unit_vector

_MOST_FRAMES, _FEWEST_FRAMES, _OUTLINE_POINTS = 100, 4, 48
_TOLERANCES = (1.0, 0.5, 0.3)
_EXCESS = 2.0  # The cost by which a frame must be worse than usual to be suspect.
_EXPLAINED = 0.6  # The share of a stretch's excess that another base must remove.
_LEAST_JUMP = 2 * MM
_LEAST_TRAVEL = 3 * MM  # Any still object would fit an arm that stands still.


class _Change(NamedTuple):
    """A stretch of frames in which an arm has another base."""

    cost: float
    """Of all the frames, each with its own set-up."""
    frames: int
    """In the stretch or outside it, whichever are fewer."""
    arm: str
    jump: float
    first_after: int


def check_setup(
    samples: Samples, motion: Motion, camera: Camera, unknowns: Unknowns, arms: Sequence[str]
) -> None:
    """Refuse if the place of one of `arms` changes. `camera` is that of the fit's `Evidence`."""
    every = sorted(samples.fitted + samples.held_out, key=lambda sample: sample.number)
    samples = replace(samples, fitted=every[:: math.ceil(len(every) / _MOST_FRAMES)])
    motion = replace(motion, histories={arm: samples.history(arm) for arm in motion.histories})
    evidence = replace(Evidence.of(samples), camera=camera, outline_points=_OUTLINE_POINTS)
    problem, frames = Problem(evidence, motion, motion.free(True)), np.arange(len(samples.fitted))
    changes = []
    for half in np.array_split(frames, 2):
        fitted = problem.of_frames(half).refine(unknowns, _TOLERANCES, 6).unknowns
        costs = problem.frame_costs(fitted, _TOLERANCES[-1])
        stretch = _worst_stretch(costs - np.median(costs[half]) - _EXCESS)
        if _FEWEST_FRAMES <= len(stretch) <= len(frames) - _FEWEST_FRAMES:
            changes.append(_change_in(problem, fitted, stretch, arms))
    if not (change := min(filter(None, changes), default=None)):
        return
    # A part may leave its fit so loose that it misses the rest, although one fit suits both.
    as_one = problem.refine(unknowns, _TOLERANCES[-1:], 6).unknowns
    saved = problem.frame_costs(as_one, _TOLERANCES[-1]).sum() - change.cost
    if saved > _EXCESS * change.frames:
        number = samples.fitted[change.first_after].number
        raise ToolsegError(
            f"the set-up changed at about frame {number}: after it, the same joint values put "
            f"{change.arm} {change.jump / MM:.0f} mm from where they did before. If a set-up joint "
            f"or the camera was moved, calibrate on the last part alone, with --frames {number}:"
        )


def _worst_stretch(excess: Doubles) -> NDArray[np.intp]:
    """Return the run of frames with the largest sum."""
    sums = np.cumsum([0, *excess])
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    return np.arange(np.argmin(sums[: stop + 1]), stop)


def _change_in(
    problem: Problem, unknowns: Unknowns, stretch: NDArray[np.intp], arms: Sequence[str]
) -> _Change | None:
    """Find an arm whose base in `stretch` is not that of the other frames."""
    count = len(problem.evidence.distance)
    rest = problem.of_frames(np.setdiff1d(np.arange(count), stretch))
    part, tolerance = problem.of_frames(stretch), _TOLERANCES[-1]
    before = after = rest.refine(unknowns, _TOLERANCES, 6).unknowns
    outside = rest.frame_costs(before, tolerance)
    usual, worse = np.median(outside), np.median(part.frame_costs(before, tolerance))
    if worse - usual < _EXCESS:
        return None
    for index in range(len(part.motion.arms)):
        after = place_again(part.evidence, part.motion, after, index)
    inside = part.frame_costs(after, tolerance)
    jumps = {arm: _jump(part, index, before, after) for index, arm in enumerate(part.motion.arms)}
    jump, arm = max((jumps.get(arm, 0.0), arm) for arm in arms)
    if worse - np.median(inside) < _EXPLAINED * (worse - usual) or jump < _LEAST_JUMP:
        return None
    first_after = stretch[0] if stretch[-1] == count - 1 else stretch[-1] + 1
    cost, fewer = float(outside.sum() + inside.sum()), min(len(outside), len(inside))
    return _Change(cost, fewer, arm, jump, int(first_after))


def _jump(part: Problem, index: int, before: Unknowns, after: Unknowns) -> float:
    """Return how far a new base moves a wrist across the view, or 0 if it is not seen to work."""
    both = np.stack([before, after])[:, un.columns(index)]
    old, new = part.motion.landmarks(part.motion.arms[index], both)[:, :, Landmark.WRIST]
    distance, _, in_view = part.evidence.look_up(new[:, None])
    seen = (in_view & (distance < 0))[:, 0]
    if seen.sum() < _FEWEST_FRAMES or np.ptp(new[seen], axis=0).max() < _LEAST_TRAVEL:
        return 0.0
    return float(np.median(np.linalg.norm(np.cross(new - old, unit_vector(new))[seen], axis=1)))
