"""What is played of each kind of recording. This needs no ROS."""

import numpy as np
import pytest
from support import bags

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.replay.playlist import LABEL_TOPICS, Playlist
from toolseg_ros.recordings import ReadOptions, VideoWriter, open_recording
from toolseg_ros.simulation.messages import typestore
from toolseg_ros.stream import SECOND, FrameStream, joint_source, stamp_ns

RIGHT = "/rig/right/image_raw"


def played(playlist):
    types = {name: topic.type for name, topic in playlist.topics.items()}
    for topic, arrival, data in playlist.messages():
        yield topic, arrival, typestore().deserialize_cdr(data, types[topic])


def images(playlist, topic):
    return [m.data.reshape(m.height, m.width, -1) for t, _, m in played(playlist) if t == topic]


def as_the_node_gets_them(playlist, layout, video_delay):
    stream = FrameStream(layout, video_delay)
    for topic, arrival, message in played(playlist):
        stream.add_joints(topic, message, arrival)
        if topic == playlist.cameras[0]:
            yield stream.frame(stream.receive("", message, stamp_ns(message.header), arrival))


@pytest.fixture
def folder(tmp_path):
    for n in range(4):
        bags.save_image(tmp_path / "run" / "images" / f"{n}.png", bags.picture(n))
    for n in (1, 3):
        bags.save_image(tmp_path / "run" / "ground_truth" / f"{n}.png", bags.mask(n))
    rows = "".join(f"{n},0.{n},0.0{n}\n" for n in range(4))
    (tmp_path / "run" / "joints.csv").write_text(f"frame,PSM1/yaw,PSM1/jaw\n{rows}")
    return tmp_path / "run"


@pytest.mark.parametrize("delay", [0.0, 0.08])
@pytest.mark.parametrize("kind", ["folder", "video"])
def test_the_node_gets_the_frames_that_segment_does(folder, kind, delay):
    path = folder
    if kind == "video":
        with VideoWriter(path := folder.with_name("clip.mp4"), 25) as writer:
            for n in range(4):
                writer.write(bags.picture(n))
        (folder / "joints.csv").rename(path.with_name("clip_joints.csv"))
    recording = open_recording(path, options := ReadOptions(video_delay=delay))
    live = as_the_node_gets_them(Playlist(path, options), recording.layout, delay)
    got, expected = (
        [(frame.rgb, frame.joints, frame.starts_window) for frame in frames]
        for frames in (live, recording.frames(recording.layout))
    )
    assert len(got) == 4 and got[3][1][0] > 0
    np.testing.assert_equal(got, expected)


def test_a_label_has_its_pictures_stamp_and_is_grey_where_it_says_nothing(folder):
    bags.save_image(folder / "ignore" / "3.png", ignore := bags.mask(9))
    playlist = Playlist(folder, ReadOptions())
    camera, labels = (
        [stamp_ns(message.header) for name, _, message in played(playlist) if name == topic]
        for topic in (playlist.cameras[0], LABEL_TOPICS[0])
    )
    assert labels == camera[1::2]
    expected = [bags.mask(1), np.where(ignore, 128, bags.mask(3))]
    np.testing.assert_equal(np.squeeze(images(playlist, LABEL_TOPICS[0])), expected)


def test_a_range_of_a_bags_frames_is_played_with_its_labels(tmp_path):
    bag = bags.write_mcap(tmp_path / "run.mcap", bags.dvrk_records(9))
    playlist = Playlist(bag, ReadOptions(frames=range(2, 5)))
    np.testing.assert_equal(images(playlist, bags.CAMERA), [bags.picture(n) for n in (2, 3, 4)])
    np.testing.assert_equal(np.squeeze(images(playlist, LABEL_TOPICS[0])), bags.mask(3))


def test_side_by_side_pictures_go_out_whole_and_their_labels_by_eye(folder):
    playlist = Playlist(folder, ReadOptions(), "side_by_side")
    np.testing.assert_equal(images(playlist, playlist.cameras[0])[0], bags.picture(0))
    halves = [images(playlist, topic)[0] for topic in LABEL_TOPICS]
    np.testing.assert_equal(np.hstack(halves)[..., 0], bags.mask(1))


def test_a_bags_right_eye_is_played_with_its_own_labels_only_if_asked_for(tmp_path):
    right_labels = bags.label_records([2], topic="/rig/right/ground_truth")
    records = bags.in_order(bags.dvrk_records(3), bags.camera_records(3, RIGHT), right_labels)
    bag = bags.write_mcap(tmp_path / "run.mcap", records)
    assert RIGHT not in Playlist(bag, ReadOptions()).topics
    playlist = Playlist(bag, ReadOptions(), "topics")
    assert len(images(playlist, RIGHT)) == 3
    labels = [np.squeeze(images(playlist, topic)) for topic in LABEL_TOPICS]
    np.testing.assert_equal(labels, [bags.mask(0), bags.mask(2)])
    arrivals = [(arrival, topic) for topic, arrival, _ in played(playlist) if topic == bags.ARM]
    assert len(arrivals) == len(set(arrivals)) == len(bags.joint_records(3))


def test_a_recording_with_one_camera_has_no_right_eye(folder):
    with pytest.raises(ToolsegError, match="has no camera for the right eye"):
        Playlist(folder, ReadOptions(), "topics")


def test_joints_long_before_and_after_the_video_are_not_waited_through(tmp_path):
    records = bags.in_order(bags.camera_records(2, first=100), bags.joint_records(200))
    playlist = Playlist(bags.write_mcap(tmp_path / "run.mcap", records), ReadOptions())
    joints = [arrival for topic, arrival, _ in played(playlist) if joint_source(topic)]
    assert SECOND < bags.stamp_of(100) - joints[0] < 1.5 * SECOND
    assert 0 < joints[-1] - bags.stamp_of(101) < 0.2 * SECOND
