"""Which arm made which part of the masks: arms are placed one by one, the clearest first."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.guesses import Guesser, mounts, sightings
from toolseg_ros.calibration.least_squares import Guess, Problem
from toolseg_ros.calibration.motion import NOWHERE, Motion, unexplained
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot import (
    NEEDLE_DRIVER,
    WRISTS,
    Landmark,
    Pose,
    unit_vector,
)

_FRAMES, _OUTLINE_POINTS = 24, 48
_FINALISTS = 3
_SHAKES, _WORTH_A_SHAKE = 4, 5.0
_SPINS, _TILT, _SLIDE = np.radians([45, 110, 180, 250, 315]), 0.4, 0.01
_ROUGH, _FINE = (1.2, 0.6), (0.6, 0.3)  # tolerances, in shaft radii
_LONGER_JAWS, _LONG_JAWS = (0, 0.006, 0.012, 0.018), 0.01
_LONGER_WRISTS = np.array(list(WRISTS)) - NEEDLE_DRIVER.wrist_length
_CLEARLY_BETTER = 0.9  # A wrist that never bends hides its length, and slow motion a delay.
_ANOTHER_FIT = 0.99  # of the cost: nearer than this, a search has found the same fit again
_COST = attrgetter("cost")
_LEAST_GAIN = 1.0  # measurements a frame that an arm must explain to count as in view


def place_arms(
    evidence: Evidence, motion: Motion, registrations: Sequence[Pose] = ()
) -> tuple[Motion, Unknowns]:
    """Return the motion of the arms that the masks show, and the unknowns that fit them best."""
    frames = _spread(len(evidence.distance), _FRAMES)
    few, their_motion = evidence.of_frames(frames, _OUTLINE_POINTS), motion.of_frames(frames)
    placed, unknowns = motion.of_arms(), np.zeros(un.COMMON)
    found: dict[str, Guess] = {}
    while waiting := [arm for arm in motion.arms if arm not in placed.arms]:
        rest = unexplained(few, placed.of_frames(frames), unknowns)
        seen = [s for frame in range(0, len(frames), 2) for s in sightings(rest, frame)]
        commons = mounts() if motion.home is not None else np.zeros((1, un.COMMON))
        if placed.arms:
            commons = unknowns[None, : un.COMMON]
        for arm in waiting:
            alone = their_motion.of_arms(arm)
            starts = Guesser(rest, alone, commons).best(seen, registrations)
            if arm in found:  # It may have been right, before the others hid part of it.
                starts.append(np.concatenate([commons[0], found[arm].unknowns[un.COMMON :]]))
            free = alone.free(details=False)
            free[: un.COMMON] &= not placed.arms
            found[arm] = _search(Problem(rest, alone, free), starts)
        arm = min(waiting, key=lambda name: found[name].cost)
        if found[arm].cost > -_LEAST_GAIN * len(frames):
            break
        new = found[arm].unknowns
        unknowns = np.concatenate([new[: un.COMMON], unknowns[un.COMMON :], new[un.COMMON :]])
        placed = motion.of_arms(*placed.arms, arm)
        unknowns = Problem(evidence, placed, placed.free(False)).refine(unknowns, _FINE, 4).unknowns
    if placed.arms:
        problem = Problem(evidence, placed, placed.free(details=True))
        unknowns = problem.settle(unknowns)
        for index in range(len(placed.arms)):
            unknowns = _with_best_shape(problem, unknowns, index)
        unknowns = _without_idle_delay(problem, problem.settle(unknowns))
    return placed, unknowns


def place_again(evidence: Evidence, motion: Motion, unknowns: Unknowns, index: int) -> Unknowns:
    """Search anew for the base of one placed arm, and keep all the other unknowns."""
    problem, old = _one_arm(evidence, motion, unknowns, index), unknowns[un.columns(index)]
    rest, alone, _ = problem
    seen = [each for frame in _spread(len(rest.distance), 6) for each in sightings(rest, frame)]
    guesses = Guesser(rest, alone, old[None, : un.COMMON]).best(seen, ())
    starts = np.tile(old, (len(guesses) + 1, 1))
    for start, guess in zip(starts[1:], guesses, strict=True):
        start[un.own(0)][un.POSE] = guess[un.own(0)][un.POSE]
    placed = unknowns.copy()
    placed[un.columns(index)] = _search(problem, list(starts)).unknowns
    return placed


def _without_idle_delay(problem: Problem, unknowns: Unknowns) -> Unknowns:
    """Take no delay unless one fits clearly better. In slow motion it only hides other errors."""
    if not unknowns[un.DELAY]:
        return unknowns
    free, start, tolerance = problem.free.copy(), unknowns.copy(), problem.tolerance(unknowns)
    free[un.DELAY], start[un.DELAY] = False, 0
    prompt = problem._replace(free=free).refine(start, [2 * tolerance, tolerance], 6).unknowns
    without, best = (problem.frame_costs(each, tolerance).mean() for each in (prompt, unknowns))
    return unknowns if best < _CLEARLY_BETTER * without else prompt


def _with_best_shape(problem: Problem, unknowns: Unknowns, index: int) -> Unknowns:
    """Try long jaws on an arm, which small steps would not reach, and then each real wrist."""
    tolerance = problem.tolerance(unknowns)
    unknowns = _with_long_jaws(problem, unknowns, index, tolerance)

    def tried(changes: Doubles) -> list[Guess]:
        starts = np.tile(unknowns, (len(changes), 1))
        starts[:, un.own(index)][:, [un.WRIST, un.JAWS]] += changes
        return [problem.refine(start, [tolerance], 2) for start in starts]

    unknowns = min(tried(np.outer(_LONGER_JAWS, (0, 1))), key=_COST).unknowns
    usual, *others = tried(np.outer(_LONGER_WRISTS, (1, -1)))
    other = min(others, key=_COST)
    return (other if other.cost < _CLEARLY_BETTER * usual.cost else usual).unknowns


def _with_long_jaws(problem: Problem, unknowns: Unknowns, index: int, tolerance: float) -> Unknowns:
    """Place an arm again with long jaws: short ones may have given its base a wrong spin."""
    frames = _spread(len(problem.evidence.distance), _FRAMES // 3)
    few = problem.evidence.of_frames(frames, _OUTLINE_POINTS)
    alone = _one_arm(few, problem.motion.of_frames(frames), unknowns, index)
    start, longer = unknowns[un.columns(index)], unknowns.copy()
    start[un.own(0)][un.OFFSETS], start[un.own(0)][un.JAWS] = 0, _LONG_JAWS
    longer[un.columns(index)] = _best_of(alone, [start, *_shaken(alone.motion, start)], 1).unknowns
    new = problem.refine(longer, [2 * tolerance, tolerance], 4)
    better = new.cost < _ANOTHER_FIT * problem.measure(unknowns, tolerance)[0]
    return new.unknowns if better else unknowns


def _one_arm(evidence: Evidence, motion: Motion, unknowns: Unknowns, index: int) -> Problem:
    """Fit only the base of one placed arm, to what the others leave unexplained."""
    alone = motion.of_arms(motion.arms[index])
    free = alone.free(details=False)
    free[: un.COMMON] = False
    return Problem(unexplained(evidence, *motion.without(index, unknowns)), alone, free)


def _spread(count: int, most: int) -> NDArray[np.intp]:
    return np.unique(np.linspace(0, count - 1, most, dtype=np.intp))


def _search(problem: Problem, starts: Sequence[Unknowns]) -> Guess:
    """Fit one arm from many guesses. Its cost is counted from that of having no arm at all."""
    if not starts:
        return Guess(0.0, np.zeros(un.COMMON + un.OWN))
    best = _best_of(problem, starts, _FINALISTS)
    for _ in range(_SHAKES):
        before = best
        best = min(best, _best_of(problem, _shaken(problem.motion, best.unknowns), 2), key=_COST)
        if before.cost - best.cost < _WORTH_A_SHAKE:
            break
    nowhere = best.unknowns.copy()
    nowhere[un.COMMON :][un.POSE] = 0, 0, 0, *NOWHERE
    return Guess(best.cost - problem.measure(nowhere, _FINE[-1])[0], best.unknowns)


def _best_of(problem: Problem, starts: Sequence[Unknowns], finalists: int) -> Guess:
    rough = sorted((problem.refine(start, _ROUGH, 4) for start in starts), key=_COST)
    return min((problem.refine(guess.unknowns, _FINE, 8) for guess in rough[:finalists]), key=_COST)


def _shaken(motion: Motion, unknowns: Unknowns) -> list[Unknowns]:
    """Spin, slide and tilt a base about its shaft: the changes that a mask shows least."""
    marks = motion.landmarks(motion.arms[0], unknowns[None])[0]
    back = unit_vector((marks[:, Landmark.REAR] - marks[:, Landmark.WRIST]).sum(axis=0))
    turn, shift = np.split(unknowns[un.COMMON :][un.POSE], 2)
    across = unit_vector(np.cross(back, shift))
    changes = [(angle * back, 0.0) for angle in _SPINS]
    changes += [(sign * _TILT * across, 0.0) for sign in (-1, 1)]
    changes += [(0 * back, sign * _SLIDE) for sign in (-1, 1)]
    shaken = np.tile(unknowns, (len(changes), 1))
    for numbers, (spin, slide) in zip(shaken, changes, strict=True):
        turned = Rotation.from_rotvec(spin) * Rotation.from_rotvec(turn)
        numbers[un.COMMON :][un.POSE] = *turned.as_rotvec(), *(shift + slide * back)
    return list(shaken)
