"""Every way that a Segmenter can run."""

import pytest
import torch

from toolseg_ros import Segmenter
from toolseg_ros.inference.torch_backend import TorchBackend
from toolseg_ros.models import ModelFile

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

PATHS = ["cpu", "cuda code on the cpu", pytest.param("cuda", marks=needs_cuda)]


def load(path, model=None):
    if path in ("cpu", "cuda"):
        return Segmenter.load(model, path, threads=1)
    file = ModelFile.read(model)
    return Segmenter(file.spec, TorchBackend(file, "cpu"))


class FunctionBackend:
    """In a network's place, a function from the shrunk picture to logits (outputs, h, w)."""

    description = "cpu (a function)"

    def __init__(self, function):
        self._function = function

    def step(self, frame, joints, reset):
        self._logits = self._function(frame)[0]

    def logits(self):
        return self._logits

    def step_all(self, inputs, workers):
        return (self._function(given.frame)[0] for given in inputs)

    def twin(self):
        return FunctionBackend(self._function)
