import av
import cv2
import numpy as np
import pytest

from toolseg_ros.simulation import Scene
from toolseg_ros.stream import SideBySideWatch, decode_file
from toolseg_ros.stream.side_by_side import is_side_by_side


@pytest.fixture(scope="module")
def scenes():
    return [Scene(seed, (160, 120)).render(0).rgb for seed in range(4)]


def pair(left, shift=12, rise=4):
    """The right eye is displaced, not quite level, and darker."""
    return np.hstack([left, (np.roll(left, (rise, -shift), (0, 1)) * 0.8).astype(np.uint8)])


def squeezed(rgb):
    return cv2.resize(rgb, (320, 180))


@pytest.mark.parametrize("shift", [-10, 0, 12, 40])
def test_two_eyes_at_full_width_or_squeezed(scenes, shift):
    for scene in scenes:
        assert is_side_by_side(pair(scene, shift))
        assert is_side_by_side(squeezed(pair(scene, shift)))


def test_two_eyes_each_inside_black_bars(scenes):
    framed = np.pad(scenes[0], ((4, 4), (32, 32), (0, 0)))
    assert is_side_by_side(np.hstack([framed, framed]))


def test_two_cameras_that_share_no_detail(scenes):
    assert is_side_by_side(np.hstack(scenes[:2]))


def test_one_eye_of_any_shape(scenes):
    for scene in scenes:
        assert not is_side_by_side(scene)
        assert not is_side_by_side(scene[30:90])
        assert not is_side_by_side(np.hstack([scene, scene[:, ::-1]]))
        assert not is_side_by_side(np.pad(scene, ((0, 0), (80, 80), (0, 0))))


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (120, 320)])
def test_blank_and_tiny_pictures(shape):
    assert not is_side_by_side(np.zeros((*shape, 3), np.uint8))


@pytest.mark.parametrize("square", [10, 20, 40])
def test_a_chessboard_repeats_too_often(square):
    rows, columns = np.indices((240, 320)) // square
    assert not is_side_by_side(np.dstack([(rows + columns) % 2 * 255] * 3).astype(np.uint8))


def test_a_stream_that_begins_black(scenes):
    watch, both = SideBySideWatch(), pair(scenes[0])
    seen = [watch.sees(both * (number > 5)) for number in range(1, 9)]
    assert seen == [False] * 7 + [True]


def pictures_of(video):
    with av.open(str(video)) as container:
        return [f.to_ndarray(format="rgb24") for f in container.decode(video=0)][::10]


@pytest.mark.slow
def test_no_real_picture_of_one_eye_is_taken_for_two(real_data):
    for folder in real_data.rglob("images"):
        files = sorted(folder.iterdir())
        for file in files[:: 1 + len(files) // 30]:
            assert not is_side_by_side(decode_file(file.read_bytes())), file
    for video in real_data.rglob("*.mp4"):
        assert not any(map(is_side_by_side, pictures_of(video))), video


@pytest.mark.slow
@pytest.mark.parametrize("place", ["p1", "p3"])
def test_real_stereo_pairs(real_data, place):
    names = (f"unlabelled/cluttered_bench_{place}_{eye}.mp4" for eye in ("left", "right"))
    for eyes in zip(*(pictures_of(real_data / name) for name in names), strict=False):
        assert is_side_by_side(np.hstack(eyes))
        assert is_side_by_side(squeezed(np.hstack(eyes)))
