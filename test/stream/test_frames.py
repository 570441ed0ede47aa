import numpy as np
import pytest
from support.stream_messages import image, saved

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream import MILLISECOND, SECOND, Frame, FrameStream, JointLayout, Pending

RGB = np.random.default_rng(0).integers(0, 256, (6, 16, 3), np.uint8)
NO_JOINTS = np.zeros(0, np.float32)


@pytest.fixture
def stream():
    return FrameStream(JointLayout(()))


def receive(stream, ms, picture=RGB):
    time = SECOND + ms * MILLISECOND
    return stream.receive(str(ms), picture, time, time)


@pytest.mark.parametrize(
    "form", [RGB, saved(RGB), image(RGB, "rgb8")], ids=["pixels", "file", "message"]
)
def test_every_form_of_an_image_gives_the_same_frame(stream, form):
    frame = stream.frame(Pending("a", form, NO_JOINTS))
    assert (frame.name, frame.starts_window) == ("a", True)
    assert np.array_equal(frame.rgb, RGB)


def test_a_window_starts_at_a_gap_a_loop_a_new_size_and_a_cut(stream):
    pictures = [(0, RGB), (30, RGB), (2000, RGB), (30, RGB), (60, RGB[:4]), (90, RGB[:4])]
    starts = [stream.frame(receive(stream, *each)).starts_window for each in pictures]
    assert starts == [True, False, True, True, True, False]
    stream.windows.cut()
    assert stream.frame(receive(stream, 120, RGB[:4])).starts_window


def test_a_seam_outlives_the_dropped_frame_that_showed_it(stream):
    stream.frame(receive(stream, 0))
    receive(stream, 5000)
    assert stream.frame(receive(stream, 5030)).starts_window


def test_seconds_of_malformed_images_are_no_gap(stream):
    stream.frame(receive(stream, 0))
    for ms in range(500, 3000, 500):
        with pytest.raises(ToolsegError):
            stream.frame(receive(stream, ms, b"not an image"))
    assert not stream.frame(receive(stream, 3000)).starts_window


def test_a_half_takes_half_of_a_label_only_if_that_shows_both_eyes():
    both, one = RGB[::2, ::2, 0], RGB[:, :8, 0]
    frame = Frame("a", RGB, NO_JOINTS, True, both, False, both, both, instruments=both)
    right = frame.half("right")
    assert np.array_equal(right.rgb, RGB[:, 8:])
    layers = [right.label, right.parts, right.ignore, right.instruments]
    np.testing.assert_equal(layers, [both[:, 4:]] * 4)
    assert Frame("a", RGB, NO_JOINTS, True, one).half("right").label is one
