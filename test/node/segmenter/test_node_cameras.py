"""Finding a camera, and following it through restarts."""

import numpy as np
import pytest
from support.ros import require_ros, ros_node, wait_until

require_ros()
# ruff: noqa: E402

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import CompressedImage, Image, JointState
from support.live_rig import BEST_EFFORT, picture, pixels, png, raw

pytestmark = pytest.mark.slow

LEFT, RIGHT = "/rig/left/image_raw", "/rig/right/image_raw"


@pytest.fixture(autouse=True)
def no_cameras_left(rig):
    yield
    for publisher in list(rig.node.publishers):
        if publisher.msg_type in (Image, CompressedImage):
            rig.withdraw(publisher.topic_name)
    rig.says("image topics: none")


def assert_masks(rig, reference, topic):
    mask = rig.mask(raw(picture(0), rig.new_epoch()), topic)
    assert np.array_equal(mask, reference.twin().step(picture(0)))


def test_it_names_what_it_waits_for_and_what_there_is(rig):
    rig.advertise("/rig/left/ground_truth", heard=False)
    status = rig.says("image topics: /rig/left/ground_truth")
    assert status.message.startswith("no masks: waiting for /image, which nothing publishes")
    assert status.level == DiagnosticStatus.WARN


def test_it_takes_the_only_camera_when_that_starts_late(rig, reference, capfd):
    rig.advertise("/scope/image_raw")
    assert rig.says("waiting for the first image on /scope").level == DiagnosticStatus.OK
    status = rig.says("waiting for /scope/image_raw, whose publisher sends nothing")
    assert status.level == DiagnosticStatus.WARN
    assert_masks(rig, reference, "/scope/image_raw")
    assert "taking /scope/image_raw for image" in capfd.readouterr().err


def test_two_cameras_are_listed_and_neither_is_taken(rig, reference):
    cameras = [rig.advertise(f"/{name}/image_raw", heard=False) for name in "ab"]
    rig.says("choose one of /a/image_raw, /b/image_raw with image:=TOPIC")
    assert not any(camera.get_subscription_count() for camera in cameras)
    rig.withdraw("/a/image_raw")
    assert_masks(rig, reference, "/b/image_raw")


def test_it_takes_the_left_eye_and_waits_for_it_through_a_restart(rig, reference):
    right = rig.advertise(RIGHT, heard=False)
    assert_masks(rig, reference, LEFT)
    rig.withdraw(LEFT)
    rig.says(f"waiting for {LEFT}, which nothing publishes; image topics: {RIGHT}")
    assert not right.get_subscription_count()
    assert_masks(rig, reference, LEFT)


def test_its_own_topic_comes_before_any_camera(rig, reference):
    assert_masks(rig, reference, "/scope/image_raw")
    assert_masks(rig, reference, "/image")


def test_it_matches_a_camera_that_restarts_on_other_terms(rig, reference):
    for kind, qos, encode, transport in [
        (Image, BEST_EFFORT, raw, "Image, best effort"),
        (CompressedImage, 10, png, "CompressedImage, reliable"),
        (Image, 10, raw, "Image, reliable"),
    ]:
        with ros_node("camera") as driver:
            camera = driver.create_publisher(kind, "/image", qos)
            wait_until(lambda: rig.value("transport") == transport, transport)  # noqa: B023
            wait_until(camera.get_subscription_count)
            camera.publish(image := encode(picture(0), rig.new_epoch()))
            assert np.array_equal(pixels(rig.answer(image)), reference.twin().step(picture(0)))


def test_a_new_publisher_wins_over_one_that_lingers_as_after_a_kill(rig, reference):
    assert_masks(rig, reference, "/image")
    rig.says("masking /image")
    with ros_node("camera") as driver:
        camera = driver.create_publisher(CompressedImage, "/image", 10)
        wait_until(camera.get_subscription_count)
        camera.publish(image := png(picture(0), rig.new_epoch()))
        rig.answer(image)


@pytest.mark.parametrize(("topic", "kind"), [("/image", Image), ("/PSM1/measured_js", JointState)])
def test_two_publishers_on_one_topic_are_warned_of(rig, reference, topic, kind):
    rig.advertise(topic, kind)
    assert_masks(rig, reference, "/image")
    with ros_node("second") as second:
        second.create_publisher(kind, topic, 10)
        assert rig.says(f"{topic} has 2 publishers").level == DiagnosticStatus.WARN
    wait_until(lambda: "2 publishers" not in rig.statuses["image"].message)


def test_another_nodes_outputs_are_no_camera(rig, reference):
    for name in ("mask", "overlay", "probability", "arms"):
        rig.advertise(f"/seg_left/{name}", heard=False)
    assert_masks(rig, reference, "/scope/image_raw")


def test_reliability_can_be_overridden(rig, reference):
    assert rig.set("reliability", "reliable").successful
    rig.advertise("/image", Image, BEST_EFFORT, heard=False)
    rig.says("/image, which is best effort while the reliability parameter is not")
    rig.withdraw("/image")

    assert rig.set("reliability", "best_effort").successful
    assert_masks(rig, reference, "/image")
    wait_until(lambda: rig.value("transport") == "Image, best effort")
    assert rig.set("reliability", "auto").successful
