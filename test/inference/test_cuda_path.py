import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support.fast_paths import needs_cuda
from support.networks import random_network, random_stream

from toolseg_ros import Segmenter
from toolseg_ros.inference.backends import pytorch
from toolseg_ros.inference.backends.cuda_graph import fold_batch_norms
from toolseg_ros.models.streaming import StreamingStep
from toolseg_ros.stream import Canvas, write_levels

on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


@on_each_device
@pytest.mark.parametrize("shape", [(1080, 1920), (481, 641), (150, 200), (40, 50), (1, 1)])
def test_enlarging_on_the_device_follows_the_specification(device, shape):
    logits = np.random.default_rng(0).normal(0, 6, (112, 144)).astype(np.float32)
    expected, canvas = np.empty(shape, np.uint8), Canvas(shape, np.s_[:, :])
    write_levels(logits, expected)
    levels = pytorch.DeviceLogits([torch.tensor(logits, device=device)]).draw(canvas, binary=False)
    difference = abs(levels.astype(int) - expected)
    assert difference.max() <= 2 and difference.mean() < 0.3  # OpenCV rounds in fixed point.


@on_each_device
def test_kept_masks_stay_intact_and_pin_a_bounded_amount(device):
    images = [torch.full((4, 4), n, dtype=torch.uint8, device=device) for n in range(40)]
    kept = [pytorch.download(image) for image in images]
    assert [mask.mean() for mask in kept] == list(range(40))
    assert 0 < sum(not mask.flags.owndata for mask in kept) <= pytorch.PINNED_IMAGES
    first = weakref.ref(kept[0])
    kept.clear()
    assert first() is None and not pytorch.download(images[0]).flags.owndata


# The ResNet's first norm follows a whole block, and so stays.
@pytest.mark.slow
@pytest.mark.parametrize(("encoder", "left"), [("mobilenetv3_small_050", 0), ("resnet10t", 1)])
def test_folding_removes_batch_norms_and_keeps_the_logits(encoder, left):
    step = StreamingStep(random_network(encoder=encoder)).eval()
    frames, joints = map(torch.tensor, random_stream(1))
    inputs = frames, joints, *step.blank_inputs()[2:]
    expected = step(*inputs)[0]
    fold_batch_norms(step)
    assert sum(isinstance(layer, torch.nn.BatchNorm2d) for layer in step.modules()) == left
    torch.testing.assert_close(step(*inputs)[0], expected, atol=1e-3, rtol=0)


@pytest.mark.slow
@needs_cuda
def test_twins_keep_masking_on_other_threads_while_models_load(tiny_model):
    segmenter, loaded = Segmenter.load(tiny_model, "cuda"), threading.Event()

    def masks(seed):
        twin = segmenter.twin()
        return [twin.step(*inputs) for inputs in zip(*random_stream(4, seed), strict=True)]

    def keep_masking(seed, expected):
        while not loaded.is_set():
            np.testing.assert_equal(masks(seed), expected)

    with ThreadPoolExecutor() as pool:
        streams = [pool.submit(keep_masking, seed, masks(seed)) for seed in range(2)]
        try:
            list(pool.map(Segmenter.load, [tiny_model] * 2, ["cuda"] * 2))
        finally:
            loaded.set()
        for stream in streams:
            stream.result()
