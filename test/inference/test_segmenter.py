from itertools import count

import cv2
import numpy as np
import pytest
import torch
from support.fast_paths import PATHS, load, needs_cuda
from support.networks import random_network, random_stream

from toolseg_ros import Segmenter, ToolsegError
from toolseg_ros.models import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import LOGIT_STEPS, Frame, shrink

pytestmark = pytest.mark.slow

DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


@pytest.fixture(scope="module", params=PATHS)
def loaded(request, tiny_model):
    return load(request.param, tiny_model)


@pytest.fixture
def segmenter(loaded):
    return loaded.twin()


def masks_of(segmenter, frames, joints):
    return [segmenter.step(*inputs) for inputs in zip(frames, joints, strict=True)]


def test_segment_all_gives_the_masks_of_single_steps(segmenter):
    sizes = [(64, 64)] * 24 + [(90, 70)] * 12
    pictures, joints = random_stream(len(sizes))
    frames = [
        Frame(str(n), cv2.resize(pictures[n], size), joints[n], starts_window=n in (5, 16))
        for n, size in enumerate(sizes)
    ]
    single = segmenter.twin()
    segmenter.step(pictures[-1])
    for expected, (frame, mask) in zip(frames, segmenter.segment_all(frames), strict=True):
        assert frame is expected and (mask == single.segment(frame)).mean() > 0.995
        assert abs(segmenter.probability().astype(int) - single.probability()).max() <= 4
    assert np.array_equal(segmenter.step(frames[-2].rgb), single.twin().step(frames[-2].rgb))


def test_segment_all_reads_only_a_little_ahead(segmenter):
    frame, counter = Frame("", random_stream(1)[0][0], np.zeros(18, np.float32), False), count()
    next(segmenter.segment_all(frame for _ in counter))
    assert next(counter) < 40


@pytest.mark.parametrize("device", DEVICES)
def test_a_mask_is_the_networks_logits_enlarged(tiny_model, device):
    frames, joints = random_stream(10, size=(1301, 1023))
    mask = masks_of(Segmenter.load(tiny_model, device), frames, joints)[-1]
    small = np.stack([shrink(frame, (64, 64)) for frame in frames])
    network = Network.from_file(ModelFile.read(tiny_model))
    logits = network(torch.tensor(small)[None], torch.tensor(joints)[None])
    expected = torch.nn.functional.interpolate(logits[0], (1023, 1301), mode="bilinear")[0, 0]
    clear = (expected.abs() > 1 / LOGIT_STEPS).numpy()  # Nearer to zero, rounding to bytes decides.
    assert mask.dtype == np.uint8 and set(np.unique(mask)) == {0, 255}
    assert clear.mean() > 0.5
    assert np.array_equal(mask[clear] > 0, expected[clear] > 0)


@pytest.mark.parametrize("size", [(1920, 1080), (1300, 1024), (640, 480), (400, 300)])
def test_shrinking_is_close_to_true_area_averaging(size):
    picture = Scene(0, size).render(0).rgb
    exact = cv2.resize(picture, (320, 256), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(shrink(picture, (320, 256)), exact).mean() < 1


def test_a_reset_or_a_new_size_forgets_the_past(segmenter):
    frames, joints = random_stream(4)
    first = segmenter.step(frames[3])
    masks_of(segmenter, frames[:3], joints[:3])
    assert not np.array_equal(segmenter.step(frames[3]), first)
    segmenter.reset()
    assert np.array_equal(segmenter.step(frames[3]), first)
    segmenter.step(frames[0, :40])
    assert np.array_equal(segmenter.step(frames[3]), first)


def test_twins_keep_their_own_past(segmenter):
    frames, joints = random_stream(4)
    alone = masks_of(segmenter, frames, joints)
    segmenter.reset()
    twin = segmenter.twin()
    for frame, vector, expected in zip(frames, joints, alone, strict=True):
        twin.step(255 - frame)
        assert np.array_equal(segmenter.step(frame, vector), expected)


def test_black_bars_change_nothing_and_hold_no_instrument(segmenter):
    frames, joints = random_stream(3, size=(320, 256))
    bars = ((28, 28), (80, 80))
    plain = masks_of(segmenter, frames, joints)
    barred = masks_of(segmenter, np.pad(frames, ((0, 0), *bars, (0, 0))), joints)
    assert all(np.array_equal(a, np.pad(b, bars)) for a, b in zip(barred, plain, strict=True))


def test_probability_agrees_with_the_mask(segmenter):
    mask = segmenter.step(random_stream(1, size=(200, 150))[0][0])
    probability = segmenter.probability()
    assert np.array_equal(probability > 127, mask > 0)
    assert len(np.unique(probability)) > 10


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (481, 641)])
def test_any_size_gives_a_mask_of_that_size(segmenter, shape):
    assert segmenter.step(np.full((*shape, 3), 90, np.uint8)).shape == shape


def test_a_reversed_read_only_view_is_an_ordinary_picture(segmenter):
    bgr = random_stream(1, size=(200, 150))[0][0]
    bgr.flags.writeable = False
    expected = segmenter.twin().step(bgr[..., ::-1].copy())
    assert np.array_equal(segmenter.step(bgr[..., ::-1]), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([None], "NumPy array"),
        ([np.zeros((8, 8), np.uint8)], r"\(height, width, 3\)"),
        ([np.zeros((8, 8, 3))], "not float64"),
        ([np.zeros((0, 8, 3), np.uint8)], "8x0"),
        ([np.zeros((8, 8, 3), np.uint8), np.zeros(14)], "takes 18 values: PSM1/yaw"),
    ],
)
def test_bad_arguments_are_named(segmenter, arguments, message):
    with pytest.raises(ToolsegError, match=message):
        segmenter.step(*arguments)


@pytest.mark.parametrize(("device", "message"), [("gpu", "choose auto"), ("cuda:99", "not avail")])
def test_a_bad_device_is_named(tiny_model, device, message):
    with pytest.raises(ToolsegError, match=message):
        Segmenter.load(tiny_model, device)


def test_weights_that_give_nan_are_an_error_and_not_a_blank_mask(tmp_path):
    network = random_network()
    network.backbone.head[1].bias.data.fill_(torch.nan)
    network.to_file().write(tmp_path / "model")
    with pytest.raises(ToolsegError, match="not finite"):
        Segmenter.load(tmp_path / "model")
