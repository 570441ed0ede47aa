"""The GPU back end for small networks, whose time is the number of their kernels.

All of it but the capture itself also runs on the CPU, for tests.
"""

import threading
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from toolseg_ros.inference.backends.base import Input, Logits
from toolseg_ros.inference.backends.pytorch import DeviceLogits, TorchBackend
from toolseg_ros.models import ModelFile
from toolseg_ros.models.streaming import StreamingStep

Function = Callable[..., Sequence[Tensor]]

_WARM_UPS = 2  # cuDNN and cuBLAS set themselves up on first use, which a capture forbids.
_CAPTURING = threading.Lock()  # torch allows one capture at a time in a process.


class CudaGraphBackend(TorchBackend):
    """Runs a step as one CUDA graph: a single launch in place of several hundred.

    It stays in float32, as float16 only adds kernels. A step replaces the state and never writes
    into it, so twins may start from the same one.
    """

    needs_warm_up = True

    def __init__(self, file: ModelFile, device: str) -> None:
        super().__init__(file, device, threads=1, bfloat16=False)
        step = StreamingStep(self._network).eval()
        fold_batch_norms(step)
        packed = _PackedStep(step)
        self._run = _captured(packed, packed.blanks)
        self._state = packed.blanks[-1]

    def step(self, given: Input) -> Logits:
        numbers = torch.from_numpy(np.append(given.joints, np.float32(given.reset)))
        logits, self._state = self._run(torch.from_numpy(given.frame), numbers, self._state)
        return self._logits(logits)

    def _logits(self, planes: Tensor) -> Logits:
        return DeviceLogits(planes)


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


def _captured(function: Function, examples: Sequence[Tensor]) -> Function:
    """Return `function` for inputs shaped like `examples`. Any thread may call the result.

    Other threads may go on using the GPU meanwhile, as they do while the node changes its model.
    """
    device = examples[0].device
    if device.type != "cuda":
        return function
    inputs = [example.clone() for example in examples]
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
    with _CAPTURING, torch.cuda.device(device):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UPS):
                function(*inputs)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = function(*inputs)
    return _Replay(function, graph, inputs, outputs)


class _Replay:
    """Copies in and out of the graph's fixed tensors, so that callers share nothing."""

    def __init__(
        self,
        function: Function,
        graph: torch.cuda.CUDAGraph,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
    ) -> None:
        self._function = function  # The graph reads its weights, but does not keep them alive.
        self._graph, self._inputs, self._outputs = graph, inputs, outputs
        self._lock = threading.Lock()

    def __call__(self, *values: Tensor) -> list[Tensor]:
        # One stream for every caller: the order of queueing is then the order of running.
        with self._lock:
            for fixed, value in zip(self._inputs, values, strict=True):
                fixed.copy_(value, non_blocking=True)
            self._graph.replay()
            return [output.clone() for output in self._outputs]


def fold_batch_norms(step: StreamingStep) -> None:
    """Merge each batch norm that directly follows a convolution into it."""
    feeds = _convolutions_feeding_norms(step)
    for parent in list(step.modules()):
        for (first, convolution), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(norm, nn.BatchNorm2d) and feeds.get(norm) is convolution:
                setattr(parent, first, fuse_conv_bn_eval(feeds[norm], norm))
                setattr(parent, second, getattr(norm, "act", nn.Identity()))  # timm's hold one.


@torch.no_grad()
def _convolutions_feeding_norms(step: StreamingStep) -> dict[nn.Module, nn.Conv2d]:
    """Watch one step, as the order in which layers are declared proves nothing."""
    made: list[tuple[nn.Conv2d, Tensor]] = []
    feeds: dict[nn.Module, nn.Conv2d] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            made[:] = [(layer, output)]
        elif made and inputs[0] is made[0][1]:
            feeds[layer] = made[0][0]

    layers = [each for each in step.modules() if isinstance(each, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [layer.register_forward_hook(watch) for layer in layers]
    step(*step.blank_inputs())
    for hook in hooks:
        hook.remove()
    return feeds
