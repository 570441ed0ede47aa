"""`toolseg export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options
from toolseg_ros.errors import ToolsegError


def export(
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The graph to write.")],
    model: options.Model = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model as ONNX, with its state as inputs and outputs."""
    from toolseg_ros.models import ModelFile, model_path
    from toolseg_ros.outputs import check_outputs, staged

    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise ToolsegError(f"--out must name a file that ends in .onnx, not {out}")
    check_outputs([out], [model_path(model)])
    file = ModelFile.read(model)
    with staged(out, overwrite) as draft:
        from toolseg_ros.inference.backends.onnx_export import describe_ports, streaming_graph

        graph = streaming_graph(file)
        draft.write_bytes(graph.SerializeToString())
    print(f"Wrote {out}", *describe_ports(graph), sep="\n")
