import dataclasses

import cv2
import numpy as np
import pytest
from support.fast_paths import FunctionBackend, needs_cuda
from support.networks import random_network, random_stream

from toolseg_ros import Segmenter
from toolseg_ros.inference.backends import Logits
from toolseg_ros.inference.backends.cuda_graph import CudaGraphBackend
from toolseg_ros.models import Architecture, ModelSpec
from toolseg_ros.models.spec import OUTPUTS
from toolseg_ros.stream import LOGIT_STEPS

PICTURES = random_stream(3, size=(333, 250))[0]


def colour_logits(frame):
    """Five smooth planes that cross each other, and zero, all over the picture."""
    red, green, blue = (frame[::8, ::8].transpose(2, 0, 1).astype(np.float32) - 140) / 8
    return np.stack([red + green - blue, red, green, blue, red - blue])


def segmenter(outputs=OUTPUTS):
    spec = ModelSpec(architecture=Architecture(outputs=outputs))
    return Segmenter(spec, FunctionBackend(lambda frame: colour_logits(frame)[: len(outputs)]))


def on_device(device):
    file = random_network(outputs=OUTPUTS[:4]).to_file()
    return Segmenter(file.spec, CudaGraphBackend(file, device))


@pytest.mark.slow
@pytest.mark.parametrize("where", ["host", "cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_pixels_part_is_the_likeliest_of_the_three_inside_the_mask(where):
    prediction = (segmenter() if where == "host" else on_device(where)).predict(PICTURES[0])
    enlarged = np.stack([cv2.resize(plane, (333, 250)) for plane in prediction.logits[1:4]])
    expected = (enlarged.argmax(axis=0) + 1) * 85 * (prediction.mask > 0)
    _, second, first = np.sort(enlarged, axis=0)
    clear = first - second > 2 / LOGIT_STEPS  # Nearer than that, rounding to bytes decides.
    assert len(set(expected[clear])) >= 3 and clear.mean() > 0.5
    assert np.array_equal(prediction.parts[clear], expected[clear])
    assert np.array_equal(prediction.parts > 0, prediction.mask > 0)
    assert set(np.unique(prediction.parts)) <= {0, 85, 170, 255}


def test_what_a_model_lacks_is_none():
    prediction = segmenter(OUTPUTS[:1]).predict(PICTURES[0])
    assert prediction.parts is prediction.arms is None
    assert np.array_equal(prediction.arms_image, prediction.mask & 64)


def test_an_image_is_drawn_once_and_only_when_read(monkeypatch):
    drawn, draw = [], Logits.draw
    monkeypatch.setattr(Logits, "draw", lambda *a, **k: drawn.append(1) or draw(*a, **k))
    prediction = segmenter().predict(PICTURES[0])
    assert not drawn
    assert prediction.mask is prediction.mask and len(drawn) == 1


def test_nothing_changes_a_prediction():
    stream, picture = segmenter(), PICTURES[0].copy()
    prediction, expected = stream.predict(picture), segmenter().predict(PICTURES[0])
    picture[:] = 0
    stream.predict(PICTURES[1, :99])
    stream.reset()
    prediction.draw_mask()[:] = 7
    for view in ("mask", "probability", "parts", "logits"):
        assert np.array_equal(getattr(prediction, view), getattr(expected, view))
        with pytest.raises(ValueError, match="read-only"):
            getattr(prediction, view)[0] = 1
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(prediction, view, None)


def test_step_gives_the_mask_as_an_array_of_the_callers_own():
    stream = segmenter()
    mask, probability = stream.step(PICTURES[0]), stream.probability()
    assert np.array_equal(mask, segmenter().predict(PICTURES[0]).mask)
    mask[:] = probability[:] = 1
    assert stream.probability().max() > 127
