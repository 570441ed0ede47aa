"""Published over DDS, a recording gives the masks of `toolseg segment`."""

import cv2
import numpy as np
from support.ros import require_ros

require_ros()
# ruff: noqa: E402

from rclpy.serialization import deserialize_message
from support.live_rig import MS, SECOND, raw

from toolseg_ros.node.graph import MESSAGE_TYPES
from toolseg_ros.recordings import open_recording
from toolseg_ros.simulation import write_bag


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
