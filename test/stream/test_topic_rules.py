import pytest

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream.layout import DEFAULT_LAYOUT, JointLayout
from toolseg_ros.stream.topics import (
    choose_camera,
    default_joint_topics,
    joint_source,
    joint_topics,
    label_topics,
)


def graph(names):
    return {
        name: "sensor_msgs/msg/" + ("CompressedImage" if "/compressed" in name else "Image")
        for name in names.split()
    } | {"/rig/left/camera_info": "sensor_msgs/msg/CameraInfo"}


@pytest.mark.parametrize(
    ("chosen", "others"),
    [
        ("/endoscope", ""),
        ("/rig/right/image_raw", ""),
        ("/rig/left/image_raw", "/rig/right/image_raw"),
        ("/rig/left/image_raw", "/rig/right/image_raw /rig/stereo/image_raw"),
        ("/left_cam/image", "/right_cam/image"),
        ("/cam/image_raw", "/cam/image_raw/compressed /cam/image_raw/compressedDepth"),
        ("/cam/image_raw", "/cam/image_rect /cam/image_color /cam/image_mono"),
        ("/rig/left/image_raw/compressed", "/rig/right/image_raw/compressed"),
        ("/sim/left/image_raw", "/sim/left/ground_truth /sim/depth/image_raw /labels"),
        ("/cam/image", "/toolseg/mask /toolseg/mask/compressed /x/overlay /x/probability"),
        ("/gt_lab/left/image_raw", "/gt_lab/left/tool_mask"),
    ],
)
def test_the_only_camera_or_the_left_eye_of_the_only_rig(chosen, others):
    assert choose_camera(graph(f"{others} {chosen}")) == chosen


@pytest.mark.parametrize(
    "names",
    [
        "/a/image_raw /b/image_raw",
        "/a/left/image_raw /b/right/image_raw",
        "/a/left/image_raw /a/right/image_raw /b/left/image_raw /b/right/image_raw",
        "/toolseg/mask /toolseg/overlay",
    ],
)
def test_no_choice_is_made_without_a_clear_one_and_the_error_lists_what_exists(names):
    with pytest.raises(ToolsegError) as error:
        choose_camera(graph(names))
    assert all(name in str(error.value) for name in names.split())


def test_our_own_masks_are_never_labels():
    ours = "/toolseg/mask /toolseg/mask/compressed /toolseg/left/mask /toolseg_right/mask"
    renamed = "/segmenter/mask /segmenter/overlay"
    labels = "/cam/ground_truth /cam/ground_truth/compressed /cam/mask"
    found = label_topics(graph(f"{ours} {renamed} {labels} /cam/image_raw"))
    assert found == ["/cam/ground_truth", "/cam/mask"]


MEASURED = {
    "/PSM1/measured_js": ("PSM1", False),
    "/PSM3/jaw/measured_js": ("PSM3", True),
    "/lab/dvrk/ECM/measured_js": ("ECM", False),
    "/dvrk/PSM2/state_joint_current": ("PSM2", False),
    "/dvrk/PSM2/state_jaw_current": ("PSM2", True),
}
OTHERS = """/PSM1/setpoint_js /PSM1/jaw/setpoint_js /PSM1/servo_jp /PSM1/move_jp /MTML/measured_js
    /MTMR/gripper/measured_js /SUJ/PSM1/measured_js /dvrk/SUJ/ECM/state_joint_current
    /dvrk/PSM1/state_joint_desired /PSM1/io/pot/measured_js /io/PSM1/measured_js /joint_states"""


def test_only_measured_joints_of_psms_and_the_ecm_count():
    assert {name: joint_source(name) for name in MEASURED} == MEASURED
    topics = dict.fromkeys([*MEASURED, *OTHERS.split()], "sensor_msgs/msg/JointState")
    assert joint_topics(topics | {"/PSM2/measured_js": "other/msg/Type"}) == sorted(MEASURED)


def test_default_topics_include_the_psm_that_could_stand_in():
    psms = {f"/PSM{n}/{part}measured_js" for n in "123" for part in ("", "jaw/")}
    assert set(default_joint_topics(DEFAULT_LAYOUT)) == psms | {"/ECM/measured_js"}
    assert default_joint_topics(JointLayout(())) == []


@pytest.mark.parametrize(
    "channels", ["yaw", "MTML/yaw", "ECM/jaw", "PSM1/Yaw", "PSM1/yaw/effort", "ECM/yaw ECM/yaw"]
)
def test_a_layout_refuses_bad_channels_by_name(channels):
    with pytest.raises(ToolsegError, match=channels.split()[0]):
        JointLayout(tuple(channels.split()))
