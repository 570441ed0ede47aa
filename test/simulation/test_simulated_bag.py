from collections import defaultdict

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from toolseg_ros.recordings import open_recording
from toolseg_ros.simulation.bag import START_NS, write_bag
from toolseg_ros.simulation.scene import Scene

SIZE, FRAMES, SEED, DELAY = (64, 48), 12, 5, 0.1
JOINT_TOPICS = {
    "/PSM1/measured_js": slice(0, 6),
    "/PSM1/jaw/measured_js": slice(6, 7),
    "/PSM2/measured_js": slice(7, 13),
    "/PSM2/jaw/measured_js": slice(13, 14),
    "/ECM/measured_js": slice(14, 18),
}


def read(path):
    """Return each topic's (stamp, arrival, message), with times in seconds of the scene."""
    topics = defaultdict(list)
    with AnyReader([path]) as reader:
        for connection, arrival, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
            times = ((stamp - START_NS) / 1e9, (arrival - START_NS) / 1e9)
            topics[connection.topic].append((*times, message))
    return topics


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "bag"
    write_bag(path, FRAMES, SEED, SIZE, DELAY)
    return path


def test_pictures_and_masks_are_older_than_their_stamps_by_the_delay(bag):
    topics, scene = read(bag), Scene(SEED, SIZE)
    pairs = zip(topics["/sim/left/image_raw"], topics["/sim/left/ground_truth"], strict=True)
    for index, ((stamp, arrival, image), (mask_stamp, _, mask)) in enumerate(pairs):
        shot = scene.render(index / 30 - DELAY)
        assert stamp == mask_stamp == pytest.approx(index / 30, abs=1e-8)
        assert 0 < arrival - stamp < 0.01
        assert (image.encoding, image.step, mask.encoding, mask.step) == ("rgb8", 192, "mono8", 64)
        np.testing.assert_array_equal(image.data, shot.rgb.ravel())
        np.testing.assert_array_equal(mask.data, shot.mask.ravel())
    assert index == FRAMES - 1
    np.testing.assert_allclose(topics["/sim/left/camera_info"][0][2].k, scene.camera.matrix.ravel())


def test_each_frame_is_read_with_its_exact_parts_and_ids(bag):
    recording, scene = open_recording(bag), Scene(SEED, SIZE)
    for index, frame in enumerate(recording.frames(recording.layout)):
        shot = scene.render(index / 30 - DELAY)
        np.testing.assert_equal([frame.parts, frame.instruments], [shot.parts, shot.arms])
    assert index == FRAMES - 1 and set(np.unique(frame.instruments)) == {0, 1, 2}


def test_joints_are_sampled_at_their_stamps_and_span_every_picture(bag):
    topics, scene = read(bag), Scene(SEED, SIZE)
    assert topics["/PSM1/jaw/measured_js"][0][2].name == ["jaw"]
    assert topics["/ECM/measured_js"][0][2].name == ["yaw", "pitch", "insertion", "roll"]
    for topic, channels in JOINT_TOPICS.items():
        stamps, arrivals, messages = zip(*topics[topic], strict=True)
        np.testing.assert_allclose(np.diff(stamps), 0.01, atol=0.001)
        assert stamps[0] < -DELAY < (FRAMES - 1) / 30 < stamps[-1]
        assert (np.array(arrivals) > stamps).all()
        expected = [scene.joints(stamp)[channels] for stamp in stamps]
        np.testing.assert_allclose([m.position for m in messages], expected, atol=1e-6)


def test_the_reference_mcap_reader_finds_an_indexed_file_in_arrival_order(bag):
    with (bag / "bag.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        summary = reader.get_summary()
        times = [message.log_time for *_, message in reader.iter_messages(log_time_order=False)]
        assert reader.get_header().profile == "ros2"
    assert summary.chunk_indexes
    assert len(summary.channels) == 10
    assert len(times) == summary.statistics.message_count
    assert times == sorted(times)


def test_the_command_passes_on_its_options(toolseg, tmp_path):
    options = ["--frames", 2, "--seed", 1, "--size", "48x32", "--video-delay", 0.2, "--varied"]
    assert toolseg("simulate", "--out", tmp_path / "bag", *options).code == 0
    first, _ = read(tmp_path / "bag")["/sim/left/image_raw"]
    np.testing.assert_array_equal(first[2].data, Scene(1, (48, 32), True).render(-0.2).rgb.ravel())


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--size", "big", "640x480"),
        ("--size", "9999x480", "4096"),
        ("--frames", 0, "--frames"),
        ("--seed", -1, "--seed"),
        ("--video-delay", "nan", "delay"),
    ],
)
def test_a_bad_option_gives_one_line_and_no_output(toolseg, tmp_path, option, value, cause):
    result = toolseg("simulate", "--out", tmp_path / "bag", option, value)
    assert result.code != 0
    assert cause in result.err
    assert len(result.err.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_bag_is_never_overwritten(toolseg, bag):
    before = (bag / "bag.mcap").read_bytes()
    assert toolseg("simulate", "--out", bag, "--frames", 1).code != 0
    assert (bag / "bag.mcap").read_bytes() == before
