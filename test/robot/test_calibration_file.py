from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from support import calibration_rigs as rigs

from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot.calibration import Calibration, Ecm, Intrinsics
from toolseg_ros.robot.camera import Camera, Lens
from toolseg_ros.robot.kinematics import PSM_SI
from toolseg_ros.robot.raster import Raster

CAMERA = Camera(rigs.SIZE, 150, 150, 76, 62)
BARREL = (-0.3, 0.1, 0.002, 0.0, 0.0)
FIXED = Calibration.exact(CAMERA, rigs.BASES)
MOVING = Calibration.exact(CAMERA, rigs.BASES, rigs.ECM_HOME)
PSMS = rigs.arm_joints(2, 0).ravel()


def test_a_file_keeps_everything(tmp_path):
    calibration = replace(MOVING, lens=Lens(CAMERA, BARREL), video_delay=0.08)
    calibration.write(tmp_path / "rig.yaml")
    assert Calibration.read(tmp_path / "rig.yaml") == calibration
    assert calibration.layout.arms == ("PSM1", "PSM3", "ECM")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("toolseg-calibration", "other", "not a calibration that"),
        ("format_version: 2", "format_version: 3", "update toolseg"),
        ("fx: 150", "fx: -150", "camera.fx"),
        ("PSM3:", "MTML:", "arms.MTML.*PSM1"),
        ("[0.0, 0.0, 0.0, 1.0]", "[0.0, 0.0, 1.0]", "four rows of four"),
        ("[1.0, 0.0, 0.0, 0.0]", "[2.0, 0.0, 0.0, 0.0]", "not a rotation"),
        ("camera:", "camera: [", "is not YAML"),
        ("camera:", "video_delay: 80\ncamera:", "video_delay.*in seconds"),
        ("camera:", "video_delay: -0.08\ncamera:", "video_delay.*in seconds"),
        ("[1.0, 0.0, 0.0, 0.0]", "[1.0, 0.0, 0.0, 12.0]", "mount.*millimetres"),
        ("joint_offsets: [0.0, 0.0, 0.0,", "joint_offsets: [0.0, 0.0, 1.5,", "in metres"),
        ("joint_offsets: [0.0,", "joint_offsets: [5.0,", "in radians"),
        ("jaw_length: 0.01", "jaw_length: 10", "jaw_length"),
        ("wrist_length: 0.0091", "wrist_length: 9.1", "wrist_length"),
        ("fx: 150", "fx: 1", "in pixels"),
        ("plumb_bob", "pinhole", "distortion_model"),
        ("camera:", "arms: {}\ncamera:", "set twice"),
    ],
)
def test_a_damaged_file_names_its_fault(tmp_path, old, new, message):
    path = tmp_path / "rig.yaml"
    MOVING.write(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ToolsegError, match=message):
        Calibration.read(path)


def test_a_file_of_version_1_opens_whole():
    path = Path(__file__).with_name("calibration_0.3.0.yaml")
    stored, calibration = yaml.safe_load(path.read_text()), Calibration.read(path)
    assert stored["format_version"] == 1
    assert Intrinsics.of(calibration.lens).model_dump(mode="json") == stored["camera"]
    assert calibration.video_delay == stored["video_delay"]
    assert calibration.ecm.mount == stored["ecm"]["mount"]
    arms = {name: arm.model_dump(mode="json") for name, arm in calibration.arms.items()}
    assert arms == {name: arm | {"wrist_length": 0.0091} for name, arm in stored["arms"].items()}


def test_arms_follow_the_ecm():
    ecm = rigs.ECM_HOME + 0.02
    true = rigs.true_skeleton("PSM3", PSMS[7:], rigs.view(ecm, np.eye(4)))
    assert MOVING.skeletons([*PSMS, *ecm])["PSM3"].links == pytest.approx(true.links, abs=1e-6)


def test_what_is_absent_is_left_out():
    joints = PSMS.copy()
    joints[[2, 13]] = np.nan  # PSM1's insertion and PSM3's jaw
    ((name, skeleton),) = FIXED.skeletons(joints).items()
    assert name == "PSM3"
    assert skeleton.jaw_tips[0] == pytest.approx(skeleton.jaw_tips[1])
    assert MOVING.skeletons([*PSMS, *[np.nan] * 4]) == {}


def test_a_parked_ecm_must_stay():
    parked = replace(FIXED, ecm=Ecm(parked=tuple(rigs.ECM_HOME)))
    assert len(parked.skeletons([*PSMS, *rigs.ECM_HOME])) == 2
    assert parked.skeletons([*PSMS, *rigs.ECM_HOME + 0.05]) == {}


@pytest.mark.slow
def test_a_distorted_silhouette_matches_ray_tracing_at_any_size():
    skeleton = FIXED.skeletons(PSMS)["PSM1"]
    raster = replace(FIXED, lens=Lens(CAMERA, BARREL)).raster((1280, 960), (640, 480))
    drawn = cv2.resize(raster.silhouette(skeleton), rigs.SIZE, interpolation=cv2.INTER_AREA) > 127
    bent, straight = (rigs.traced([skeleton], rigs.rays(d)) > 0 for d in (BARREL, None))
    assert (drawn & bent).sum() / (drawn | bent).sum() > 0.92
    assert (drawn ^ bent).sum() < (drawn ^ straight).sum()
    still = np.zeros(3)
    tip = cv2.projectPoints(skeleton.tip[None], still, still, rigs.MATRIX, np.array(BARREL))[0]
    assert raster.tip(skeleton) == pytest.approx((tip.ravel() + 0.5) * 4 - 0.5)


def test_a_crop_shifts_the_tip_or_loses_it_and_another_shape_is_refused():
    skeleton = FIXED.skeletons(PSMS)["PSM1"]
    x, y = FIXED.raster(rigs.SIZE).tip(skeleton)
    cropped = Raster(FIXED.lens.resampled((120, 100), (20, 10, 120, 100)))
    assert cropped.tip(skeleton) == pytest.approx((x - 20, y - 10))
    assert Raster(FIXED.lens.resampled((9, 9), (0, 0, 9, 9))).tip(skeleton) is None
    with pytest.raises(ToolsegError, match="calibrated at 160x120, and 160x90"):
        FIXED.raster((160, 90))


def test_many_frames_equal_one_at_a_time():
    values = rigs.arm_joints(4, 0)[:, :6]
    expected = np.array([PSM_SI.frames(row) for row in values])
    assert np.stack(PSM_SI.many_frames(values), axis=1) == pytest.approx(expected)
