"""From samples to a calibration that has been tested, or to the reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.checks import FIT_ADVICE, SWEEP_ADVICE, fault
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.least_squares import Problem
from toolseg_ros.calibration.lens_check import better_camera, lens_error
from toolseg_ros.calibration.motion import Motion, calibration_of
from toolseg_ros.calibration.samples import Samples
from toolseg_ros.calibration.scores import ALL, Agreement, Uncertainty, agreements, uncertainties
from toolseg_ros.calibration.search import place_arms
from toolseg_ros.calibration.setup_check import check_setup
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot import PARKED_WITHIN, Calibration, Ecm, Pose, check_units

FEWEST_FITTED, FEWEST_HELD_OUT = 6, 3

_MINOR_SHARE = 10  # percent of the masks, below which a failed arm is taken for something else
_MOSTLY = 0.9


@dataclass(frozen=True)
class Fit:
    """A calibration, and how far to trust it."""

    calibration: Calibration
    fitted_frames: int
    agreements: dict[str, Agreement]
    uncertainties: dict[str, Uncertainty]
    left_out: dict[str, str]
    """Why, for each arm that has no place in the calibration."""
    delay: float | None
    """By how much the masks lag their joints, on the clock of `LAGS`, where that was fitted."""


def fit_calibration(
    samples: Samples, wanted: Sequence[str] = (), registrations: Sequence[Pose] = ()
) -> Fit:
    """Place every arm that the masks show, and keep those `wanted`, by default all."""
    _check_enough(samples)
    check_units(samples.layout, [sample.history[0] for sample in samples.fitted])
    scope = Scope.of(samples)
    samples = scope.samples
    _check_enough(samples)  # again, without the frames in which the camera's place is unknown
    arms = [arm for arm in samples.layout.arms if arm != "ECM"]
    left_out = {
        a: "it has no tool, or no joint values" for a in arms if not _has_joints(samples, a)
    }
    present = tuple(arm for arm in arms if arm not in left_out)
    if not present:
        raise ToolsegError("no PSM has all six joint values in these frames: does it hold a tool?")

    evidence = Evidence.of(samples)
    motion, unknowns = place_arms(
        evidence, Motion.of(samples, present, scope.moving), registrations
    )
    if not motion.arms:
        raise ToolsegError(f"no arm's motion matches the masks: {FIT_ADVICE}")
    left_out |= {arm: "the masks do not show it" for arm in present if arm not in motion.arms}

    calibration = calibration_of(samples.lens, motion, unknowns)
    calibration = replace(calibration, ecm=calibration.ecm or scope.parked)
    _check_assumptions(samples, evidence, motion, unknowns, wanted or motion.arms)
    delay, radius = unknowns[un.DELAY], evidence.unit * samples.size[0] / evidence.camera.size[0]
    scores = agreements(calibration, samples, delay, radius)
    doubts = uncertainties(evidence, motion, unknowns, {a: s.offset for a, s in scores.items()})
    faults = {arm: fault(arm, scores[arm], doubts[arm], motion) for arm in calibration.arms}
    kept = _accept(faults, scores, left_out, wanted)

    marks = {
        arm: {"iou": round(scores[arm].iou, 1), "uncertainty_mm": round(doubts[arm].total * 1e3, 2)}
        for arm in kept
    }
    placed = {arm: calibration.arms[arm].model_copy(update=marks[arm]) for arm in kept}
    calibration = replace(calibration, arms=placed)
    if len(kept) < len(faults):
        scores[ALL] = agreements(calibration, samples, delay, radius)[ALL]
    left_out |= {
        arm: why or "--arm does not name it" for arm, why in faults.items() if arm not in kept
    }
    timed_delay = float(delay) if samples.timed else None
    return Fit(calibration, len(samples.fitted), scores, doubts, left_out, timed_delay)


def _check_assumptions(
    samples: Samples, evidence: Evidence, motion: Motion, unknowns: Unknowns, arms: Sequence[str]
) -> None:
    """Refuse a set-up that changed, or wrong intrinsics. Each can look like the other."""
    motion = replace(motion, timed=True)  # So can a delay, even where the user has given one.
    problem = Problem(evidence, motion, motion.free(details=True))
    unknowns = problem.refine(unknowns, (1.0, 0.5), 6).unknowns
    better = better_camera(problem, unknowns)
    check_setup(samples, motion, *(better or (evidence.camera, unknowns)), arms)
    if better:
        raise lens_error(samples.lens.camera, better[0])


def _check_enough(samples: Samples) -> None:
    fitted, held_out = len(samples.fitted), len(samples.held_out)
    if fitted < FEWEST_FITTED or held_out < FEWEST_HELD_OUT:
        raise ToolsegError(
            f"too few frames have both a mask and joint values: {fitted} to fit and {held_out} to "
            f"test on, where it takes {FEWEST_FITTED} and {FEWEST_HELD_OUT}"
        )
    if not any(sample.bits.any() for sample in samples.fitted):
        raise ToolsegError(f"the masks show no instrument: {SWEEP_ADVICE}")


def _has_joints(samples: Samples, arm: str) -> bool:
    return bool(np.isfinite(samples.history(arm)[0, :, :6]).all(axis=1).sum() >= FEWEST_FITTED)


def _accept(
    faults: dict[str, str | None],
    scores: dict[str, Agreement],
    missing: dict[str, str],
    wanted: Sequence[str],
) -> list[str]:
    """Return the arms to keep. An arm that is wanted, or plainly in view, must be among them."""
    for arm in wanted:
        if arm in missing:
            raise ToolsegError(f"cannot calibrate {arm}: {missing[arm]}")
    good = [arm for arm in wanted or faults if faults[arm] is None]
    needed = wanted or [arm for arm in faults if not good or scores[arm].share >= _MINOR_SHARE]
    if reasons := list(dict.fromkeys(filter(None, map(faults.get, needed)))):
        others = f"; or calibrate only the rest, with --arm {' --arm '.join(good)}" if good else ""
        raise ToolsegError("; ".join(reasons) + others)
    return good


class Scope(NamedTuple):
    """What the ECM did, and the samples that are left without frames in which it did otherwise."""

    samples: Samples
    moving: bool = False
    parked: Ecm | None = None

    @classmethod
    def of(cls, samples: Samples) -> "Scope":
        """Take an ECM that is mostly absent as none, and one that is mostly still as parked."""
        if "ECM" not in samples.layout.arms:
            return cls(samples)
        every = samples.fitted + samples.held_out
        joints = np.array([sample.history[0, samples.layout.indices("ECM")] for sample in every])
        usable = np.isfinite(joints).all(axis=1)
        if usable.mean() < 1 - _MOSTLY:
            return cls(samples)
        usual = np.median(joints[usable], axis=0)
        still = (np.abs(joints - usual) <= np.array(PARKED_WITHIN) / 2).all(axis=1)
        parked = Ecm(parked=usual.round(5).tolist()) if still[usable].mean() >= _MOSTLY else None
        keep = still | ~usable if parked else usable
        fitted = list(compress(samples.fitted, keep))
        held_out = list(compress(samples.held_out, keep[len(samples.fitted) :]))
        return cls(replace(samples, fitted=fitted, held_out=held_out), parked is None, parked)
