import numpy as np
import pytest
from support import calibration_rigs as rigs

from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.checks import fault
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.guesses import Guesser, mounts
from toolseg_ros.calibration.least_squares import outline_misfit
from toolseg_ros.calibration.motion import Motion, calibration_of
from toolseg_ros.calibration.samples import LAGS, Sample, Samples
from toolseg_ros.calibration.scores import Agreement, uncertainties
from toolseg_ros.robot import ECM_CLASSIC, JAW_RADIUS, Camera, Landmark, Lens
from toolseg_ros.stream import JointLayout

COUNT = 16
LENS = Lens(Camera(rigs.SIZE, 150, 150, 76, 62))
MOUNT = rigs.pose([90, 0, 0], [0, 0, 0])


def test_a_shaft_along_the_border_is_no_thicker_than_it_looks():
    mask = np.zeros(rigs.SIZE[::-1], np.uint8)
    mask[-16:, 40:] = 255
    samples = Samples([Sample.of(0, mask, np.zeros(0))], [], JointLayout(()), LENS, mask | 255)
    assert Evidence.of(samples).unit == pytest.approx(8, abs=1)


def rig(ecm_spans):
    """Return evidence, motion, their true unknowns, and the joints."""
    psm, ecm = rigs.arm_joints(COUNT, 1), rigs.ECM_HOME + rigs.waving(COUNT, 3, ecm_spans)
    rows, through = np.hstack([psm, ecm]), rigs.rays()
    true = [rigs.true_skeleton("PSM1", row[:7], rigs.view(row[7:], MOUNT)) for row in rows]
    fitted = [
        Sample.of(0, rigs.traced([skeleton], through), np.tile(row, (len(LAGS), 1)))
        for skeleton, row in zip(true, rows, strict=True)
    ]
    lit = np.full(rigs.SIZE[::-1], 255, np.uint8)
    samples = Samples(fitted, [], JointLayout.of_arms("PSM1", "ECM"), LENS, lit)
    motion = Motion.of(samples, ("PSM1",), moving=True)
    base = rigs.view(np.median(ecm, axis=0), MOUNT) @ rigs.BASES["PSM1"]
    unknowns = np.zeros(un.COMMON + un.OWN)
    unknowns[un.POSE] = un.as_numbers(MOUNT)
    unknowns[un.own(0)][un.POSE] = un.as_numbers(base @ rigs.pose([0, 0, 0], motion.pivots["PSM1"]))
    return Evidence.of(samples), motion, unknowns, rows


@pytest.fixture(scope="module")
def moving():
    return rig((0.06, 0.06, 0.01, 0.2))


def test_the_fits_landmarks_are_those_that_its_calibration_draws(moving):
    _, motion, unknowns, rows = moving
    unknowns = unknowns + np.random.default_rng(0).normal(0, 0.003, len(unknowns))
    unknowns[un.own(0)][un.WRIST] = 0.0016
    calibration = calibration_of(LENS, motion, unknowns)
    for marks, row in zip(motion.landmarks("PSM1", unknowns[None])[0], rows, strict=True):
        skeleton = calibration.skeletons(row)["PSM1"]
        hinges = marks[[Landmark.WRIST, Landmark.GRIP]]
        assert hinges == pytest.approx(skeleton.links[1:3, :3, 3], abs=2e-5)
        ends = skeleton.jaw_tips - JAW_RADIUS * skeleton.links[2:, :3, 2]  # of rods with round ends
        assert marks[list(Landmark.JAW_ENDS)] == pytest.approx(ends, abs=2e-5)


def test_slopes_are_those_of_finite_differences(moving):
    evidence, motion, unknowns, _ = moving
    marks = motion.landmarks("PSM1", unknowns[None])[0]
    nudge = np.random.default_rng(0).normal(0, 1e-8, marks.shape)
    before, after = (outline_misfit(evidence, m, unknowns) for m in (marks, marks + nudge))
    foretold = (before.slopes * (before.blends @ nudge)).sum(axis=-1)
    change = after.errors - before.errors
    assert np.median(np.abs(foretold - change)) < 0.02 * np.median(np.abs(change))


@pytest.mark.parametrize(
    "frame",
    [np.eye(4), np.diag([-1, -1, 1, 1]), None],
    ids=["open-cv", "dvrk", "ecm base"],
)
def test_a_registration_is_read_in_the_frame_that_the_masks_bear_out(moving, frame):
    evidence, motion, unknowns, rows = moving
    ecm = rows[3, 7:]  # where it stood when the registration was made
    to_file = ECM_CLASSIC.frames(ecm)[-1] @ MOUNT if frame is None else frame
    registration = to_file @ rigs.view(ecm, MOUNT) @ rigs.BASES["PSM1"]
    (guess,) = Guesser(evidence, motion, mounts()).best([], [registration])
    found, true = motion.landmarks("PSM1", np.stack([guess, unknowns]))[:, :, Landmark.WRIST]
    assert np.linalg.norm(found - true, axis=1).mean() < 0.003


def test_an_ecm_that_only_rolls_leaves_the_mount_open(moving):
    def verdict(evidence, motion, unknowns, _):
        doubt = uncertainties(evidence, motion, unknowns, {"PSM1": 0.0})["PSM1"]
        return fault("PSM1", Agreement(10, 95, 90, 100), doubt, motion)

    assert verdict(*moving) is None
    assert "move its yaw, pitch, insertion in turn" in verdict(*rig((0, 0, 0, 0.2)))
