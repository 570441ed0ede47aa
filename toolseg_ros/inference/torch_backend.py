"""The CUDA back end: PyTorch. On the CPU it is the reference for the others."""

import numpy as np
import torch

from toolseg_ros.arrays import Floats, Joints, Rgb
from toolseg_ros.models.file import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.models.streaming import StreamingStep


class TorchBackend:
    """Keeps the state on the device; only the small frame and its logits cross over."""

    def __init__(self, step: StreamingStep, device: str) -> None:
        self._step = step
        self._device = device
        self._state = step.blank_inputs()[3:]
        self.description = f"{device} (PyTorch)"

    @classmethod
    def compile(cls, file: ModelFile, device: str, threads: int) -> "TorchBackend":
        torch.set_num_threads(threads)
        return cls(StreamingStep(Network.from_file(file)).to(device).eval(), device)

    def step(self, frame: Rgb, joints: Joints, reset: bool) -> Floats:
        inputs = [torch.tensor(x, device=self._device)[None] for x in (frame, joints, reset)]
        with torch.inference_mode():
            logits, *state = self._step(*inputs, *self._state)
        self._state = tuple(state)
        return np.asarray(logits[0].cpu())

    def twin(self) -> "TorchBackend":
        return TorchBackend(self._step, self._device)
