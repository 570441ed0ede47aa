import re

import cv2
import numpy as np
import pytest
from support.label_files import Store

from toolseg_ros.labelling.green_screen.keying import ScreenFinder
from toolseg_ros.labelling.green_screen.pairing import Trajectory, landmarks
from toolseg_ros.labels import Origin
from toolseg_ros.recordings.inspect.video_delay import DelayEstimate, DelayEstimator
from toolseg_ros.simulation import START_NS, GreenScreenScene, Scene, write_bag
from toolseg_ros.stream import DEFAULT_LAYOUT, JointLayout

SEED, SIZE = 7, (320, 240)
TIMES = np.arange(0.1, 0.7, 0.1)


def iou(first, second):
    return 100 * np.sum((first > 0) & (second > 0)) / np.sum((first > 0) | (second > 0))


def write_run(path, scene, times, change=lambda rgb: rgb, joints=True):
    (path / "images").mkdir(parents=True)
    rows = ["frame," + ",".join(DEFAULT_LAYOUT.channels)]
    for n, seconds in enumerate(times):
        cv2.imwrite(str(path / f"images/{n}.bmp"), change(scene.render(seconds).rgb)[..., ::-1])
        rows.append(",".join(map(str, [n, *scene.joints(seconds)])))
    if joints:
        (path / "joints.csv").write_text("\n".join(rows))
    return path


@pytest.fixture(scope="module")
def green(tmp_path_factory):
    scene = GreenScreenScene(SEED, SIZE)
    return write_run(tmp_path_factory.mktemp("green"), scene, np.arange(0, 1.2, 1 / 30))


@pytest.fixture
def tissue(tmp_path):
    return lambda *args, **options: write_run(tmp_path / "run", Scene(SEED, SIZE), *args, **options)


@pytest.mark.slow
def test_bags_with_delayed_video_are_labelled_like_their_exact_masks(
    toolseg, tmp_path, monkeypatch
):
    estimates = iter([DelayEstimate(0.09), DelayEstimate(0.11)])  # Real ones take long runs.
    monkeypatch.setattr(DelayEstimator, "estimate", lambda _: next(estimates))
    run, screen, labels = (tmp_path / name for name in ("run", "screen", "keyed"))
    write_bag(run, 12, SEED, SIZE, video_delay=0.1)
    options = ("--seed", SEED, "--size", "320x240", "--video-delay", 0.1, "--green-screen")
    toolseg("simulate", "--out", screen, "--frames", 30, *options)
    result = toolseg("label", "chroma", run, screen, "--labels", labels)
    assert "Video delay: 100 ms" in result.out
    assert "Model-labelled 12 of 12 frames" in result.out
    assert 0.02 < float(re.search(r"median ([\d.]+) mm", result.out)[1]) < 0.5
    store, scene = Store(run, labels=str(labels)), Scene(SEED, SIZE)
    assert {(x.origin, x.flag) for x in store.labels().values()} == {(Origin.CHROMA, "")}
    truth = {name: scene.render((int(name) - START_NS) / 1e9 - 0.1).mask for name in store.labels()}
    assert np.median([iou(store.read(name), mask) for name, mask in truth.items()]) > 95


@pytest.mark.slow
def test_unvisited_poses_are_dropped_and_a_persons_label_stays(toolseg, tissue, green):
    run = tissue([*TIMES, 20.0])
    store, drawn = Store(run), np.eye(*SIZE[::-1], dtype=np.uint8) * 255
    store.put("0", drawn, Origin.PERSON)
    result = toolseg("label", "chroma", run, green)
    assert "Model-labelled 5 of 7 frames" in result.out
    assert "1 dropped: the green run never came within 1 mm" in result.out
    assert store.label("6") is None
    assert np.array_equal(store.read("0"), drawn)


@pytest.mark.slow
def test_a_stricter_run_withdraws_what_it_drops(toolseg, tissue, green):
    run = tissue([0.3, 1.5])
    toolseg("label", "chroma", run, green, "--tolerance", 10)
    assert "1 dropped" in toolseg("label", "chroma", run, green).out
    assert [x.flag for x in Store(run).labels().values()] == ["", "dropped by a later pairing"]


@pytest.mark.slow
def test_a_camera_that_was_knocked_between_the_runs_flags_everything(toolseg, tissue, green):
    run = tissue(TIMES, lambda rgb: np.roll(rgb, 7, axis=0))
    assert "was the camera or a set-up joint moved" in toolseg("label", "chroma", run, green).out
    assert [label.usable for label in Store(run).labels().values()] == [False] * len(TIMES)


@pytest.mark.slow
def test_runs_that_are_no_pair_are_refused(toolseg, tissue, green, tmp_path):
    run = tissue([20.0])
    other = write_run(tmp_path / "other", Scene(SEED, SIZE), [0])
    still = write_run(tmp_path / "still", Scene(SEED, SIZE), [0], joints=False)
    square = write_run(tmp_path / "square", Scene(SEED, (64, 64)), [0])
    for runs, complaint in {
        (green, run): "swap the two",
        (run, other): "shows no green screen",
        (green, green): "name two recordings",
        (still, green): "no joint values",
        (square, green): "differ in shape",
        (run, green): "not one trajectory",
    }.items():
        result = toolseg("label", "chroma", *runs)
        assert result.code == 1
        assert complaint in result.err
        assert not Store(runs[0]).folder.exists()


@pytest.mark.parametrize("cloth", [(40, 170, 60), (30, 140, 120)])
def test_the_key_sees_through_shadow_spill_dirt_and_bars(cloth):
    def picture(top):
        rgb, mask = np.full((120, 160, 3), cloth, float), np.zeros((120, 160), np.uint8)
        rgb[top + 20 : top + 35] *= 0.3
        rgb[108:112, 120:124] = 90
        rgb[top : top + 20, :70], rgb[top : top + 20, 70:110] = (20, 22, 20), (150, 190, 160)
        mask[top : top + 20, :110] = 255
        rgb *= np.linspace(1.3, 0.5, 160)[:, None]
        rgb = np.pad(rgb, ((0, 0), (30, 30), (0, 0)), constant_values=16)
        rgb[5:15, 5:20] = 255  # Text on a bar.
        return rgb.astype(np.uint8), np.pad(mask, ((0, 0), (30, 30)))

    finder = ScreenFinder()
    for top in (10, 40, 60):
        finder.add(picture(top)[0])
    rgb, mask = picture(40)
    assert iou(finder.screen().key(rgb), mask) > 98
    assert finder.screen().key(np.full_like(rgb, (200, 150, 130))) is None


def test_the_residual_is_millimetres_at_the_instrument():
    layout = JointLayout.of_arms("PSM1", "PSM2")

    def pose(insertion, yaw=0.0, second=np.nan):
        return landmarks(layout, np.array([yaw, 0, insertion, 0, 0, 0, 0] + [second] * 7))

    poses = np.array([pose(0.100), pose(0.102), pose(0.104), pose(0.124)])
    path = Trajectory(poses, [False, True, False, True])
    assert path.match(pose(0.1005)) == pytest.approx((0, 1, 0.25, 0), abs=1e-6)
    assert path.match(pose(0.103)).residual_mm == pytest.approx(1)  # Across a seam.
    assert path.match(pose(0.110)).residual_mm == pytest.approx(6)  # Too far apart to blend.
    to_the_tip = 100 - 431.8 + 416.2 + 9.1 + 10
    assert path.match(pose(0.1, yaw=0.01)).residual_mm == pytest.approx(to_the_tip / 100, 0.01)
    assert path.match(pose(0.1, second=0.1)).residual_mm > 1000
    assert pose(np.nan) is None
