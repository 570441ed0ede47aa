"""The streaming step as an ONNX graph."""

import io
import warnings

import torch

from toolseg_ros.models.file import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.models.streaming import StreamingStep


def to_onnx(file: ModelFile) -> bytes:
    """Export `StreamingStep`: frame, joints, reset, state_N in; logits, next_state_N out."""
    step = StreamingStep(Network.from_file(file)).eval()
    inputs = step.blank_inputs()
    states = [f"state_{index}" for index in range(len(inputs) - 3)]
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns that shapes become constants, which is what is wanted.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            step,
            inputs,
            graph,  # type: ignore[arg-type]
            input_names=["frame", "joints", "reset", *states],
            output_names=["logits", *(f"next_{name}" for name in states)],
            opset_version=17,
            dynamo=False,  # tracing is several times quicker, which a cold start needs
        )
    return graph.getvalue()
