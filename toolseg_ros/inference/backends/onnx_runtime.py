"""The CPU back end: ONNX Runtime."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Floats
from toolseg_ros.inference.backends.base import Input, Logits
from toolseg_ros.inference.backends.onnx_graphs import Graph, graphs_for
from toolseg_ros.inference.concurrency import Workers
from toolseg_ros.models import ModelFile

# Its official builds report usage to their maker unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


class Session:
    """A graph and its weights, compiled for this machine's CPU. Any thread may run it."""

    def __init__(self, graph: Graph, weights: Mapping[str, NDArray[Any]], threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # By default idle threads spin for milliseconds, which doubles a step's time beside other
        # work. A spin that only bridges two operators is a tenth quicker than none, but is recent.
        if tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 32):
            options.add_session_config_entry("session.intra_op.spin_duration_us", "10")
        else:
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Given before it optimises, so it folds them as it would a graph's own. It borrows them.
        self._weights = [
            onnxruntime.OrtValue.ortvalue_from_numpy(weights[name].astype(np.float32))
            for name in graph.weights
        ]
        options.add_external_initializers(graph.weights, self._weights)
        self._session = onnxruntime.InferenceSession(graph.onnx, options, ["CPUExecutionProvider"])
        self.inputs = {port.name: port.shape for port in self._session.get_inputs()}

    def run(self, **values: NDArray[Any]) -> list[Floats]:
        """Return every output. Values that the graph has no input for are passed over."""
        return list(self._session.run(None, {name: values[name] for name in self.inputs}))


class OnnxBackend:
    """Encodes each frame once, keeps its features in rings, and predicts from views of those."""

    needs_warm_up = True

    def __init__(self, file: ModelFile, threads: int) -> None:
        self.description = f"cpu (ONNX Runtime, {threads} threads)"
        self._graphs, self._weights = graphs_for(file), file.weights
        self._halves = _Halves(self._graphs, self._weights, threads)
        self._rings = self._halves.new_rings()
        self.window = max(ring.span for ring in self._rings)

    def step(self, given: Input) -> Logits:
        features, reset = self._halves.encode(given)
        pairs = zip(self._rings, features, strict=True)
        return self._halves.predict([ring.push(new, reset) for ring, new in pairs])

    def step_all(self, inputs: Iterable[Input], workers: Workers) -> Iterator[Logits]:
        # A core for each frame wastes less than all cores on one, whose layers are small.
        halves = _Halves(self._graphs, self._weights, threads=1)
        rings = halves.new_rings()
        histories = (
            [ring.push(new, reset).copy() for ring, new in zip(rings, features, strict=True)]
            for features, reset in workers.lazy_map(halves.encode, inputs)
        )
        return workers.lazy_map(halves.predict, histories)

    def twin(self) -> "OnnxBackend":
        twin = copy.copy(self)
        twin._rings = self._halves.new_rings()
        return twin


class _Halves:
    """The network's two graphs, which hold no state."""

    def __init__(
        self, graphs: Mapping[str, Graph], weights: Mapping[str, NDArray[Any]], threads: int
    ) -> None:
        self._per_frame = Session(graphs["per_frame"], weights, threads)
        self._predict = Session(graphs["predict"], weights, threads)

    def new_rings(self) -> list["_Ring"]:
        return [_Ring(*shape[1:]) for shape in self._predict.inputs.values()]

    def encode(self, given: Input) -> tuple[list[Floats], bool]:
        """Return a frame's features, and whether it is a reset."""
        return self._per_frame.run(frame=given.frame[None], joints=given.joints[None]), given.reset

    def predict(self, histories: list[Floats]) -> Logits:
        levels = dict(zip(self._predict.inputs, histories, strict=True))
        return Logits(self._predict.run(**levels)[0])


class _Ring:
    """Holds each feature twice, a span apart, so that the last `span` always lie in a row."""

    def __init__(self, span: int, *shape: int) -> None:
        self._slots = np.zeros((2 * span, *shape), np.float32)
        self.span, self._oldest = span, 0

    def push(self, feature: Floats, reset: bool) -> Floats:
        """Add a feature, which after a reset stands in for the past too, and view the history."""
        self._slots[np.s_[:] if reset else np.s_[self._oldest :: self.span]] = feature
        self._oldest = (self._oldest + 1) % self.span
        return self._slots[None, self._oldest : self._oldest + self.span]
