"""Published over DDS, a recording gives the masks of `toolseg segment`."""

import cv2
import numpy as np
import pytest
from support.ros import require_ros, wait_until

require_ros()
# ruff: noqa: E402

from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, JointState
from support.bags import IMAGE, JOINT_STATE, Record, write_mcap
from support.live_rig import MS, SECOND, joint_state, picture, raw

from toolseg_ros.recordings import open_recording
from toolseg_ros.simulation import write_bag
from toolseg_ros.stream import PSM_JOINTS, FrameStream

pytestmark = pytest.mark.slow

ARM, NO_TOOL = "/PSM1/measured_js", (*PSM_JOINTS[:3], "disc_1", "disc_2", "disc_3", "disc_4")
MESSAGE_TYPES = {IMAGE: Image, JOINT_STATE: JointState}


def offline_masks(toolseg, recording, model, out):
    result = toolseg("segment", recording, "--out", out, "--model", model, "--device", "cpu")
    assert result.code == 0, result.err
    return {p.stem: cv2.imread(str(p), cv2.IMREAD_UNCHANGED) for p in (out / "masks").iterdir()}


def test_a_simulated_bag_with_joints(rig, toolseg, tiny_model, tmp_path):
    write_bag(tmp_path / "bag", frames=14, seed=3, size=(128, 96))
    expected = offline_masks(toolseg, tmp_path / "bag", tiny_model, tmp_path / "out")
    bag, live = open_recording(tmp_path / "bag"), {}
    messages = [each for each in bag.messages() if each.topic != bag.label_source]
    for topic in {each.topic for each in messages}:
        rig.advertise(topic, MESSAGE_TYPES[bag.topics[topic]])
    for each in messages:
        message = deserialize_message(bytes(each.data), MESSAGE_TYPES[bag.topics[each.topic]])
        if each.topic == bag.camera:
            stamp = message.header.stamp
            live[str(stamp.sec * SECOND + stamp.nanosec)] = rig.mask(message, each.topic)
        else:
            rig.send(each.topic, message)
    assert len(live) == 14
    np.testing.assert_equal(live, expected)


def test_real_footage(rig, toolseg, tiny_model, real_data, tmp_path):
    paths = sorted((real_data / "val" / "endovis_5" / "images").iterdir())[:14]
    (images := tmp_path / "clip" / "images").mkdir(parents=True)
    for path in paths:
        (images / path.name).symlink_to(path)
    expected = offline_masks(toolseg, images.parent, tiny_model, tmp_path / "out")
    start = rig.new_epoch()
    live = {
        path.stem: rig.mask(raw(cv2.imread(str(path)), start + index * 500 * MS, "bgr8"))
        for index, path in enumerate(paths)
    }
    assert any(mask.any() for mask in live.values())
    np.testing.assert_equal(live, expected)


def faulty_stream(seed, start):
    """Yield the topic, the message and whether it gets a mask, for a stream with every fault.

    Pictures and joints keep one clock, since arrival times could not be the same live and in a bag.
    """
    rng, stamp, size = np.random.default_rng(seed), start, (64, 48)
    for index in range(30):
        stamp += MS * int(rng.choice([33, 33, 33, 33, 400, 700, 700, 1500, -3000]))
        size = (48 + 16 * int(rng.integers(3)), 48) if rng.random() < 0.1 else size
        names = NO_TOOL if rng.random() < 0.15 else PSM_JOINTS[:6]
        for moment in (stamp - 7 * MS, stamp + 3 * MS):
            values = np.where(rng.random(7) < 0.05, np.nan, rng.random(7) / 5)
            yield ARM, joint_state(moment, dict(zip(names, values, strict=False))), False
        image = raw(picture(seed * 100 + index, *size), stamp)
        is_whole = not index or rng.random() < 0.6
        if not is_whole:
            setattr(image, *[("height", 49), ("encoding", "nonsense")][index % 2])
        yield "/image", image, is_whole


@pytest.mark.parametrize("seed", range(6))
def test_any_faulty_stream(rig, compiled, tmp_path, monkeypatch, seed):
    stream = list(faulty_stream(seed, rig.new_epoch()))
    kinds = {kind: name for name, kind in MESSAGE_TYPES.items()}
    records = [
        Record(SECOND + n * MS, topic, kinds[type(message)], 0, serialize_message(message))
        for n, (topic, message, _) in enumerate(stream)
    ]
    bag = open_recording(write_mcap(tmp_path / "run.mcap", records))
    frames = list(bag.frames(compiled.layout))
    masks = list(map(compiled.twin().segment, frames))

    seen, make, live = [], FrameStream.frame, []

    def spy(*arguments):
        seen.append(None)  # Stays for a malformed image.
        seen[-1] = make(*arguments)
        return seen[-1]

    monkeypatch.setattr(FrameStream, "frame", spy)
    for topic, message, is_whole in stream:
        if is_whole:
            live.append(rig.mask(message))
            continue
        turns = len(seen) + (topic == "/image")
        rig.send(topic, message)
        wait_until(lambda: len(seen) == turns)  # noqa: B023

    def described(frames):
        return [(each.stamp_ns, each.starts_window, each.joints) for each in frames if each]

    assert 1 < sum(frame.starts_window for frame in frames) < len(frames) < 30
    np.testing.assert_equal(described(seen), described(frames))
    np.testing.assert_equal(live, masks)
