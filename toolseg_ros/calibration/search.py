"""Which arm made which part of the masks: arms are placed one by one, the clearest first."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.guesses import Guesser, mounts, sightings
from toolseg_ros.calibration.motion import REAR, WRIST, Motion
from toolseg_ros.calibration.placing import calibration_of, joints_of
from toolseg_ros.calibration.refine import Guess, Problem
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot.kinematics import Doubles, Pose
from toolseg_ros.robot.lens import Lens

_FRAMES, _OUTLINE_POINTS = 24, 48
_ROUGH_GUESSES, _FINE_GUESSES = 10, 3
_ROUGH, _FINE, _FINAL = (2.0, 1.0), (1.0, 0.5), (0.5, 0.25)
_LEAST_GAIN = 1.0  # measurements a frame that an arm must explain to count as in view


def place_arms(
    evidence: Evidence, motion: Motion, registrations: Sequence[Pose] = ()
) -> tuple[Motion, Unknowns]:
    """Return the motion of the arms that the masks show, and the unknowns that fit them best."""
    frames = np.unique(np.linspace(0, len(evidence.distance) - 1, _FRAMES, dtype=np.intp))
    few, their_motion = evidence.of_frames(frames, _OUTLINE_POINTS), motion.of_frames(frames)
    placed, unknowns = motion.of_arms(), np.zeros(un.COMMON)
    while waiting := [arm for arm in motion.arms if arm not in placed.arms]:
        rest = _unexplained(few, placed.of_frames(frames), unknowns)
        common = unknowns[: un.COMMON] if placed.arms else None
        found = {a: _search(rest, their_motion.of_arms(a), common, registrations) for a in waiting}
        arm = min(found, key=lambda name: found[name].cost)
        if found[arm].cost > -_LEAST_GAIN * len(frames):
            break
        new = found[arm].unknowns
        unknowns = np.concatenate([new[: un.COMMON], unknowns[un.COMMON :], new[un.COMMON :]])
        placed = motion.of_arms(*placed.arms, arm)
        unknowns = Problem(evidence, placed, placed.free(False)).refine(unknowns, _FINE, 6).unknowns
    if placed.arms:
        unknowns = (
            Problem(evidence, placed, placed.free(True)).refine(unknowns, _FINAL, 12).unknowns
        )
    return placed, unknowns


def _search(
    evidence: Evidence, motion: Motion, common: Doubles | None, registrations: Sequence[Pose]
) -> Guess:
    """Fit one arm from many guesses. Its cost is counted from that of having no arm at all."""
    free = motion.free(details=False)
    if common is not None:
        commons, free[: un.COMMON] = common[None], False
    else:
        commons = np.zeros((1, un.COMMON)) if motion.home is None else mounts()
    guesser = Guesser(evidence, motion, commons)
    seen = sightings(evidence, range(0, len(evidence.distance), 2))
    scored = sorted(filter(None, map(guesser.from_sighting, seen)), key=lambda pair: -pair[0])
    starts = [guess for _, guess in scored[:_ROUGH_GUESSES]]
    starts += map(guesser.from_registration, registrations)
    if not starts:
        return Guess(0.0, np.zeros(un.COMMON + un.OWN))
    problem = Problem(evidence, motion, free)
    best = _best_of(problem, starts)
    best = min(best, _best_of(problem, _spun(motion, best.unknowns)), key=lambda g: g.cost)
    nowhere = best.unknowns.copy()
    nowhere[un.COMMON :][un.POSE] = 0, 0, 0, 0, 0, -10
    return Guess(best.cost - problem.measure(nowhere, _FINE[-1])[0], best.unknowns)


def _best_of(problem: Problem, starts: Sequence[Unknowns]) -> Guess:
    rough = sorted((problem.refine(start, _ROUGH, 4) for start in starts), key=lambda g: g.cost)
    fine = (problem.refine(guess.unknowns, _FINE, 8) for guess in rough[:_FINE_GUESSES])
    return min(fine, key=lambda guess: guess.cost)


def _spun(motion: Motion, unknowns: Unknowns) -> list[Unknowns]:
    """Turn a base about its shaft, since motion to and from the camera looks much alike."""
    marks = motion.about_pivot(motion.arms[0], unknowns[None])[0]
    back = np.nanmean(marks[:, REAR] - marks[:, WRIST], axis=0)
    turn = slice(un.COMMON, un.COMMON + 3)
    spins = Rotation.from_rotvec(np.outer(np.arange(1, 6) * np.pi / 3, back / np.linalg.norm(back)))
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
