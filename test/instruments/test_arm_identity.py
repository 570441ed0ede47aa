"""Arm labels and tips, against the simulator's own."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.painted_arms import (
    LEVELS,
    SIZE,
    calibration,
    clip,
    iou,
    paint_segmenter,
    painted,
    scene,
)

from toolseg_ros import ToolsegError
from toolseg_ros.instruments.arms.calibrated import COLOURS
from toolseg_ros.models import ModelSpec
from toolseg_ros.robot import PSM_CLASSIC, Calibration, Camera, Lens
from toolseg_ros.stream import JointLayout


def last_step(segmenter, frames, change=lambda arms: arms):
    """Return the last frame's true arms, its mask, and its `Arms`."""
    for arms, joints in frames:
        mask = segmenter.step(painted(change(arms)), joints)
    return change(arms), mask, segmenter.arms()


def share_right(image, truth):
    return (image == LEVELS[truth])[(truth > 0) & (image > 0)].mean()


@pytest.mark.parametrize(
    ("error", "size"),
    [(0.005, (144, 112)), (0.01, (144, 112)), (0.005, (288, 224)), (0.005, (96, 64))],
)
def test_pixels_get_their_arm_whatever_the_models_size(error, size):
    truth, mask, arms = last_step(paint_segmenter(calibration(error), size), clip()[:12])
    image = arms.image(mask)
    assert np.array_equal(image > 0, mask > 0)
    assert iou(mask, truth) > 88
    assert share_right(image, truth) > 0.98


@pytest.mark.parametrize("front", ["PSM1", "PSM2"])
def test_a_crossing_goes_to_the_nearer_arm(front):
    camera, bases = Camera.centred(SIZE, 240), {}
    joints = np.array([0, 0, 0.1456, 0, 0.5, 0.4, 0.5] * 2 + [np.nan] * 4)  # 130 mm to the wrist
    for name, side in (("PSM1", 1), ("PSM2", -1)):
        back = np.array([side * 0.8, 0.6, 0])
        bases[name] = np.eye(4)
        bases[name][:3, :3] = np.stack([np.cross([0, 0, 1], back), [0, 0, 1], back], axis=1)
        bases[name][:3, 3] = 0.11 * back + (0, 0, 0.08 if name == front else 0.1)
    assert np.allclose(PSM_CLASSIC.frames(joints[:6])[3][:3, 3], (0, 0, -0.13))
    exact = Calibration.exact(camera, bases)
    shapes = {n: each.silhouette(camera) > 0 for n, each in exact.skeletons(joints[:14]).items()}
    both = shapes["PSM1"] & shapes["PSM2"]
    _, mask, arms = last_step(paint_segmenter(exact), [(shapes["PSM1"] | shapes["PSM2"], joints)])
    assert both.sum() > 300
    assert (arms.image(mask)[both] == LEVELS[int(front[-1])]).mean() > 0.9


def test_an_instrument_of_no_calibrated_arm_is_kept_and_marked_so():
    one = replace(calibration(), arms={"PSM1": calibration().arms["PSM1"]})
    truth, mask, arms = last_step(paint_segmenter(one), clip()[:8])
    alone = paint_segmenter(None).step(painted(truth))
    assert (mask[(truth == 2) & (alone > 0)] > 0).mean() > 0.99
    apart = cv2.distanceTransform(np.uint8(truth != 1), cv2.DIST_L2, 3) > 18  # pixels: 7 mm
    assert (arms.image(mask)[(truth == 2) & (mask > 0) & apart] == 64).all()
    assert set(arms.tips) == {"PSM1"}


def test_tips_follow_the_real_length_of_the_jaws():
    # Seed 12 has a 19 mm fenestrated forceps and a 10 mm needle driver.
    _, _, arms = last_step(paint_segmenter(calibration()), clip())
    skeletons = calibration(0).skeletons(clip()[-1][1])
    for name, length in (("PSM1", 0.019), ("PSM2", 0.010)):
        jaws = skeletons[name].links[2:, :3]
        tip = (jaws[..., 3] + length * jaws[..., 2]).mean(axis=0)
        millimetre = scene().camera.fx / tip[2] / 1000
        assert np.hypot(*(arms.tips[name] - scene().camera.project(tip))) < 2 * millimetre


def test_black_bars_move_labels_and_tips_with_the_picture():
    plain, barred = paint_segmenter(calibration()), calibration().lens.camera
    barred = replace(
        barred, size=(SIZE[0] + 80, SIZE[1] + 20), cx=barred.cx + 50, cy=barred.cy + 10
    )
    segmenter = paint_segmenter(replace(calibration(), lens=Lens(barred)))
    for truth, joints in clip()[:4]:
        expected = plain.step(painted(truth), joints)
        mask = segmenter.step(np.pad(painted(truth), ((10, 10), (50, 30), (0, 0))), joints)
    expected = np.pad(plain.arms().image(expected), ((10, 10), (50, 30)))
    assert (segmenter.arms().image(mask) == expected).mean() > 0.999
    for name in ("PSM1", "PSM2"):
        moved = np.subtract(segmenter.arms().tips[name], plain.arms().tips[name])
        assert moved == pytest.approx((50, 10), abs=0.5)


def test_a_distorting_lens():
    lens = Lens(scene().camera, (1.2, 0.2, 0.0, 0.0))
    grid = np.indices(SIZE, np.float32).T
    matrix = lens.camera.matrix
    sources = cv2.undistortPoints(
        grid.reshape(-1, 1, 2), matrix, np.array(lens.distortion), P=matrix
    )

    def distorted(arms):
        return cv2.remap(arms, sources.reshape(grid.shape), None, cv2.INTER_NEAREST)

    truth, mask, arms = last_step(
        paint_segmenter(replace(calibration(), lens=lens)), clip()[:10], distorted
    )
    _, _, ignoring = last_step(paint_segmenter(calibration()), clip()[:10], distorted)
    assert share_right(arms.image(mask), truth) > 0.98
    assert arms.iou > max(88, ignoring.iou)


def test_an_arm_that_the_model_lacks_is_added_to_the_layout():
    renamed = replace(calibration(), arms={"PSM3": calibration().arms["PSM2"]})
    segmenter = paint_segmenter(
        renamed, spec=ModelSpec(channels=JointLayout.of_arms("PSM1").channels)
    )
    assert segmenter.layout == JointLayout.of_arms("PSM1", "PSM3", "ECM")
    truth, mask, arms = last_step(segmenter, clip()[:4])
    assert (arms.image(mask)[(truth == 2) & (mask > 0)] == 192).mean() > 0.98


def test_the_overlay_colours_each_arm_and_nothing_else():
    truth, mask, arms = last_step(paint_segmenter(calibration()), clip()[:2])
    rgb = painted(truth)
    overlay = arms.overlay(rgb, arms.image(mask))
    for number, name in enumerate(("PSM1", "PSM2"), 1):
        expected = 0.65 * 140 + 0.35 * np.array(COLOURS[name])
        assert np.median(overlay[truth == number], axis=0) == pytest.approx(expected, abs=1.5)
    assert np.array_equal(overlay[:20], rgb[:20])


def test_misuse_is_refused_by_name():
    rgb = painted(clip()[0][0])
    with pytest.raises(ToolsegError, match="needs a calibration"):
        paint_segmenter(None).arms()
    segmenter = paint_segmenter(calibration())
    with pytest.raises(ToolsegError, match="no picture has been given"):
        segmenter.arms()
    for _ in range(2):
        with pytest.raises(ToolsegError, match="calibrated at 288x216, and 216x216 pictures"):
            segmenter.step(rgb[:, :216])
