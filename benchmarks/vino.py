"""OpenVINO, a back end for the peer, with its telemetry left out."""

import sys

# Importing OpenVINO's converter reports usage to its maker. The rest works without it.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


def open_request(graph: bytes, threads: int) -> openvino.InferRequest:
    """Compile an ONNX graph for the lowest latency on this machine's CPU."""
    core = openvino.Core()
    settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    return core.compile_model(core.read_model(graph), "CPU", settings).create_infer_request()
