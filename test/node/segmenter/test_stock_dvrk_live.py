"""The node, started with no argument, beside everything that a stock dVRK publishes."""

import time

import numpy as np
import pytest
from support.ros import SEGMENT_NODE, child, require_ros, wait_until

require_ros()
# ruff: noqa: E402

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped
from sensor_msgs.msg import Image, PointCloud2
from support.live_rig import active_rig, empty_rig, keypoints, moving_frames, pixels

from toolseg_ros.inference import Keypoints, Segmenter
from toolseg_ros.node.replay.player import Player
from toolseg_ros.recordings import open_recording
from toolseg_ros.simulation import Scene
from toolseg_ros.simulation.dvrk import StockDvrk
from toolseg_ros.stream import DEFAULT_LAYOUT, SECOND, Frame

pytestmark = pytest.mark.slow


def play_frame_by_frame(rig, dvrk, frames, *children):
    """Return the mask of every frame, however slow the machine, and the diagnostics at the end."""
    player, inbox, masks = Player(rig.node, dvrk.topics), rig.listen("/toolseg/mask"), []
    wait_until(lambda: player.node_takes(dvrk.left), "the node", *children)

    def take_mask(message):
        if message.topic == dvrk.right:
            masks.append(pixels(inbox.get(timeout=30)))

    player.play(dvrk.messages(frames), before=take_mask)
    return masks, rig.statuses["image"]


def test_it_takes_the_left_eye_and_the_arms_own_joints(tiny_model, reference):
    frames = moving_frames(DEFAULT_LAYOUT, 40)
    with active_rig(model=tiny_model, device="cpu") as rig:
        masks, status = play_frame_by_frame(rig, StockDvrk(DEFAULT_LAYOUT), frames)
    assert (status.level, status.message) == (DiagnosticStatus.OK, "masking /dvrk/left/image_raw")
    np.testing.assert_equal(masks, list(map(reference.segment, frames)))


def test_moving_arms_get_their_names_and_tips_with_no_calibration():
    scene, start = Scene(3, (320, 240)), time.time_ns()
    shots = [scene.render(n / 15) for n in range(54)]
    frames = [
        Frame("", shot.rgb, scene.joints(n / 15), not n, stamp_ns=start + n * SECOND // 15)
        for n, shot in enumerate(shots)
    ]
    kinds = {"PSM1/tip": PointStamped, "keypoints": PointCloud2, "arms": Image}
    with active_rig(device="cpu") as rig:
        inboxes = [rig.listen(f"/toolseg/{name}", kind) for name, kind in kinds.items()]
        play_frame_by_frame(rig, StockDvrk(DEFAULT_LAYOUT), frames)
        wait_until(lambda: inboxes[1].qsize() == inboxes[2].qsize() == len(frames), "all")
        tips, clouds, images = (list(inbox.queue) for inbox in inboxes)
    assert np.isnan(keypoints(clouds[0])["arm"]).all() and pixels(images[0]).max() == 64
    table = keypoints(next(each for each in clouds if each.header == tips[-1].header))
    (row,) = table[table["arm"] == 1]
    assert (row["tip_x"], row["tip_y"]) == pytest.approx((tips[-1].point.x, tips[-1].point.y))
    assert np.median(pixels(images[-1])[shots[-1].arms == 1]) == 255
    assert np.median(pixels(images[-1])[shots[-1].arms == 2]) == 128


def test_real_footage_with_its_real_joints(real_data):
    video = open_recording(real_data / "needle_insertion" / "t01.mp4")
    with empty_rig() as rig, child(SEGMENT_NODE) as node:
        dvrk = StockDvrk(video.layout)
        kinds = {"parts": Image, "instruments": Image, "keypoints": PointCloud2}
        inboxes = [rig.listen(f"/toolseg/{name}", kind) for name, kind in kinds.items()]
        masks, status = play_frame_by_frame(rig, dvrk, video.frames(video.layout), node)
        parts, ids, clouds = ([inbox.get(timeout=30) for _ in masks] for inbox in inboxes)
        assert "WARN" not in node.output
    assert status.level == DiagnosticStatus.OK
    arms = "PSM1: no jaw values | PSM2: no jaw values | ECM: silent"
    assert status.message == f"masking /dvrk/left/image_raw | {arms}"
    offline = Segmenter.load()
    expected = list(map(offline.predict_frame, video.frames(offline.layout)))
    np.testing.assert_equal(masks, [each.mask for each in expected])
    for prediction, *images, cloud in zip(expected, parts, ids, clouds, strict=True):
        wanted = [prediction.parts, prediction.instruments_image]
        np.testing.assert_equal(list(map(pixels, images)), wanted)
        rows = np.float32(list(map(Keypoints.of, prediction.instruments)))
        np.testing.assert_array_equal(keypoints(cloud).tolist(), rows)
    assert len(masks) == video.frame_count
    assert all(0.005 < np.mean(mask > 0) < 0.3 for mask in masks)
