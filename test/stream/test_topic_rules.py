import pytest

from toolseg_ros.errors import ToolsegError
from toolseg_ros.simulation.dvrk import StockDvrk
from toolseg_ros.stream.layout import DEFAULT_LAYOUT, JointLayout
from toolseg_ros.stream.topics import (
    camera_info_topic,
    camera_topics,
    choose_camera,
    default_joint_topics,
    joint_source,
    joint_topics,
    label_topics,
    mask_topics,
    right_eye,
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
        ("/cam/image", "/toolseg/arms /seg/right/parts /seg/instruments /seg/arms/compressed"),
        ("/rig/left/image_raw", "/rig/right/camera/image_raw/compressed"),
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
        "/toolseg/arms",
        "/image /camera/image_raw",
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


@pytest.mark.parametrize(
    "recorded",
    [
        "/seg_left/mask",
        "/seg_left/mask/compressed",
        "/seg/right/mask",
        "/rig/left/seg/mask",
        "/segmentation/mask /segmentation/arms",
        "/rig/left/mask /rig/left/overlay",
        "/rig/left/tool_mask /toolseg/probability",
    ],
)
def test_a_renamed_or_remapped_nodes_mask_is_offered_but_never_taken_for_labels(recorded):
    topics = graph(f"/rig/left/image_raw {recorded}")
    assert label_topics(topics) == []
    assert mask_topics(topics) == recorded.split()[:1]


@pytest.mark.parametrize("name", ["/rig/left/mask", "/rig/mask", "/gt/mask", "/x/tool_mask"])
def test_a_mask_that_no_node_would_name_so_is_a_label(name):
    assert label_topics(graph(f"/rig/left/image_raw {name}")) == [name]


def test_a_stock_dvrk_has_two_cameras_and_five_joint_topics():
    dvrk = StockDvrk(DEFAULT_LAYOUT)
    assert camera_topics(dvrk.types) == [dvrk.left, dvrk.right]
    assert choose_camera(dvrk.types) == dvrk.left
    usual = [topic for topic in default_joint_topics(DEFAULT_LAYOUT) if "PSM3" not in topic]
    assert joint_topics(dvrk.types) == sorted(usual)


def test_a_stock_dvrk_recorded_in_compressed_form_only():
    types = {t: kind for t, kind in StockDvrk(DEFAULT_LAYOUT).types.items() if t[-4:] != "_raw"}
    assert (camera := choose_camera(types)) == "/dvrk/left/camera/image_raw/compressed"
    assert camera_info_topic(camera, types) == "/dvrk/left/camera_info"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("/rig/left/image_raw", "/rig/right/image_raw"),
        ("/left_lab/Left/image", "/left_lab/Right/image"),
        ("/scope/image", None),
    ],
)
def test_the_other_eye(left, right):
    assert right_eye(left) == right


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


def test_default_topics_include_every_arm_whatever_the_model_takes():
    psms = {f"/PSM{n}/{part}measured_js" for n in "123" for part in ("", "jaw/")}
    assert set(default_joint_topics(DEFAULT_LAYOUT)) == psms | {"/ECM/measured_js"}
    assert set(default_joint_topics(JointLayout(()))) == psms | {"/ECM/measured_js"}


@pytest.mark.parametrize(
    "channels", ["yaw", "MTML/yaw", "ECM/jaw", "PSM1/Yaw", "PSM1/yaw/effort", "ECM/yaw ECM/yaw"]
)
def test_a_layout_refuses_bad_channels_by_name(channels):
    with pytest.raises(ToolsegError, match=channels.split()[0]):
        JointLayout(tuple(channels.split()))
