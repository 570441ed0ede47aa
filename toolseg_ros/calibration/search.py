"""Which arm made which part of the masks: arms are placed one by one, the clearest first."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.guesses import Guesser, mounts
from toolseg_ros.calibration.motion import NOWHERE, REAR, WRIST, Motion
from toolseg_ros.calibration.placing import calibration_of, joints_of
from toolseg_ros.calibration.refine import Guess, Problem
from toolseg_ros.calibration.sightings import sightings
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot.kinematics import Pose, unit_vector
from toolseg_ros.robot.lens import Lens

_FRAMES, _OUTLINE_POINTS = 24, 48
_FINALISTS = 3
_ROUGH, _FINE = (1.2, 0.6), (0.6, 0.3)  # tolerances, in shaft radii
_COST = attrgetter("cost")
_LEAST_GAIN = 1.0  # measurements a frame that an arm must explain to count as in view


def place_arms(
    evidence: Evidence, motion: Motion, registrations: Sequence[Pose] = ()
) -> tuple[Motion, Unknowns]:
    """Return the motion of the arms that the masks show, and the unknowns that fit them best."""
    frames = np.unique(np.linspace(0, len(evidence.distance) - 1, _FRAMES, dtype=np.intp))
    few, their_motion = evidence.of_frames(frames, _OUTLINE_POINTS), motion.of_frames(frames)
    placed, unknowns = motion.of_arms(), np.zeros(un.COMMON)
    found: dict[str, Guess] = {}
    while waiting := [arm for arm in motion.arms if arm not in placed.arms]:
        rest = _unexplained(few, placed.of_frames(frames), unknowns)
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
        for _ in range(2):
            unknowns = problem.refine(unknowns, [problem.tolerance(unknowns)], 12).unknowns
    return placed, unknowns


def _search(problem: Problem, starts: Sequence[Unknowns]) -> Guess:
    """Fit one arm from many guesses. Its cost is counted from that of having no arm at all."""
    if not starts:
        return Guess(0.0, np.zeros(un.COMMON + un.OWN))
    best = _best_of(problem, starts, _FINALISTS)
    best = min(best, _best_of(problem, _spun(problem.motion, best.unknowns), 1), key=_COST)
    nowhere = best.unknowns.copy()
    nowhere[un.COMMON :][un.POSE] = 0, 0, 0, *NOWHERE
    return Guess(best.cost - problem.measure(nowhere, _FINE[-1])[0], best.unknowns)


def _best_of(problem: Problem, starts: Sequence[Unknowns], finalists: int) -> Guess:
    rough = sorted((problem.refine(start, _ROUGH, 4) for start in starts), key=_COST)
    return min((problem.refine(guess.unknowns, _FINE, 8) for guess in rough[:finalists]), key=_COST)


def _spun(motion: Motion, unknowns: Unknowns) -> list[Unknowns]:
    """Turn a base about its shaft, since motion to and from the camera looks much alike."""
    marks = motion.about_pivot(motion.arms[0], unknowns[None])[0]
    back = np.nanmean(marks[:, REAR] - marks[:, WRIST], axis=0)
    turn = slice(un.COMMON, un.COMMON + 3)
    spins = Rotation.from_rotvec(np.outer(np.arange(1, 6) * np.pi / 3, unit_vector(back)))
    spun = np.tile(unknowns, (len(spins), 1))
    spun[:, turn] = (Rotation.from_rotvec(unknowns[turn]) * spins).as_rotvec()
    return list(spun)


def _unexplained(evidence: Evidence, motion: Motion, unknowns: Unknowns) -> Evidence:
    """Close the parts of the masks that the arms placed so far cover, with a margin."""
    if not motion.arms:
        return evidence
    calibration = calibration_of(Lens(evidence.camera), motion, unknowns)
    margin = np.ones((2 * round(0.3 * evidence.unit) + 3,) * 2, np.uint8)
    still_open = evidence.open.copy()
    for frame, joints in zip(still_open, joints_of(calibration, motion, unknowns), strict=True):
        for skeleton in calibration.skeletons(joints).values():
            frame &= cv2.dilate(skeleton.silhouette(evidence.camera), margin) == 0
    return replace(evidence, open=still_open)
