import cv2
import numpy as np
import pytest
from support.stream_messages import saved

from toolseg_ros.stream import PictureFinder, Windows
from toolseg_ros.stream.images import decode_file

WHOLE, INNER = (0, 0, 320, 180), (53, 9, 267, 171)


def tissue(seed=0, size=(320, 180)):
    coarse = np.random.default_rng(seed).integers((120, 30, 30), (256, 140, 140), (9, 12, 3))
    return cv2.resize(coarse.astype(np.uint8), size)


def barred(seed=0, box=INNER, level=0, noise=0.0):
    left, top, right, bottom = box
    frame = np.random.default_rng(seed).normal(level, noise, (180, 320, 3))
    frame[top:bottom, left:right] = tissue(seed, (right - left, bottom - top))
    return frame.clip(0, 255).astype(np.uint8)


def boxes(frames):
    finder, windows = PictureFinder(), Windows()
    return [finder.find(frame, windows.starts_with(frame)) for frame in frames]


@pytest.mark.parametrize("box", [WHOLE, INNER, (40, 0, 280, 180), (0, 0, 320, 150)])
@pytest.mark.parametrize(("level", "noise"), [(0, 0), (16, 0), (16, 3)])
def test_bars_are_found_exactly(box, level, noise):
    assert set(boxes(barred(seed, box, level, noise) for seed in range(4))) == {box}


@pytest.mark.parametrize("quality", [30, 75, 95])
@pytest.mark.parametrize("level", [0, 16])
def test_jpeg_noise_causes_no_jitter(quality, level):
    frames = (saved(barred(seed, level=level), "JPEG", quality=quality) for seed in range(50))
    (box,) = set(boxes(map(decode_file, frames)))
    assert box == pytest.approx(INNER, abs=1)


def dark_scenes():
    y, x = np.mgrid[-90:90, -160:160]
    noise = np.random.default_rng(0).normal(4, 2, (180, 320, 3))
    yield "dim", tissue() * 0.12
    yield "spotlight", tissue() * np.exp(-(x**2 + y**2) / 3000)[..., None] + noise
    yield "fading to black on one side", tissue() * (y / 120 + 0.4).clip(0, 1)[..., None]
    yield "a small light", tissue() * (np.hypot(x, y) < 10)[..., None]
    yield "a shaft through the dark", tissue() * ((abs(x) < 80) | (abs(y) < 2))[..., None]


@pytest.mark.parametrize("scene", [pytest.param(scene, id=name) for name, scene in dark_scenes()])
def test_a_dark_scene_is_not_cropped(scene):
    assert set(boxes([scene.clip(0, 255).astype(np.uint8)] * 35)) == {WHOLE}


def test_black_frames_neither_set_the_box_nor_move_it():
    black = np.zeros((180, 320, 3), np.uint8)
    assert boxes([black, barred(), *[black] * 40, barred()]) == [WHOLE] + [INNER] * 42


def test_the_box_grows_at_once_and_shrinks_only_when_bars_stay():
    found = boxes([barred(), tissue(), barred(), tissue(), *[barred()] * 40])
    assert found[:15] == [INNER] + [WHOLE] * 14
    assert set(found[-10:]) == {INNER}


@pytest.mark.parametrize("size", [(1, 1), (2, 30), (30, 2), (13, 13)])
def test_any_new_size_is_measured_afresh(size):
    small = tissue(size=size)
    small[0, 0] = 0
    assert boxes([barred(), *[small] * 16])[-1] == (0, 0, *size)


@pytest.mark.slow
def test_real_dark_footage_is_cropped_only_where_it_has_bars(real_data):
    video = cv2.VideoCapture(str(real_data / "unlabelled" / "drylab_pegs.mp4"))
    frames = [video.read()[1] for _ in range(60)]
    assert set(boxes(frames)) == {(0, 0, 576, 324)}
    (box,) = set(boxes(np.pad(frame, ((14, 14), (150, 150), (0, 0))) for frame in frames))
    assert box == pytest.approx((150, 14, 726, 338), abs=2)


@pytest.mark.slow
def test_real_footage_without_bars_loses_only_a_black_rim(real_data):
    paths = sorted(real_data.glob("*/*/images/*"))[::10]
    assert paths
    for path in paths:
        rgb = decode_file(path.read_bytes())
        rim = 2 if "endovis" in str(path) else 0  # Its frames were cut from larger, barred ones.
        cropped = np.subtract(PictureFinder().find(rgb), (0, 0, *rgb.shape[1::-1]))
        assert abs(cropped).max() <= rim, path


@pytest.mark.parametrize("level", [0, 16])
def test_a_noisy_bar_is_found_beside_a_dark_edge_of_the_picture(level):
    frame = barred(level=level, noise=2)
    frame[9:171, 167:267] = frame[9:171, 167:267] * np.linspace(1, 0, 100)[:, None] ** 2
    assert boxes([frame]) == [INNER]


@pytest.mark.parametrize("bar", [0, 40])
def test_a_thin_nearly_black_rim_is_cropped_with_or_without_bars(bar):
    rng = np.random.default_rng(0)
    picture = rng.integers(12, 40, (256, 320, 3), dtype=np.uint8)
    picture[2:-1, 2:-2] = rng.integers(90, 200, (253, 316, 3), dtype=np.uint8)
    frame = np.pad(picture, ((0, 0), (bar, bar), (0, 0)))
    assert PictureFinder().find(frame) == (bar + 2, 2, bar + 318, 255)
