"""Small layers that the networks share."""

import re
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

MIN_CONTRAST = 4.0
"""Grey levels. Below this a picture is noise, and is not amplified further."""


def standardise(frames: Tensor) -> Tensor:
    """Turn uint8 (N, H, W, 3) into (N, 3, H, W) with zero mean and about unit variance.

    Each frame uses its own statistics, so exposure and haze matter little, and no frame
    depends on another.
    """
    images = frames.permute(0, 3, 1, 2).float()
    centred = images - images.mean((1, 2, 3), keepdim=True)
    variance = (centred * centred).mean((1, 2, 3), keepdim=True)
    return centred * torch.rsqrt(variance + MIN_CONTRAST**2)


@cache
def cpu_has_bf16() -> bool:
    """Tell whether bfloat16 is quicker than float32 on this CPU, and not emulated."""
    return bool(re.search(r"\b(avx512_|amx_)?bf16\b", Path("/proc/cpuinfo").read_text()))


def last_frames(history: Tensor, count: int) -> Tensor:
    """Take the end of a (B, T, ...) history. Its first frame stands in for missing ones."""
    missing = count - history.shape[1]
    if missing <= 0:
        return history[:, -count:]
    return torch.cat([history[:, :1]] * missing + [history], dim=1)


def conv_block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Convolution, batch norm and ReLU, in two dimensions."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
