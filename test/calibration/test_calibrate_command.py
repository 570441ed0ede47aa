import json
import re

import cv2
import numpy as np
import pytest
from support import calibration_rigs as rigs

from toolseg_ros.robot import PSM_CLASSIC, Calibration, Shape, Skeleton
from toolseg_ros.simulation import Scene, write_bag

COUNT = 24
GEOMETRY = "1025.88,1025.88,167.92,234.15"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "rig.yaml"


@pytest.fixture
def calibrate(toolseg, out):
    def run(recording, *options, lens=("--intrinsics", rigs.INTRINSICS)):
        return toolseg("calibrate", recording, "--out", out, *lens, *options)

    return run


@pytest.fixture(scope="module")
def one_arm(tmp_path_factory):
    return rigs.plain_folder(tmp_path_factory.mktemp("one"), {"PSM1": rigs.arm_joints(COUNT, 1)})


def tip_gap(found, true):
    return float(np.linalg.norm(found.tip - true.tip))


@pytest.mark.slow
def test_a_simulated_bag_gives_both_arms_and_the_delay_from_its_own_camera_info(
    calibrate, out, tmp_path
):
    write_bag(tmp_path / "bag", 180, 2, (128, 96), video_delay=0.12)
    result = calibrate(tmp_path / "bag", "--every", 7, lens=())
    assert result.code == 0, result.err
    calibration, scene = Calibration.read(out), Scene(2, (128, 96))
    assert calibration.video_delay == pytest.approx(0.12, abs=0.015)
    for seconds in (12, 25, 40):
        joints = scene.joints(seconds)
        found = calibration.skeletons(joints)
        for arm, own in (("PSM1", joints[:7]), ("PSM2", joints[7:14])):
            true = Skeleton.posed(PSM_CLASSIC, scene.base(arm, seconds), own)
            # The wrist, since the simulator's jaws come in many lengths.
            assert np.linalg.norm(found[arm].links[0, :3, 3] - true.links[0, :3, 3]) < 0.003


@pytest.mark.slow
def test_a_30_degree_scope_with_distortion_bars_and_wrong_masks(calibrate, out, tmp_path):
    count, distortion = 36, [-0.3, 0.1, 0.0, 0.0, 0.0]
    mount, through = rigs.pose([90, 0, 30], [0.002, 0, 0]), rigs.rays(distortion)
    ecm = rigs.ECM_HOME + rigs.waving(count + 5, 3, (0.06, 0.06, 0.01, 0.2))
    joints = rigs.arm_joints(count + 5, 4)
    true = [
        rigs.true_skeleton("PSM3", q, rigs.view(e, mount)) for q, e in zip(joints, ecm, strict=True)
    ]
    image = np.zeros(rigs.SIZE[::-1], np.uint8)
    image[:, 14:-14] = 255
    masks = [rigs.traced([skeleton], through) & image for skeleton in true[:count]]
    for mask in masks[::4]:
        cv2.circle(mask, (120, 95), 14, 255, -1)
    masks[5][:], masks[12][:], masks[20] = 0, 255, masks[2]
    rows = {"PSM3": joints[:count], "ECM": ecm[:count]}
    rigs.write_folder(tmp_path / "run", masks, rows, [image] * count)
    lens = tmp_path / "ost.yaml"
    matrix = rigs.MATRIX.ravel().tolist()
    lens.write_text(f"width: 160\nheight: 120\nk: {matrix}\nd: {distortion}")

    result = calibrate(tmp_path / "run", "--class", 255, lens=("--camera-info", lens))
    assert result.code == 0, result.err
    calibration = Calibration.read(out)
    assert np.allclose(np.array(calibration.ecm.mount)[:3, :3], mount[:3, :3], atol=0.05)
    for index in range(count, count + 5):
        found = calibration.skeletons([*joints[index], *ecm[index]])["PSM3"]
        assert tip_gap(found, true[index]) < 0.002


@pytest.mark.slow
def test_an_arm_out_of_view_is_left_out_and_a_still_ecm_is_parked(calibrate, out, tmp_path):
    shown = {"PSM1": rigs.arm_joints(COUNT, 1)}
    absent = np.full((COUNT, 7), np.nan)
    rest = {"PSM2": rigs.arm_joints(COUNT, 2), "PSM3": absent, "ECM": [rigs.ECM_HOME] * COUNT}
    start = tmp_path / "PSM1-registration-open-cv.json"
    start.write_text(json.dumps({"base-frame": {"transform": rigs.BASES["PSM3"].tolist()}}))
    result = calibrate(
        rigs.plain_folder(tmp_path / "run", shown | rest, shown), "--registration", start
    )
    assert "PSM2 is left out: the masks do not show it" in result.out
    assert "PSM3 is left out: it has no tool" in result.out
    calibration = Calibration.read(out)
    assert list(calibration.arms) == ["PSM1"]
    assert calibration.ecm.parked == pytest.approx(rigs.ECM_HOME)
    assert np.allclose(calibration.arms["PSM1"].base, rigs.BASES["PSM1"], atol=0.04)
    assert calibration.video_delay is None


@pytest.mark.slow
def test_an_arm_that_only_slides_is_refused_until_it_is_left_out(calibrate, out, tmp_path):
    sliding = rigs.arm_joints(COUNT, 2, (0, 0, 0.008, 0, 0, 0, 0))
    folder = rigs.plain_folder(
        tmp_path / "run", {"PSM1": rigs.arm_joints(COUNT, 1), "PSM3": sliding}
    )
    refusal = calibrate(folder)
    assert refusal.code == 1
    assert re.search("does not determine PSM3's pose.*side to side.*--arm PSM1", refusal.err)
    assert not out.exists()
    assert calibrate(folder, "--arm", "psm1").code == 0
    assert list(Calibration.read(out).arms) == ["PSM1"]


@pytest.mark.slow
def test_joints_of_another_recording_are_refused(calibrate, out, tmp_path):
    joints, shown = ({"PSM1": rigs.arm_joints(COUNT, seed)} for seed in (7, 1))
    result = calibrate(rigs.plain_folder(tmp_path / "run", joints, shown))
    assert result.code == 1
    assert re.search("(does not match|matches) the masks", result.err)
    assert not out.exists()


@pytest.mark.slow
@pytest.mark.parametrize("typed", ["300,300,152,124", "75,75,38,31", "200,200,76,62"])
def test_intrinsics_of_another_size_or_zoom_are_refused(calibrate, out, one_arm, typed):
    result = calibrate(one_arm, lens=("--intrinsics", typed))
    found = re.search(r"intrinsics do not fit .* roughly a focal length of (\d+)", result.err)
    assert int(found[1]) == pytest.approx(150, rel=0.15)
    assert not out.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stretch", "change"),
    [
        (np.s_[20:], (0.04, 0, 0)),
        (np.s_[34:], (0, 0.06, 0)),
        (np.s_[:6], (0, 0, 0.012)),
        (np.s_[30:], (0, 0.9, 0)),
    ],
    ids=["half-way", "late", "early, along the shaft", "projected out of view"],
)
def test_a_set_up_that_changed_is_refused_with_its_frame(calibrate, out, tmp_path, stretch, change):
    shown = rigs.arm_joints(40, 1)
    joints = shown.copy()
    joints[stretch, :3] += change  # The same as moving the base about the remote centre.
    result = calibrate(rigs.plain_folder(tmp_path / "run", {"PSM1": joints}, {"PSM1": shown}))
    found = re.search(r"set-up changed at about frame (\d+)", result.err)
    assert int(found[1]) == pytest.approx(stretch.start or stretch.stop, abs=1)
    assert not out.exists()


@pytest.mark.slow
def test_a_stretch_of_poor_masks_is_no_change_of_set_up(calibrate, tmp_path):
    joints, through = rigs.arm_joints(40, 1), rigs.rays()
    masks = [rigs.traced([rigs.true_skeleton("PSM1", row)], through) for row in joints]
    for mask in masks[27:34]:
        mask[:, :115] = 0
        cv2.circle(mask, (40, 40), 20, 255, -1)
    assert calibrate(rigs.write_folder(tmp_path / "run", masks, {"PSM1": joints})).code == 0


@pytest.mark.slow
@pytest.mark.parametrize(("wrist", "jaws"), [(0.0091, 0.021), (0.0107, 0.028), (0.0112, 0.013)])
def test_the_lengths_of_the_wrist_and_the_jaws_are_found(calibrate, out, tmp_path, wrist, jaws):
    joints, through = rigs.arm_joints(COUNT, 1, (0.1, 0.1, 0.008, 1.5, 1, 1, 0.4)), rigs.rays()
    true = [Skeleton.posed(PSM_CLASSIC, rigs.BASES["PSM1"], q, Shape(wrist, jaws)) for q in joints]
    masks = [rigs.traced([skeleton], through) for skeleton in true]
    assert calibrate(rigs.write_folder(tmp_path / "run", masks, {"PSM1": joints})).code == 0
    calibration = Calibration.read(out)
    assert calibration.arms["PSM1"].wrist_length == pytest.approx(wrist, abs=0.0006)
    assert tip_gap(calibration.skeletons(joints[0])["PSM1"], true[0]) < 0.0015


@pytest.mark.parametrize(
    ("scale", "unit"),
    [([57.3, 57.3, 1, *[57.3] * 4], "degrees"), ([1, 1, 1000, *[1] * 4], "milli")],
)
def test_joints_in_other_units_are_refused(calibrate, tmp_path, scale, unit):
    shown = rigs.arm_joints(10, 1)
    folder = rigs.plain_folder(tmp_path / "run", {"PSM1": shown * scale}, {"PSM1": shown})
    assert unit in calibrate(folder).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--frames", "9:3"], "--frames takes FIRST:STOP"),
        (["--frames", ":6"], "too few frames"),
        (["--frames", "500:"], "--frames starts at 500"),
        (["--arm", "PSM2"], "joint values of PSM1, but not of PSM2"),
        (["--intrinsics", "150,150"], "--intrinsics takes FX,FY,CX,CY"),
        (["--camera-info", "ost.yaml"], "not both"),
        (["--model", "starter"], "holds no images"),
        (["--registration", "absent.json"], "cannot read a dVRK registration"),
    ],
)
def test_bad_options_get_one_clear_line(calibrate, out, one_arm, options, message):
    result = calibrate(one_arm, *options, **({"lens": ()} if "--intrinsics" in options else {}))
    assert result.code == 1
    assert message in result.err
    assert not out.exists()


def test_it_asks_for_intrinsics_and_keeps_existing_files(calibrate, toolseg, out, one_arm):
    assert "pass --camera-info" in calibrate(one_arm, lens=()).err
    out.write_text("mine")
    assert "exists" in calibrate(one_arm).err
    assert out.read_text() == "mine"
    lens = out.with_name("ost.yaml")
    lens.write_text(f"width: 160\nheight: 120\nk: {rigs.MATRIX.ravel().tolist()}")
    for target in (one_arm / "joints.csv", one_arm / "ground_truth" / "000.png", lens):
        arguments = "--out", target, "--overwrite", "--camera-info", lens
        assert "is an input" in toolseg("calibrate", one_arm, *arguments).err


@pytest.mark.slow
def test_a_moment_of_real_motion_is_refused_although_it_fits(calibrate, real_data):
    result = calibrate(real_data / "geometry", "--frames", ":15", lens=("--intrinsics", GEOMETRY))
    assert "does not determine PSM1's pose" in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "tested", "lag"),
    [
        (["--every", 16, "--video-delay", 0], slice(None), 0),
        (["--frames", ":164", "--every", 4], slice(164, None), 2),
    ],
)
def test_real_masks_are_matched_in_frames_that_were_not_fitted(
    calibrate, out, real_data, options, tested, lag
):
    folder = real_data / "geometry"
    assert calibrate(folder, *options, lens=("--intrinsics", GEOMETRY)).code == 0
    calibration = Calibration.read(out)
    raster = calibration.raster((640, 480))
    joints = np.loadtxt(folder / "joints.csv", delimiter=",", skiprows=1)[:, 1:]
    scores = []
    for index, path in list(enumerate(sorted((folder / "ground_truth").iterdir())))[tested]:
        if index % 16:
            drawn = raster.silhouette(calibration.skeletons(joints[index - lag])["PSM1"])
            mask = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
            scores.append(np.count_nonzero(drawn & mask) / np.count_nonzero(drawn | mask))
    assert np.median(scores) >= 0.8


@pytest.mark.slow
def test_real_masks_show_intrinsics_of_another_size(calibrate, real_data):
    doubled = ("--intrinsics", "2051.76,2051.76,336.34,468.8")
    result = calibrate(real_data / "geometry", "--every", 16, lens=doubled)
    found = re.search(r"roughly a focal length of (\d+)", result.err)
    assert int(found[1]) == pytest.approx(1025.88, rel=0.1)
