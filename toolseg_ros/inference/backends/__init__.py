"""What runs a network, and how one is chosen.

| Model | On the CPU | On a GPU |
|---|---|---|
| `accurate` | `pytorch` | `pytorch` |
| Any other | `onnx_runtime` | `cuda_graph` |
"""

import ctypes
import re

from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.backends.base import Backend, Input, Logits
from toolseg_ros.inference.concurrency import usable_cores
from toolseg_ros.models import ModelFile

__all__ = ["Backend", "Input", "Logits", "open_backend", "resolve_device"]


def open_backend(file: ModelFile, device: str, threads: int | None = None) -> Backend:
    """Prepare a model for `device`. Only the chosen back end is imported."""
    device = resolve_device(device)
    if file.spec.architecture.network == "accurate":
        from toolseg_ros.inference.backends.pytorch import TorchBackend, has_bfloat16

        return TorchBackend(file, device, threads or usable_cores(), has_bfloat16(device))
    if device == "cpu":
        from toolseg_ros.inference.backends.onnx_runtime import OnnxBackend

        return OnnxBackend(file, threads or 2)
    from toolseg_ros.inference.backends.cuda_graph import CudaGraphBackend

    return CudaGraphBackend(file, device)


def resolve_device(device: str) -> str:
    """Turn a user's choice into `cpu` or `cuda:N`."""
    if device == "cpu":
        return device
    if device == "auto":
        return "cuda:0" if _gpu_count() else "cpu"
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if not match:
        raise ToolsegError(f"unknown device {device!r}: choose auto, cpu, cuda or cuda:N")
    index = int(match[1] or 0)
    if index >= _gpu_count():
        raise ToolsegError(f"device {device} is not available: torch sees {_gpu_count()} CUDA GPUs")
    return f"cuda:{index}"


def _gpu_count() -> int:
    # Looking for the driver first spares a machine without one the seconds that torch takes.
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
