"""Names from motion, and a calibration's names and hidden tips, as one notion of an instrument."""

import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.painted_arms import (
    LEVELS,
    RATE,
    calibration,
    clip,
    moving_arms,
    paint_segmenter,
    painted,
    read_paint,
)

from benchmarks.naming_scenes import Case, Rig, named
from toolseg_ros import Segmenter, ToolsegError
from toolseg_ros.instruments.arms.by_motion import MotionNamer
from toolseg_ros.robot import PSM_CLASSIC
from toolseg_ros.stream import SECOND, JointLayout


def follow(sights, change=lambda now, sight: sight):
    """Return the names of each frame, at 15 Hz."""
    namer, names = MotionNamer(), []
    for number, sight in enumerate(sights):
        ends, _, joints = change(number / 15, sight)
        names.append(namer.follow(ends, ends.copy, joints, (15 + number) * SECOND // 15))
    return names


@pytest.fixture(scope="module")
def sights():
    rig = Rig(Case.TWO_ARMS, 1)
    return [rig.sight(number / 15) for number in range(120)]


def test_the_shafts_end_is_where_the_chain_puts_it():
    joints = np.array([0.7, -0.4, 0.15, 1, 0, 0])
    assert PSM_CLASSIC.shaft_end(joints[:3]) == pytest.approx(PSM_CLASSIC.frames(joints)[3][:3, 3])


def test_arms_are_named_within_three_seconds_and_stay_so(sights):
    assert len(sights[0].truth) == 2
    assert all(names == sights[0].truth for names in follow(sights)[45:])


@pytest.mark.slow
@pytest.mark.parametrize("case", Case, ids=lambda case: case.name)
def test_no_name_is_wrong_on_a_hard_rig(case):
    right = 0
    for seed in range(100, 104):
        for sight, names in named(case, seed):
            assert names.items() <= sight.truth.items()
        right += len(names)
    assert right >= 3


def test_an_arm_that_stands_still_names_nothing(sights):
    assert not any(follow(sights, lambda _, sight: sight._replace(joints=sights[0].joints)))
    assert not any(follow(sights, lambda _, sight: sight._replace(ends=sights[0].ends)))


def test_two_arms_that_cannot_be_told_apart_name_nothing(sights):
    def twins(_, sight):
        return sight._replace(joints=dict.fromkeys(sight.joints, sight.joints[sight.truth[1]]))

    assert not any(follow(sights, twins))


def test_a_name_outlasts_a_second_out_of_sight_but_not_two(sights):
    def hidden(seconds):
        return lambda now, sight: sight._replace(ends={}) if 4 < now < 4 + seconds else sight

    assert follow(sights, hidden(1))[76] == sights[0].truth
    assert follow(sights, hidden(2))[91] == {}


def test_a_name_outlasts_silent_joints_but_not_the_removal_of_the_tool(sights):
    def silent(now, sight):
        return sight._replace(joints={}) if now > 4 else sight

    def no_tool(now, sight):
        joints = {arm: np.r_[each[:3], [np.nan] * 4] for arm, each in sight.joints.items()}
        return sight._replace(joints=joints) if now > 4 else sight

    assert follow(sights, silent)[-1] == sights[0].truth
    assert not any(follow(sights, no_tool)[61:])


def arms_of(prediction, truth):
    """Return the name of the instrument on each of the simulator's arms."""
    return {int(np.median(truth[i.mask > 0])): i.arm for i in prediction.instruments}


def apart():
    """Two instruments that do not touch. Each frame comes twice, to make the assumed 30 Hz."""
    return [each for each in moving_arms() for _ in range(30 // RATE)]


@pytest.mark.slow
def test_python_names_psm3_and_the_other_eye_follows(monkeypatch):
    read_paint(monkeypatch)
    left, right = Segmenter.load(), Segmenter.load()
    left.share_ids(right)
    for rgb, _, joints in apart():
        prediction = left.predict(
            rgb, {"PSM1": joints[:6], "PSM3": joints[7:14], "ECM": joints[14:]}
        )
        other = right.predict(rgb)
    truth = moving_arms()[-1][1]
    assert arms_of(prediction, truth) == arms_of(other, truth) == {1: "PSM1", 2: "PSM3"}
    assert prediction.tips == {each.arm: each.tip for each in prediction.instruments}
    assert np.median(prediction.arms_image[truth == 2]) == 192
    left.reset()
    assert not left.predict(rgb, joints).tips


@pytest.mark.slow
def test_segment_names_psm3_although_it_fills_the_place_of_psm2(toolseg, tmp_path, monkeypatch):
    read_paint(monkeypatch)
    (tmp_path / "clip/images").mkdir(parents=True)
    rows = [",".join(["frame", *JointLayout.of_arms("PSM1", "PSM3", "ECM").channels])]
    for number, (rgb, _, joints) in enumerate(apart()):
        cv2.imwrite(str(tmp_path / f"clip/images/{number}.png"), rgb[..., ::-1])
        rows.append(",".join(map(str, [number, *joints])))
    (tmp_path / "clip/joints.csv").write_text("\n".join(rows))
    assert (
        toolseg("segment", tmp_path / "clip", "--out", tmp_path / "out", "--instruments").code == 0
    )
    rows = list(csv.DictReader((tmp_path / "out/instruments.csv").read_text().splitlines()))
    assert {row["arm"] for row in rows[:10]} == {""}
    assert {row["arm"] for row in rows[-2:]} == {"PSM1", "PSM3"}


def test_joints_by_arm_reach_the_model_and_are_checked():
    truth, joints = clip()[0]
    by_arm = {"PSM1": joints[:7], "PSM2": list(joints[7:14]), "ECM": joints[14:]}
    tips = [
        paint_segmenter(calibration()).predict(painted(truth), j).tips for j in (joints, by_arm)
    ]
    assert tips[0] == tips[1] != {}
    for wrong, words in (({"psm1": joints[:7]}, "the arms are PSM1"), ({"ECM": [0] * 3}, "yaw, ")):
        with pytest.raises(ToolsegError, match=words):
            paint_segmenter(None).predict(painted(truth), wrong)


def test_a_calibration_names_at_once_and_all_its_views_agree():
    truth, joints = clip()[0]
    prediction = paint_segmenter(calibration()).predict(painted(truth), joints)
    assert arms_of(prediction, truth) == {1: "PSM1", 2: "PSM2"}
    for each in prediction.instruments:
        assert np.array_equal(prediction.arms_image == LEVELS[int(each.arm[-1])], each.mask > 0)
        assert prediction.tips[each.arm] == prediction.arms.tips[each.arm] == each.tip
        assert each.hidden_tip is None


def test_a_covered_tip_is_given_as_hidden():
    segmenter = paint_segmenter(replace(calibration(0), arms={"PSM2": calibration(0).arms["PSM2"]}))
    for truth, joints in clip()[:6]:
        seen = segmenter.predict(painted(truth), joints).tips["PSM2"]
    covered = cv2.circle(truth.copy(), np.int32(seen).tolist(), 16, 0, -1)
    prediction = segmenter.predict(painted(covered), joints)
    (own,) = (each for each in prediction.instruments if each.arm)
    assert (own.tip, own.jaws) == (None, (None, None))
    assert own.hidden_tip == prediction.tips["PSM2"] == pytest.approx(seen, abs=6)
