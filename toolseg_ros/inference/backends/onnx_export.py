"""Networks as ONNX graphs. Run this module to rewrite the graphs that ship with toolseg."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from toolseg_ros.inference.backends.onnx_graphs import SHIPPED, Graph, shipped_path, write_graphs
from toolseg_ros.models import PRIOR, ModelFile, ModelSpec
from toolseg_ros.models.network import Network
from toolseg_ros.models.prior import PriorBranch
from toolseg_ros.models.streaming import StreamingStep

OPSET = 18


def streaming_graph(file: ModelFile) -> onnx.ModelProto:
    """Export one step, with its weights and with its state as ports, for `toolseg export`."""
    step = StreamingStep(Network.from_file(file))
    frame, joints, reset, *state = step.blank_inputs()
    states = {f"state_{index}": part for index, part in enumerate(state)}
    parts = ["parts"] if "jaws" in file.spec.outputs else []

    def ports(*inputs: Tensor) -> list[Tensor]:
        logits, *kept = step(*inputs)
        return [logits[:, 0], *kept, *(logits[:, 1:4] for _ in parts)]

    inputs = {"frame": frame, "joints": joints, "reset": reset, **states}
    graph = export(step, ports, inputs, ["logits", *(f"next_{name}" for name in states), *parts])
    spec = file.spec.model_dump_json(exclude={"trained_on"})
    onnx.helper.set_model_props(graph, {"toolseg_export": "1", "spec": spec})
    return graph


def describe_ports(model: onnx.ModelProto) -> Iterator[str]:
    """Yield a line for each input and output, with its type and shape."""
    for direction, ports in (("in", model.graph.input), ("out", model.graph.output)):
        for port in ports:
            tensor = port.type.tensor_type
            kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
            shape = [side.dim_value for side in tensor.shape.dim]
            yield f"  {direction:4}{port.name:14}{kind:8}{shape}"


def weightless_graphs(file: ModelFile) -> dict[str, Graph]:
    """Export the prior branch, or a network in two halves so that neither copies any state."""
    if file.kind == "prior":
        return {"prior": _prior_graph()}
    network = Network.from_file(file)
    frame, joints, *_ = StreamingStep(network).blank_inputs()
    with torch.no_grad():
        features = zip(network.per_frame(frame, joints), network.spans, strict=True)
    levels = {
        f"level_{index}": feature.new_zeros(1, span, *feature.shape[1:])
        for index, (feature, span) in enumerate(features)
    }

    def predict(*histories: Tensor) -> Tensor:
        return network.predict(list(histories))[0, -1]

    given = {"frame": frame, "joints": joints}
    return {
        "per_frame": _weightless(network, network.per_frame, given, list(levels)),
        "predict": _weightless(network, predict, levels, ["logits"]),
    }


def export(
    owner: nn.Module,
    function: Callable[..., object],
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    shapes: Sequence[Any] = (),
) -> onnx.ModelProto:
    """Export a function that uses `owner`'s weights. Inputs that it ignores are left out.

    `shapes` names the sides that may vary, as `torch.export` takes them, for the first inputs.
    """
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    varying = (*shapes, *[None] * (len(inputs) - len(shapes)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They concern torch's own insides.
        program = torch.onnx.export(
            _Calling(owner, function).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamic_shapes=(varying,) if shapes else None,
            dynamo=True,
            optimize=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    used = {name for node in graph.node for name in node.input}
    for port in [port for port in graph.input if port.name not in used]:
        graph.input.remove(port)
    graph.ClearField("value_info")
    parts: list[Any] = [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")  # Stack traces, with this machine's paths.
    return model


def _weightless(
    owner: nn.Module,
    function: Callable[..., object],
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    shapes: Sequence[Any] = (),
) -> Graph:
    """Export the weights as inputs, which no optimiser can fold, then make those external data."""
    weights, calling = owner.state_dict(), _Calling(owner, function)

    def given_weights(*values: Tensor) -> object:
        named = zip(weights, values[len(inputs) :], strict=True)
        swapped = {f"owner.{name}": value for name, value in named}
        return torch.func.functional_call(calling, swapped, values[: len(inputs)])

    model = export(owner, given_weights, {**inputs, **weights}, outputs, shapes)
    ports = [port for port in model.graph.input if port.name in weights]
    for port in ports:
        model.graph.input.remove(port)
        model.graph.initializer.add(
            name=port.name,
            data_type=port.type.tensor_type.elem_type,
            dims=weights[port.name].shape,
            data_location=onnx.TensorProto.EXTERNAL,
        ).external_data.add(key="location", value="weights")
    return Graph(model.SerializeToString(), [port.name for port in ports])


def _prior_graph() -> Graph:
    branch = PriorBranch()
    logits, planes = torch.zeros(1, 1, 64, 80), torch.zeros(1, 6, 64, 80, dtype=torch.uint8)
    sides = {2: 8 * torch.export.Dim("rows", min=2), 3: 8 * torch.export.Dim("columns", min=2)}
    inputs = {"logits": logits, "planes": planes}
    return _weightless(branch, branch, inputs, ["corrected"], [sides, sides])


class _Calling(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.owner, self.function = owner, function

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs)


def write_shipped_graphs() -> None:
    """Replace the shipped graphs by those of the starter, `train`'s default and the prior."""
    files = ModelFile.read(None), Network(ModelSpec()).to_file(), ModelFile.read(PRIOR, "prior")
    fresh = {shipped_path(file): weightless_graphs(file) for file in files}
    for stale in SHIPPED.glob("*.zip"):
        stale.unlink()
    for path, graphs in fresh.items():
        write_graphs(graphs, path)
        print(f"Wrote {path}")


if __name__ == "__main__":
    write_shipped_graphs()
