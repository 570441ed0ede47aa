"""The GPU rows. They need no ROS, no ONNX and none of the readers of recordings."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers import UNET_SIZE, ResNetUNet, Step
from benchmarks.table import Row
from toolseg_ros import Segmenter
from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.evaluation import sample_pictures, time_calls
from toolseg_ros.inference.backends.pytorch import DeviceLogits
from toolseg_ros.stream import Canvas, Frame, shrink

SECONDS = 5
OFFLINE_FRAMES = 4096


def rows(model: Path | None) -> Iterator[Row]:
    """Time from a picture in host memory to its mask in host memory."""
    segmenter, card = Segmenter.load(model, "cuda"), torch.cuda.get_device_name()
    pictures = sample_pictures((1920, 1080))
    median, p99 = np.percentile(time_calls(segmenter.step, pictures, SECONDS), [50, 99])
    measured = f"median {median:.2f} ms, p99 {p99:.2f} ms"
    yield Row(f"`step` at 1080p on {card}", measured, "p99 1.8 ms on an H100", p99 <= 1.8)

    size = segmenter.spec.architecture.size
    shrinking = np.median(time_calls(lambda rgb: shrink(rgb, size), pictures, 1))
    yield Row("Of that, shrinking on the CPU", f"median {shrinking:.2f} ms")

    _offline_rate(segmenter)  # cuDNN sets itself up for the batch's size.
    rate = _offline_rate(segmenter)
    work = f"Offline, 960x544 frames into a {size[0]}x{size[1]} network, `segment_all`"
    yield Row(work, f"{rate:,.0f} frames/s", "2,660 frames/s", rate >= 2660)

    peer = np.percentile(time_calls(_compiled_unet(), pictures, SECONDS), [50, 99])
    yield Row(
        "The ResNet-18 U-Net at 320x256, float16 under `torch.compile`, with our resizing",
        f"median {peer[0]:.2f} ms, p99 {peer[1]:.2f} ms: ours takes {p99 / peer[1]:.0%}",
        "50%",
        p99 <= peer[1] / 2,
    )


def _offline_rate(segmenter: Segmenter) -> float:
    joints = np.full(len(segmenter.layout), np.nan, np.float32)
    frames = [Frame("", rgb, joints, False) for rgb in sample_pictures((960, 544))]
    began = time.perf_counter()
    deque(segmenter.segment_all(islice(cycle(frames), OFFLINE_FRAMES)), 0)
    return OFFLINE_FRAMES / (time.perf_counter() - began)


def _compiled_unet() -> Step:
    unet = ResNetUNet().cuda().eval()
    compiled = torch.compile(unet.to(memory_format=torch.channels_last), mode="reduce-overhead")

    @torch.no_grad()
    def step(rgb: Rgb) -> Mask:
        with torch.autocast("cuda", torch.float16):
            logits = compiled(torch.from_numpy(shrink(rgb, UNET_SIZE))[None].cuda())
        return DeviceLogits(logits.float()).draw(Canvas(rgb.shape[:2], np.s_[:, :]), binary=True)

    return step
