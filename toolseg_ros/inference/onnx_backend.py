"""The CPU back end: ONNX Runtime."""

import copy
import os
from collections.abc import Iterable, Iterator

import numpy as np

from toolseg_ros.arrays import Floats, Joints, Mask, Rgb
from toolseg_ros.inference.backend import Input
from toolseg_ros.inference.graph_cache import cached_graphs
from toolseg_ros.inference.workers import Workers
from toolseg_ros.models import ModelFile
from toolseg_ros.stream import Canvas, write_levels, write_mask

# Its official builds report usage to their maker unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def open_session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    """Compile an ONNX graph for this machine's CPU."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # By default idle threads spin for milliseconds, which doubles a step's time beside other work.
    # A spin that only bridges two operators is a tenth quicker than none, but is a recent option.
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 32):
        options.add_session_config_entry("session.intra_op.spin_duration_us", "10")
    else:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnnxBackend:
    """Encodes each frame once, keeps its features in rings, and predicts from views of those."""

    def __init__(self, file: ModelFile, threads: int) -> None:
        self.description = f"cpu (ONNX Runtime, {threads} threads)"
        self._graphs = cached_graphs(file)
        self._halves = _Halves(self._graphs, threads)
        self._rings = self._halves.new_rings()

    def step(self, frame: Rgb, joints: Joints, reset: bool) -> None:
        features, _ = self._halves.encode(Input(frame, joints, reset))
        pairs = zip(self._rings, features, strict=True)
        self._logits = self._halves.predict([ring.push(new, reset) for ring, new in pairs])

    def step_all(self, inputs: Iterable[Input], workers: Workers) -> Iterator[Floats]:
        # A core for each frame wastes less than all cores on one, whose layers are small.
        halves = _Halves(self._graphs, threads=1)
        rings = halves.new_rings()
        histories = (
            [ring.push(new, reset).copy() for ring, new in zip(rings, features, strict=True)]
            for features, reset in workers.lazy_map(halves.encode, inputs)
        )
        return workers.lazy_map(halves.predict, histories)

    def logits(self) -> Floats:
        return self._logits

    def draw(self, canvas: Canvas, binary: bool, logits: Floats | None = None) -> Mask:
        image = np.zeros(canvas.shape, np.uint8)
        write = write_mask if binary else write_levels
        write(self._logits if logits is None else logits, image[canvas.picture])
        return image

    def twin(self) -> "OnnxBackend":
        twin = copy.copy(self)
        twin._rings = self._halves.new_rings()
        return twin


class _Halves:
    """The network's two graphs. They hold no state, so any thread may run them."""

    def __init__(self, graphs: dict[str, bytes], threads: int) -> None:
        self._per_frame = open_session(graphs["per_frame"], threads)
        self._predict = open_session(graphs["predict"], threads)
        self._takes_joints = len(self._per_frame.get_inputs()) > 1
        self._levels = {port.name: port.shape[1:] for port in self._predict.get_inputs()}

    def new_rings(self) -> list["_Ring"]:
        return [_Ring(*shape) for shape in self._levels.values()]

    def encode(self, given: Input) -> tuple[list[Floats], bool]:
        """Return a frame's features, and whether it is a reset."""
        joints = {"joints": given.joints[None]} if self._takes_joints else {}
        feeds = {"frame": given.frame[None], **joints}
        return self._per_frame.run(list(self._levels), feeds), given.reset

    def predict(self, histories: list[Floats]) -> Floats:
        logits: Floats = self._predict.run(None, dict(zip(self._levels, histories, strict=True)))[0]
        return logits[0, ...]


class _Ring:
    """Holds each feature twice, a span apart, so that the last `span` always lie in a row."""

    def __init__(self, span: int, *shape: int) -> None:
        self._slots = np.zeros((2 * span, *shape), np.float32)
        self._span, self._oldest = span, 0

    def push(self, feature: Floats, reset: bool) -> Floats:
        """Add a feature, which after a reset stands in for the past too, and view the history."""
        self._slots[np.s_[:] if reset else np.s_[self._oldest :: self._span]] = feature
        self._oldest = (self._oldest + 1) % self._span
        return self._slots[None, self._oldest : self._oldest + self._span]
