import subprocess
import sys

import cv2
import numpy as np
import pytest

from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot import ECM_CLASSIC, PSM_CLASSIC, Camera, Skeleton
from toolseg_ros.simulation.instrument.tool import Tool
from toolseg_ros.simulation.scene import Scene
from toolseg_ros.stream import DEFAULT_LAYOUT, Part

SIZE = (160, 120)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize("varied", [False, True])
def test_a_shot_depends_on_the_seed_and_the_time_alone(varied):
    used = Scene(1, SIZE, varied)
    earlier = used.render(9.0)
    fresh = Scene(1, SIZE, varied).render(2.0)
    np.testing.assert_array_equal(used.render(2.0).rgb, fresh.rgb)
    assert not np.array_equal(earlier.mask, fresh.mask)
    assert not np.array_equal(Scene(2, SIZE, varied).render(2.0).mask, fresh.mask)


@pytest.mark.parametrize("seed", range(6))
def test_each_arm_is_seen_where_its_published_joints_put_it(seed):
    scene = Scene(seed, (320, 240))
    overlaps = []
    for seconds in (0.0, 3.3, 17.0, 86_400.0):
        shot, joints = scene.render(seconds), scene.joints(seconds)
        for number, arm in enumerate(("PSM1", "PSM2"), start=1):
            values = joints[DEFAULT_LAYOUT.indices(arm)]
            skeleton = Skeleton.posed(PSM_CLASSIC, scene.base(arm, seconds), values)
            unhidden = np.isin(shot.arms, (0, number))
            expected = (skeleton.silhouette(scene.camera) > 0) & unhidden
            overlaps.append(iou(shot.arms == number, expected))
    assert min(overlaps) > 0.6
    assert np.median(overlaps) > 0.8


@pytest.mark.parametrize("seed", range(7))
def test_the_mask_is_where_the_instrument_hides_half_the_backdrop(seed):
    scene = Scene(seed, (320, 240))
    tool = Tool(np.random.default_rng(seed), np.zeros(3), 240, varied=False)
    posed = tool.pose(Skeleton.posed(PSM_CLASSIC, scene.base("PSM1", 0), scene.joints(0)[:7]))
    black, white = (np.full((240, 320, 3), level, np.uint8) for level in (0, 255))
    for picture in (black, white):
        mask = tool.draw(picture, scene.camera, posed, np.zeros(2), np.zeros(2))

    opacity = 1 - (white.astype(float) - black).mean(axis=2) / 255
    assert iou(mask > 0, opacity >= 0.5) > 0.97
    assert ((opacity > 0.1) & (opacity < 0.9)).sum() > 100, "edges are anti-aliased"


@pytest.mark.parametrize("varied", [False, True])
def test_the_parts_cover_the_mask_and_nothing_else(varied):
    for seed in range(8):
        shot = Scene(seed, SIZE, varied).render(seed)
        np.testing.assert_array_equal(np.isin(shot.parts, list(Part)), shot.mask > 0)
        assert not shot.parts[shot.mask == 0].any()


@pytest.mark.parametrize("seed", range(4))
def test_a_straight_instrument_seen_from_the_side_is_shaft_then_wrist_then_jaws(seed):
    camera = Camera.centred((320, 240), 500)  # 5 pixels to the millimetre
    base = np.array([[0, 0, -1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    joints = [0, 0, 0.1, seed, 0, 0, 0]
    base[:3, 3] = (0, 0, 0.1) - Skeleton.posed(PSM_CLASSIC, base, joints).links[1, :3, 3]
    tool = Tool(np.random.default_rng(seed), np.zeros(3), 240, varied=False)
    posed = tool.pose(Skeleton.posed(PSM_CLASSIC, base, joints))
    parts = tool.draw(np.zeros((240, 320, 3), np.uint8), camera, posed, np.zeros(2), np.zeros(2))

    for part, millimetres in {Part.SHAFT: -7, Part.WRIST: 5, Part.JAWS: 15}.items():
        assert set(parts[:, 160 + 5 * millimetres]) == {0, part}


@pytest.mark.parametrize("varied", [False, True])
def test_joints_are_smooth_and_within_the_robots_limits(varied):
    psm = np.column_stack([PSM_CLASSIC.limits, (0, 1.396)])
    low, high = np.hstack([psm, psm, ECM_CLASSIC.limits])
    for seed in range(12):
        scene = Scene(seed, (32, 24), varied)
        times = np.linspace(-1, 500, 80)
        now, later = (np.array([scene.joints(t + dt) for t in times]) for dt in (0, 0.001))
        assert now.dtype == np.float32
        assert ((now >= low - 1e-6) & (now <= high + 1e-6)).all()
        assert np.abs(later - now).max() / 0.001 < 15


def test_arms_pause_and_burst_and_the_endoscope_moves():
    scene = Scene(0, (32, 24))
    steps = np.abs(np.diff([scene.joints(t) for t in np.arange(0, 40, 0.05)], axis=0))
    speed = steps[:, :2].sum(axis=1)
    assert 0.15 < (speed == 0).mean() < 0.6
    assert speed.max() > 5 * speed.mean()
    assert steps.max(axis=0).all()


def test_the_picture_moves_with_the_endoscope():
    scene = Scene(3, (320, 240))
    times = np.arange(0, 30, 0.5)
    # The PSM's base is fixed in the world, so its pose tells how the camera has moved.
    moves = [scene.base("PSM1", t + 0.5) @ np.linalg.inv(scene.base("PSM1", t)) for t in times]
    best = int(np.argmax([np.linalg.norm(move[:2, 3]) for move in moves]))
    before, after = (scene.render(times[best] + dt) for dt in (0, 0.5))
    greys = [cv2.cvtColor(shot.rgb, cv2.COLOR_RGB2GRAY) for shot in (before, after)]
    flow = cv2.calcOpticalFlowFarneback(*greys, None, 0.5, 3, 21, 3, 5, 1.1, 0)

    x, y, z, _ = moves[best] @ (0, 0, 0.11, 1)
    expected = scene.camera.fx * np.array([x, y]) / z
    assert np.linalg.norm(expected) > 4
    assert np.linalg.norm(np.median(flow, axis=(0, 1)) - expected) < 0.4 * np.linalg.norm(expected)


@pytest.mark.slow
def test_varied_scenes_span_arms_sides_sizes_and_light():
    shots = [Scene(seed, (80, 64), varied=True).render(seed) for seed in range(200)]
    counts = np.bincount([len(np.unique(shot.arms)) - 1 for shot in shots])
    assert 6 <= counts[0] <= 30
    assert len(counts) == 4
    assert counts[1:].min() > 10
    masks = np.array([shot.mask for shot in shots])
    np.testing.assert_array_equal(masks, [255 * (shot.arms > 0) for shot in shots])
    for border in (masks[:, 0], masks[:, -1], masks[:, :, 0], masks[:, :, -1]):
        assert border.any(axis=1).sum() > 15
    areas = [shot.mask.mean() / 255 for shot in shots if shot.mask.any()]
    assert min(areas) < 0.01 < 0.25 < max(areas)
    brightness = [shot.rgb.mean() for shot in shots]
    assert min(brightness) < 25 < 150 < max(brightness)


@pytest.mark.parametrize("size", [(16, 16), (97, 31), (41, 130), (1300, 1024)])
def test_any_size_renders(size):
    shot = Scene(0, size).render(0)
    assert shot.rgb.shape == (size[1], size[0], 3)
    assert shot.mask.shape == shot.arms.shape == size[::-1]
    assert shot.rgb.dtype == shot.mask.dtype == np.uint8
    assert shot.mask.any()


@pytest.mark.parametrize("size", [(0, 0), (640, 15), (5000, 480)])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(ToolsegError, match="16 to 4096"):
        Scene(0, size)


def test_a_scene_needs_neither_rosbags_nor_torch():
    code = "import sys, toolseg_ros.simulation.scene; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"rosbags", "torch", "scipy"} & set(modules)
