"""The plain PyTorch back end, for any device, and logits that stay on a GPU."""

import copy
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.inference.backends.base import Input, Logits
from toolseg_ros.inference.concurrency import Workers
from toolseg_ros.models import ModelFile
from toolseg_ros.models.layers import cpu_has_bf16
from toolseg_ros.models.network import Network
from toolseg_ros.models.streaming import BatchedStream
from toolseg_ros.stream import LOGIT_STEPS, Canvas, needs_tripling

BATCH_SIZES = {"cpu": 4, "cuda": 16}
"""On a GPU, a batch launches no more kernels than a frame does."""
PINNED_IMAGES = 16
_lent: set[int] = set()  # No lock guards it, as the collector may run a finalizer anywhere.


class TorchBackend:
    """Runs the network as it is. That suits one whose time goes on large matrix products."""

    needs_warm_up = False

    def __init__(self, file: ModelFile, device: str, threads: int, bfloat16: bool) -> None:
        details = ["PyTorch", *["bfloat16"] * bfloat16, *[f"{threads} threads"] * (device == "cpu")]
        self.description = f"{device} ({', '.join(details)})"
        self._device, self._threads, self._bfloat16 = torch.device(device), threads, bfloat16
        self._network = Network.from_file(file).to(device)
        for layer in self._network.modules():
            if bfloat16 and isinstance(layer, nn.Linear):
                layer.bfloat16()  # Once, where autocast would do it at every step.
        self._stream = BatchedStream(self._network)
        self.window = max(self._network.spans)

    def step(self, given: Input) -> Logits:
        return self._advance(self._stream, [given], self._threads)[0]

    def step_all(self, inputs: Iterable[Input], workers: Workers) -> Iterator[Logits]:
        stream, inputs = BatchedStream(self._network), iter(inputs)
        while batch := list(islice(inputs, BATCH_SIZES[self._device.type])):
            yield from self._advance(stream, batch, workers.count)

    def twin(self) -> "TorchBackend":
        twin = copy.copy(self)
        twin._stream = BatchedStream(self._network)
        return twin

    def _advance(self, stream: BatchedStream, batch: Sequence[Input], threads: int) -> list[Logits]:
        *arrays, resets = zip(*batch, strict=True)
        frames, joints = (torch.from_numpy(np.stack(each)).to(self._device) for each in arrays)
        callers = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            with torch.autocast(self._device.type, torch.bfloat16, self._bfloat16):
                logits = stream.advance(frames, joints, resets).float().contiguous()
        finally:
            torch.set_num_threads(callers)
        return [self._logits(each) for each in logits]

    def _logits(self, planes: Tensor) -> Logits:
        return DeviceLogits(planes) if planes.is_cuda else Logits(planes.numpy())


def has_bfloat16(device: str) -> bool:
    """Tell whether the device computes in bfloat16 itself. Emulation is slower than float32."""
    return cpu_has_bf16() if device == "cpu" else torch.cuda.get_device_capability(device)[0] >= 8


class DeviceLogits(Logits):
    """Enlarged where they are, so that only the finished image leaves the GPU."""

    def __init__(self, planes: Iterable[Tensor]) -> None:
        self._tensors = list(planes)

    def __getitem__(self, output: int) -> Floats:
        return self._tensors[output].cpu().numpy()

    def with_mask(self, plane: Floats) -> Logits:
        first, *others = self._tensors
        return DeviceLogits([torch.tensor(plane, device=first.device), *others])

    def draw(self, canvas: Canvas, binary: bool) -> Mask:
        levels = self._tensors[0].new_zeros(canvas.shape, dtype=torch.uint8)
        _write_levels(self._tensors[0], levels[canvas.picture])
        return download(levels.gt_(127).mul_(255) if binary else levels)


def _write_levels(logits: Tensor, out: Tensor) -> None:
    """Do as `stream.write_levels` does, in torch."""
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
