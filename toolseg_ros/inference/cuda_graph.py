"""A function of tensors as one CUDA graph: a single launch in place of several hundred."""

import threading
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Function = Callable[..., Sequence[Tensor]]

_WARM_UPS = 2  # cuDNN and cuBLAS set themselves up on first use, which a capture forbids.
_CAPTURING = threading.Lock()  # torch allows one capture at a time in a process.


def captured(function: Function, examples: Sequence[Tensor]) -> Function:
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
