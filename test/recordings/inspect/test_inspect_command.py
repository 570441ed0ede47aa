import re

import numpy as np
import pytest
from support import bags
from support.bags import MS, START

from toolseg_ros.recordings.inspect.survey import StreamStats
from toolseg_ros.recordings.inspect.video_delay import DelayEstimator
from toolseg_ros.simulation import Scene, write_bag
from toolseg_ros.stream import DEFAULT_LAYOUT


def line(result, start):
    assert result.code == 0, result.err
    return next(" ".join(row.split()) for row in result.out.splitlines() if row.startswith(start))


def test_a_bag(toolseg, tmp_path):
    pictures = [record for i, record in enumerate(bags.camera_records(20)) if i not in (7, 8)]
    unhomed = [record._replace(stamp=0) for record in bags.joint_records(20, "/PSM2/measured_js")]
    custom = bags.Record(START, "/[bold]x[/]", "lab/msg/Own", 0, b"?")
    records = bags.in_order(
        pictures, bags.label_records([0, 3]), bags.joint_records(20), unhomed, [custom]
    )
    result = toolseg("inspect", bags.write_folder(tmp_path / "[red]run :smile:", records))

    assert line(result, "Recording").endswith("[red]run :smile:")
    assert line(result, "Frames") == "Frames 18, 32x24, 25.0 Hz, from /rig/left/image_raw"
    assert line(result, "Joints") == "Joints 6 channels, with values for 18 of 18 frames"
    assert line(result, "Conditions").endswith("not homed: its stamp is 0 (18 of 18 frames)")
    assert line(result, "Labels") == "Labels 2 of 18 frames (11%), 2 with an instrument"
    assert line(result, "Video delay").startswith("Video delay cannot tell")
    assert line(result, bags.CAMERA).endswith("Image 18 25.0 Hz 1, longest 120 ms 32x24")
    assert line(result, "/PSM2").endswith(f"100.0 Hz 0 zero stamps: {len(unhomed)}")
    assert line(result, "/[bold]") == "/[bold]x[/] Own 1 - 0"


@pytest.mark.parametrize(
    ("suffixes", "cause"), [([""], "is it transposed"), (["", "_mask"], "keep one of them")]
)
def test_wrong_labels_are_reported(toolseg, tmp_path, suffixes, cause):
    bag = bags.write_folder(tmp_path / "run", bags.camera_records(3))
    for suffix in suffixes:
        bags.save_image(tmp_path / f"run_masks/{bags.stamp_of(1)}{suffix}.png", bags.mask(1).T)
    result = toolseg("inspect", bag)
    assert re.match(f"Labels cannot be used: .*{cause}", line(result, "Labels"))
    assert line(result, bags.CAMERA).endswith("Image 3 25.0 Hz 0 32x24")


def test_a_bag_with_two_cameras_still_shows_its_topics(toolseg, tmp_path):
    records = bags.camera_records(2, "/a/image_raw") + bags.camera_records(2, "/b/image_raw")
    path = bags.write_mcap(tmp_path / "run.mcap", records)
    result = toolseg("inspect", path)
    assert "choose one of /a/image_raw, /b/image_raw with --image" in line(result, "Frames")
    assert line(result, "/b/image_raw").endswith("32x24")
    assert toolseg("inspect", path, "--image", "/c").code == 1


@pytest.mark.slow
def test_real_recordings_with_no_video(toolseg, real_data):
    bag = toolseg("inspect", real_data / "unlabelled" / "psm2_joints_ros1.bag")
    assert "PSM2: yaw, pitch, insertion, roll, wrist_pitch, wrist_yaw\n" in bag.out
    assert "JointState 3420" in line(bag, "/PSM2/measured_js")
    geometry = toolseg("inspect", real_data / "geometry")
    assert line(geometry, "Labels") == "Labels 328 masks, with no images"
    assert line(geometry, "Joints") == "Joints 7 channels"


def test_rates_and_gaps_with_jitter_and_a_loop():
    rng, stats = np.random.default_rng(0), StreamStats()
    for tick in np.delete(np.arange(2000), [100, *range(500, 520)]):
        jitter = int(rng.uniform(-MS, MS))
        stats.add(START + int(tick) % 1000 * 10 * MS + jitter, int(tick) * 10 * MS)
    assert stats.rate == pytest.approx(100, rel=0.002)
    assert (stats.gaps, stats.backward_stamps) == (2, 1)
    assert stats.longest_gap == pytest.approx(0.21, abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "delay"), [(101, 0), (102, 45), (103, 137), (104, 250)])
def test_the_simulated_video_delay_is_found(toolseg, tmp_path, seed, delay):
    write_bag(tmp_path / "run", 150, seed, (160, 120), delay / 1000)
    found = re.fullmatch(
        r"Video delay (-?\d+) ms", line(toolseg("inspect", tmp_path / "run"), "Video")
    )
    assert found and abs(int(found[1]) - delay) <= 15


@pytest.fixture(scope="module")
def scene():
    return Scene(105, (160, 120))


@pytest.fixture(scope="module")
def pictures(scene):
    return [scene.render(index / 30).rgb for index in range(150)]


def estimate(pictures, joints_at):
    estimator = DelayEstimator()
    for tick in range(-50, 500):
        positions = zip(DEFAULT_LAYOUT.channels, joints_at(tick / 100), strict=True)
        estimator.add_joints(START + tick * 10 * MS, dict(positions))
        index = tick * 3 // 10
        if index >= 0 and index > (tick - 1) * 3 // 10:
            estimator.add_picture(START + index * 10**9 // 30, pictures[index])
    return estimator.estimate().seconds


@pytest.mark.slow
def test_the_estimator_can_be_fed_live(scene, pictures):
    assert estimate(pictures, lambda t: scene.joints(t + 0.08)) == pytest.approx(0.08, abs=0.015)


@pytest.mark.slow
def test_it_cannot_tell_without_motion(scene, pictures):
    noise = np.random.default_rng(0)
    assert estimate(pictures, lambda _: scene.joints(0) + noise.normal(0, 2e-5, 18)) is None
    assert estimate(pictures[:1] * 150, scene.joints) is None


@pytest.mark.slow
@pytest.mark.parametrize("offset", [-0.06, 0.7, -2, 30])
def test_it_cannot_tell_when_the_joints_are_of_another_time(scene, pictures, offset):
    assert estimate(pictures, lambda t: scene.joints(t + offset)) is None
