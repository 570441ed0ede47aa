"""The node with a calibration."""

from unittest.mock import Mock

import numpy as np
import pytest
from support.ros import require_ros, wait_until

require_ros("geometry_msgs")
# ruff: noqa: E402

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped
from std_msgs.msg import Header
from support.live_rig import MS, active_rig, keypoints, pixels, raw
from support.painted_arms import calibration, clip, paint_segmenter, painted, read_paint

from toolseg_ros import Segmenter
from toolseg_ros.node.segmenter.publishers import Publishers, Result, View
from toolseg_ros.robot import Calibration
from toolseg_ros.stream import Aligner

pytestmark = pytest.mark.slow

TRUTH, JOINTS = clip()[0]
EYE = painted(TRUTH)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "rig.yaml"
    calibration().write(path)
    return path


@pytest.fixture(scope="module")
def rig(path):
    """Side by side, and with joints that no lost sample can change."""
    align = Aligner.align
    with pytest.MonkeyPatch.context() as patch:
        read_paint(patch)
        patch.setattr(Aligner, "align", lambda *a: align(*a)._replace(joints=JOINTS))
        with active_rig(calibration=path, stereo="side_by_side") as shared:
            yield shared


def test_the_left_eye_gets_arms_tips_and_colours(rig, path):
    rig.listen("/toolseg/PSM1/tip", PointStamped)
    for topic in ("arms", "overlay", "right/mask"):
        rig.listen(f"/toolseg/{topic}")
    reference, image = Segmenter.load(calibration=path), raw(np.hstack([EYE, EYE]), rig.new_epoch())
    prediction = reference.predict(EYE, JOINTS)
    mask, arms = prediction.mask, prediction.arms
    assert np.array_equal(rig.mask(image), mask)
    labels = pixels(rig.answer(image, "/toolseg/arms"))
    assert np.array_equal(labels, arms.image(mask))
    assert {128, 255} <= set(np.unique(labels))
    assert np.array_equal(pixels(rig.answer(image, "/toolseg/overlay")), prediction.overlay(EYE))
    tip = rig.answer(image, "/toolseg/PSM1/tip").point
    assert (tip.x, tip.y, tip.z) == (*arms.tips["PSM1"], 0)
    right = pixels(rig.answer(image, "/toolseg/right/mask"))
    assert np.array_equal(right, paint_segmenter(None).step(EYE))


def test_in_one_image_of_both_eyes_the_right_eyes_instruments_are_of_no_arm(path):
    topics, calibrations = {}, (Calibration.read(path), None)
    node = Mock(create_publisher=lambda _, name, __: topics.setdefault(name, Mock()))
    publishers = Publishers(node, "~")
    left, right = (paint_segmenter(each).predict(EYE, JOINTS) for each in calibrations)
    views = [View(EYE, left), View(EYE, right)]
    publishers.publish_extras(Result(Header(), views, 2 * EYE.shape[1]))
    (image,) = topics["~/arms"].publish.call_args.args
    assert right.mask.any()
    assert np.array_equal(pixels(image), np.hstack([left.arms_image, right.mask & 64]))
    (cloud,) = topics["~/keypoints"].publish.call_args.args
    tips = [each.tip[0] for each in left.instruments if each.tip]
    tips += [each.tip[0] + EYE.shape[1] for each in right.instruments if each.tip]
    table = keypoints(cloud)
    assert len(table) == len(left.instruments + right.instruments) > 2
    np.testing.assert_allclose(table["tip_x"][~np.isnan(table["tip_x"])], tips, atol=1e-3)


def stream_until(rig, eye, condition):
    stamps = iter(range(rig.new_epoch(), 2**62, 33 * MS))
    wait_until(lambda: rig.mask(raw(np.hstack([eye, eye]), next(stamps))).any() and condition())


def test_diagnostics_warn_while_the_arms_are_elsewhere(rig, path):
    stream_until(rig, EYE, lambda: rig.value("PSM1_projection") == "agrees")
    assert float(rig.value("PSM1_agreement")) > 80
    assert float(rig.value("projection_iou")) > 80
    assert rig.value("calibration") == str(path)
    stream_until(rig, np.roll(EYE, 70, axis=0), lambda: rig.value("PSM1_projection") == "disagrees")
    assert rig.says("PSM1 is not where its calibration puts it").level == DiagnosticStatus.WARN


def test_masks_go_on_from_a_camera_of_another_shape(rig):
    stream_until(rig, EYE[:, :200], lambda: "another shape" in rig.statuses["image"].message)
    assert rig.value("errors") == "0"


def test_the_calibration_can_be_changed_while_running(rig, path):
    refusal = rig.set("calibration", "/no/such.yaml")
    assert not refusal.successful
    assert "cannot read a calibration from /no/such.yaml" in refusal.reason
    assert rig.set("calibration", "").successful
    stream_until(rig, EYE, lambda: rig.value("PSM1_projection") is None)
    assert rig.set("calibration", str(path)).successful
    stream_until(rig, EYE, lambda: rig.value("PSM1_projection") == "agrees")
