"""`preprocess.write_levels` in torch, and a quick way from the GPU to the caller's hands."""

import weakref

import torch
import torch.nn.functional as F
from torch import Tensor

from toolseg_ros.arrays import Mask
from toolseg_ros.stream import LOGIT_STEPS, needs_tripling

PINNED_IMAGES = 16
_lent: set[int] = set()  # No lock guards it, as the collector may run a finalizer anywhere.


def write_levels(logits: Tensor, out: Tensor) -> None:
    """Fill uint8 `out` with the enlarged (h, w) logits, which are over 127 on an instrument."""
    maps = logits[None, None]
    if needs_tripling(len(logits), len(out)):
        maps = F.interpolate(maps, scale_factor=3, mode="bilinear")
    levels = (maps * LOGIT_STEPS + 128).clamp(0, 255).floor()
    out.copy_(F.interpolate(levels, out.shape, mode="bilinear").round()[0, 0])


def download(image: Tensor) -> Mask:
    """Wait for an image on the device, and return it as a new array.

    The array is pinned memory, which the GPU fills with no copy on the CPU. That memory cannot be
    swapped out, so a caller who keeps many masks gets ordinary arrays after the first few.
    """
    staged = torch.empty(image.shape, dtype=image.dtype, pin_memory=image.is_cuda)
    array: Mask = staged.copy_(image).numpy()
    if len(_lent) >= PINNED_IMAGES:
        return array.copy()
    _lent.add(id(array))
    weakref.finalize(array, _lent.discard, id(array))
    return array
