"""The CUDA back end: PyTorch. All of it but the graph capture also runs on the CPU, for tests."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from toolseg_ros.arrays import Floats, Joints, Mask, Rgb
from toolseg_ros.inference import device_pixels
from toolseg_ros.inference.backend import Input
from toolseg_ros.inference.cuda_graph import captured
from toolseg_ros.inference.folding import fold_batch_norms
from toolseg_ros.inference.workers import Workers
from toolseg_ros.models import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.models.streaming import BatchedStream, StreamingStep
from toolseg_ros.stream import Canvas

BATCH_SIZE = 16


class TorchBackend:
    """Keeps the state on the device. The small frame goes in, and the finished mask comes out.

    It stays in float32: a step's time is the number of its kernels, to which float16 only adds.
    """

    def __init__(self, file: ModelFile, device: str) -> None:
        self.description = f"{device} (PyTorch)"
        step = StreamingStep(Network.from_file(file)).eval()
        fold_batch_norms(step)
        self._network, self._device = step.network, torch.device(device)
        packed = _PackedStep(step.to(device))
        self._run = captured(packed, packed.blanks)
        self._state = packed.blanks[-1]

    def step(self, frame: Rgb, joints: Joints, reset: bool) -> None:
        numbers = torch.from_numpy(np.append(joints, np.float32(reset)))
        self._logits, self._state = self._run(torch.from_numpy(frame), numbers, self._state)

    def step_all(self, inputs: Iterable[Input], workers: Workers) -> Iterator[Floats]:
        def upload(arrays: Sequence[Rgb | Joints]) -> Tensor:
            return torch.from_numpy(np.stack(arrays)).to(self._device)

        # A batch launches no more kernels than a frame does.
        stream, inputs = BatchedStream(self._network), iter(inputs)
        while batch := list(islice(inputs, BATCH_SIZE)):
            frames, joints, resets = zip(*batch, strict=True)
            yield from stream.advance(upload(frames), upload(joints), resets).cpu().numpy()

    def logits(self) -> Floats:
        return self._logits.cpu().numpy()

    def draw(self, canvas: Canvas, binary: bool, logits: Floats | None = None) -> Mask:
        source = self._logits if logits is None else torch.tensor(logits, device=self._device)
        levels = source.new_zeros(canvas.shape, dtype=torch.uint8)
        device_pixels.write_levels(source, levels[canvas.picture])
        return device_pixels.download(levels.gt_(127).mul_(255) if binary else levels)

    def twin(self) -> "TorchBackend":
        return copy.copy(self)  # A step replaces the state, and never writes into it.


class _PackedStep(nn.Module):
    """Takes `reset` after the joints, and the state as one vector: each input costs a launch."""

    def __init__(self, step: StreamingStep) -> None:
        super().__init__()
        self.step = step
        frame, joints, reset, *state = step.blank_inputs()
        self.shapes = [part.shape for part in state]
        self.blanks = frame[0], torch.cat([joints[0], reset]), _pack(state, joints)

    @torch.no_grad()
    def forward(self, frame: Tensor, numbers: Tensor, packed: Tensor) -> list[Tensor]:
        parts = packed.split([shape.numel() for shape in self.shapes])  # type: ignore[no-untyped-call]
        state = map(Tensor.view, parts, self.shapes)
        logits, *kept = self.step(frame[None], numbers[None, :-1], numbers[-1:] > 0, *state)
        return [logits[0], _pack(kept, numbers)]


def _pack(state: list[Tensor], like: Tensor) -> Tensor:
    return torch.cat([part.flatten() for part in state]) if state else like.new_zeros(0)
