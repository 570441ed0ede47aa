"""The CPU back end: ONNX Runtime."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from toolseg_ros import models
from toolseg_ros.arrays import Floats, Joints, Rgb
from toolseg_ros.cache import cache_folder
from toolseg_ros.models.file import ModelFile
from toolseg_ros.outputs import staged

# Its official builds report usage to their maker unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


class OnnxBackend:
    """Feeds each step's state outputs back in as the next step's inputs."""

    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        self._session = session
        threads = session.get_session_options().intra_op_num_threads
        self.description = f"cpu (ONNX Runtime, {threads} threads)"
        # The export drops inputs that a network does not use.
        self._inputs = [port.name for port in session.get_inputs()]
        self._state = {
            port.name: np.zeros(port.shape, np.float32)
            for port in session.get_inputs()
            if port.name.startswith("state_")
        }

    @classmethod
    def compile(cls, file: ModelFile, threads: int) -> "OnnxBackend":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Between frames the cores belong to the camera driver and the control loop.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return cls(onnxruntime.InferenceSession(_graph(file), options, ["CPUExecutionProvider"]))

    def step(self, frame: Rgb, joints: Joints, reset: bool) -> Floats:
        given = {"frame": frame[None], "joints": joints[None], "reset": np.array([reset])}
        given |= self._state
        logits, *state = self._session.run(None, {name: given[name] for name in self._inputs})
        self._state = dict(zip(self._state, state, strict=True))
        return np.asarray(logits[0])

    def twin(self) -> "OnnxBackend":
        return OnnxBackend(self._session)


def _graph(file: ModelFile) -> bytes:
    """Export once for each model and version of the code, so that later starts need no torch."""
    key = hashlib.sha256((file.checksum() + file.spec.model_dump_json()).encode())
    exporter = Path(__file__).with_name("onnx_export.py")
    for source in [*sorted(Path(models.__file__).parent.glob("*.py")), exporter]:
        key.update(source.read_bytes())
    path = cache_folder("graphs") / key.hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, graph = stored[: key.digest_size], stored[key.digest_size :]
        if hashlib.sha256(graph).digest() == checksum:
            return graph
    from toolseg_ros.inference.onnx_export import to_onnx

    graph = to_onnx(file)
    with suppress(OSError), staged(path, overwrite=True) as draft:  # a home may be read-only
        draft.write_bytes(hashlib.sha256(graph).digest() + graph)
    return graph
