"""A network as ONNX graphs."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence

import onnx
import torch
from torch import Tensor, nn

from toolseg_ros.models import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.models.streaming import StreamingStep


def streaming_graph(file: ModelFile) -> onnx.ModelProto:
    """Export `StreamingStep`: frame, joints, reset, state_N in; logits, next_state_N out."""
    step = StreamingStep(Network.from_file(file))
    inputs = step.blank_inputs()
    states = [f"state_{index}" for index in range(len(inputs) - 3)]
    names = ["frame", "joints", "reset", *states]
    graph = trace(step, step, inputs, names, ["logits", *(f"next_{name}" for name in states)])
    onnx.helper.set_model_props(graph, {"toolseg_export": "1", "spec": file.spec.model_dump_json()})
    for port, tensor in zip(graph.graph.output, step(*inputs), strict=True):
        for side, length in zip(port.type.tensor_type.shape.dim, tensor.shape, strict=True):
            side.dim_value = length  # The tracer leaves some as unknown.
    return graph


def describe_ports(model: onnx.ModelProto) -> Iterator[str]:
    """Yield a line for each input and output, with its type and shape."""
    for direction, ports in (("in", model.graph.input), ("out", model.graph.output)):
        for port in ports:
            tensor = port.type.tensor_type
            kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
            shape = [side.dim_value for side in tensor.shape.dim]
            yield f"  {direction:4}{port.name:14}{kind:8}{shape}"


def cpu_graphs(file: ModelFile) -> dict[str, bytes]:
    """Export `Network.per_frame` and `Network.predict` apart, so that neither copies any state."""
    network = Network.from_file(file)
    inputs = StreamingStep(network).blank_inputs()[:2]
    with torch.no_grad():
        features = zip(network.per_frame(*inputs), network.spans, strict=True)
    histories = [feature.new_zeros(1, span, *feature.shape[1:]) for feature, span in features]
    names = [f"level_{index}" for index in range(len(histories))]

    def predict(*histories: Tensor) -> Tensor:
        return network.predict(list(histories))[:, -1, 0]

    graphs = {
        "per_frame": trace(network, network.per_frame, inputs, ["frame", "joints"], names),
        "predict": trace(network, predict, histories, names, ["logits"]),
    }
    return {name: graph.SerializeToString() for name, graph in graphs.items()}


def trace(
    owner: nn.Module,
    function: Callable[..., object],
    examples: Sequence[Tensor],
    inputs: list[str],
    outputs: list[str],
) -> onnx.ModelProto:
    """Export a function that uses `owner`'s weights. Inputs that it ignores are left out."""
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns that shapes become constants, which is what is wanted.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Calling(owner, function).eval(),
            tuple(examples),
            graph,  # type: ignore[arg-type]
            input_names=inputs,
            output_names=outputs,
            opset_version=17,
            dynamo=False,  # tracing is several times quicker, which a cold start needs
        )
    return onnx.load_from_string(graph.getvalue())


class _Calling(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.owner, self.function = owner, function

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs)
