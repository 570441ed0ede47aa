import numpy as np
import pytest
from support import bags
from support.bags import CAMERA, MS, camera_records, joint_records, read_frames, stamp_of

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.opening import open_recording
from toolseg_ros.simulation.dvrk import StockDvrk
from toolseg_ros.stream import DEFAULT_LAYOUT, Frame


@pytest.fixture
def write(tmp_path):
    return lambda *streams: bags.write_mcap(tmp_path / "run.mcap", bags.in_order(*streams))


def test_only_joints_that_had_arrived_are_used(write):
    early = [record._replace(arrival=record.stamp) for record in camera_records(3)]
    frames = read_frames(write(early, joint_records(3)))
    held = [bags.yaw_at(stamp_of(index) - 3 * MS) for index in range(3)]
    np.testing.assert_allclose([frame.joints[0] for frame in frames], held, atol=1e-6)


def test_video_delay_looks_back_in_the_joints(write):
    frames = read_frames(write(camera_records(3), joint_records(3)), video_delay=0.1)
    np.testing.assert_allclose([f.joints[0] for f in frames], [-0.1, -0.06, -0.02], atol=1e-6)


@pytest.mark.parametrize(
    ("stamps", "names", "starts"),
    [
        ([0, 0, 0], ["0", "0_1", "0_2"], [0]),
        ([5, 5, 6], ["5", "5_1", "6"], [0]),
        ([5, 6, 5, 6, 5], ["5", "6", "5_1", "6_1", "5_2"], [0, 2, 4]),
        ([5, 2 * 10**9], ["5", "2000000000"], [0, 1]),
    ],
)
def test_odd_stamps_give_unique_names_and_seams(write, stamps, names, starts):
    records = [r._replace(stamp=s) for r, s in zip(camera_records(9), stamps, strict=False)]
    frames = read_frames(write(records))
    assert [frame.name for frame in frames] == names
    assert [index for index, frame in enumerate(frames) if frame.starts_window] == starts


def test_a_new_size_starts_a_window(write):
    frames = read_frames(write(camera_records(2), camera_records(2, size=(16, 16), first=2)))
    assert [frame.starts_window for frame in frames] == [True, False, True, False]


def test_malformed_images_are_skipped_and_counted(write, caplog):
    records = camera_records(5)
    records[0] = records[0]._replace(fields=b"\0\1\0\0 cut")
    records[3].fields["height"] = 100
    bags.assert_dvrk_frames(read_frames(write(records, joint_records(5))), [1, 2, 4])
    assert len(caplog.messages) == 1
    assert "skipped 2 unreadable images" in caplog.text


def test_no_readable_frame_is_an_error(write):
    records = camera_records(2)
    for record in records:
        record.fields["encoding"] = "32FC3"
    with pytest.raises(ToolsegError, match=r"no readable frame.*32FC3"):
        read_frames(write(records))


def test_compressed_images(write, tmp_path):
    bags.save_image(tmp_path / "a.png", bags.picture(0))
    fields = {"format": "png", "data": np.fromfile(tmp_path / "a.png", np.uint8)}
    record = bags.Record(1, f"{CAMERA}/compressed", "sensor_msgs/msg/CompressedImage", 1, fields)
    np.testing.assert_array_equal(read_frames(write([record]))[0].rgb, bags.picture(0))


def test_the_left_eye_is_the_default(write):
    path = write(camera_records(2), camera_records(3, "/rig/right/image_raw"))
    assert len(read_frames(path)) == 2
    assert len(read_frames(path, image_topic="rig/right/image_raw")) == 3


@pytest.mark.parametrize("typed", [None, "/typo"])
def test_an_unclear_camera_lists_the_choices(write, typed):
    path = write(camera_records(1, "/a/image_raw"), camera_records(1, "/b/image_raw"))
    with pytest.raises(ToolsegError, match="/a/image_raw, /b/image_raw"):
        read_frames(path, image_topic=typed)


@pytest.mark.parametrize("label_width", [32, 16])
def test_one_half_of_a_side_by_side_picture(write, label_width):
    path = write(camera_records(1), bags.label_records([0], size=(label_width, 24)))
    (frame,) = read_frames(path, side_by_side="right")
    np.testing.assert_array_equal(frame.rgb, bags.picture(0)[:, 16:])
    np.testing.assert_array_equal(frame.label, bags.mask(0, (label_width, 24))[:, -16:])


@pytest.mark.parametrize(
    ("name", "writer"), [("a.mcap", bags.write_mcap), ("a.bag", bags.write_ros1)]
)
def test_replay_gets_cdr_and_never_a_command(tmp_path, name, writer):
    wanted = bags.dvrk_records(4)
    commands = [joint_records(4, f"/PSM1/{verb}") for verb in ("servo_jp", "jaw/move_jp")]
    path = writer(tmp_path / name, bags.in_order(wanted, *commands))
    assert list(open_recording(path).messages()) == [
        (record.topic, record.type, record.arrival, bags.serialise(record)) for record in wanted
    ]


@pytest.mark.slow
def test_all_that_a_stock_dvrk_publishes(toolseg, tmp_path, caplog):
    joints = np.linspace(0.1, 0.2, 4 * 18, dtype=np.float32).reshape(4, 18)
    sent = [Frame("", bags.picture(i), joints[i], not i, stamp_ns=stamp_of(i)) for i in range(4)]
    rig = StockDvrk(DEFAULT_LAYOUT)
    path = rig.record(tmp_path / "run", sent)
    recording, frames = open_recording(path), read_frames(path)
    assert (recording.camera, recording.layout) == (rig.left, DEFAULT_LAYOUT)
    np.testing.assert_array_equal([f.rgb for f in frames], [f.rgb for f in sent])
    np.testing.assert_array_equal([frame.joints for frame in frames], joints)
    assert len(read_frames(path, image_topic=rig.right)) == 4
    assert not caplog.messages
    found = toolseg("inspect", path).out
    assert "18 channels, with values for 4 of 4 frames" in found
    assert "Conditions" not in found


@pytest.mark.parametrize("spare", [4, 8, 12])
def test_joint_states_with_the_spare_bytes_that_rclpy_leaves(write, spare):
    joints = [r._replace(fields=bags.serialise(r) + b"\x7f" * spare) for r in joint_records(3)]
    bags.assert_dvrk_frames(read_frames(write(camera_records(3), joints)), range(3))
