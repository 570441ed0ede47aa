"""Every way that a Segmenter can run."""

import pytest
import torch

from toolseg_ros import Segmenter
from toolseg_ros.inference.backends import Logits
from toolseg_ros.inference.backends.cuda_graph import CudaGraphBackend
from toolseg_ros.inference.backends.pytorch import TorchBackend
from toolseg_ros.models import ModelFile

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

PATHS = ["cpu", "pytorch", "cuda code on the cpu", pytest.param("cuda", marks=needs_cuda)]


def load(path, model=None):
    if path in ("cpu", "cuda"):
        return Segmenter.load(model, path, threads=1)
    file = ModelFile.read(model)
    if path == "pytorch":
        return Segmenter(file.spec, TorchBackend(file, "cpu", threads=1, bfloat16=False))
    return Segmenter(file.spec, CudaGraphBackend(file, "cpu"))


class FunctionBackend:
    """In a network's place, a function from the shrunk picture to logits (outputs, h, w)."""

    description = "cpu (a function)"
    window, needs_warm_up = 1, False

    def __init__(self, function):
        self._function = function

    def step(self, given):
        return Logits(self._function(given.frame))

    def step_all(self, inputs, workers):
        return map(self.step, inputs)

    def twin(self):
        return self
