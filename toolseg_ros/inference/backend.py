"""What runs the network, and how one is chosen."""

import ctypes
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from toolseg_ros.arrays import Floats, Joints, Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.workers import Workers
from toolseg_ros.models import ModelFile
from toolseg_ros.stream import Canvas, write_levels, write_mask


class Input(NamedTuple):
    """What the network takes for one frame."""

    frame: Rgb
    """Of the network's input size."""
    joints: Joints
    reset: bool


class Logits:
    """One frame's logits, (outputs, h, w) with the mask's first. They never change."""

    def __init__(self, planes: Iterable[Floats]) -> None:
        self._planes = list(planes)

    def __getitem__(self, output: int) -> Floats:
        return self._planes[output]

    def with_mask(self, plane: Floats) -> "Logits":
        """Put other logits in the place of the mask's."""
        return Logits([plane, *self._planes[1:]])

    def draw(self, canvas: Canvas, binary: bool) -> Mask:
        """Enlarge the mask's logits into a new image, as `write_mask` or `write_levels` does."""
        image = np.zeros(canvas.shape, np.uint8)
        (write_mask if binary else write_levels)(self[0], image[canvas.picture])
        return image


class Backend(Protocol):
    """A compiled network with the state of one stream."""

    description: str

    def step(self, frame: Rgb, joints: Joints, reset: bool) -> None:
        """Take a frame of the network's input size. A GPU may still be at work on return."""

    def step_all(self, inputs: Iterable[Input], workers: Workers) -> Iterator[Floats]:
        """Yield the logits of a stream of its own, whose frames need not wait for each other."""

    def logits(self) -> Floats:
        """Return the last step's logits, at the network's own size."""

    def draw(self, canvas: Canvas, binary: bool, logits: Floats | None = None) -> Mask:
        """Enlarge them, or `logits`, into a new image, as `write_mask` or `write_levels` does."""

    def twin(self) -> "Backend":
        """Share the compiled network with another stream."""


def open_backend(file: ModelFile, device: str, threads: int) -> Backend:
    """Compile a model for `device`. Only the chosen back end is imported."""
    if resolve_device(device) == "cpu":
        from toolseg_ros.inference.onnx_backend import OnnxBackend

        return OnnxBackend(file, threads)
    from toolseg_ros.inference.torch_backend import TorchBackend

    return TorchBackend(file, resolve_device(device))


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
