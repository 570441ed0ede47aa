"""ONNX graphs without weights, one set for each architecture: shipped, or exported once and cached.

With one at hand a start needs no torch, whatever the model was trained on.
"""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from toolseg_ros import models
from toolseg_ros.cache import cache_folder, digest_files, digest_value
from toolseg_ros.models import ModelFile
from toolseg_ros.outputs import staged

SHIPPED = Path(__file__).with_name("shipped")
"""Written by `python -m toolseg_ros.inference.backends.onnx_export`."""


class Graph(NamedTuple):
    """A serialised ONNX graph, and the names of the weights that a model file must supply."""

    onnx: bytes
    weights: list[str]


def graphs_for(file: ModelFile) -> dict[str, Graph]:
    """Return the graphs that run a model or the prior branch, exporting them if need be."""
    if graphs := _read(shipped_path(file)):
        return graphs
    exporter = Path(__file__).with_name("onnx_export.py")
    code = digest_files([*sorted(Path(models.__file__).parent.glob("*.py")), exporter])
    cached = cache_folder("graphs") / f"{code}-{shipped_path(file).name}"
    if graphs := _read(cached):
        return graphs
    from toolseg_ros.inference.backends.onnx_export import weightless_graphs

    graphs = weightless_graphs(file)
    with suppress(OSError):  # A home may be read-only.
        write_graphs(graphs, cached)
    return graphs


def shipped_path(file: ModelFile) -> Path:
    """Name the graphs by all that shapes them. Weights that do not fit then find no graph."""
    shapes = sorted((name, weight.shape) for name, weight in file.weights.items())
    spec = file.spec.model_dump_json(exclude={"provenance", "trained_on"}) * (file.kind == "model")
    return SHIPPED / f"{file.kind}-{digest_value((spec, shapes))}.zip"


def write_graphs(graphs: dict[str, Graph], path: Path) -> None:
    """Store graphs in a zip file, whose checksums guard them. It holds no date."""
    index = json.dumps({name: graph.weights for name, graph in graphs.items()})
    with staged(path, overwrite=True) as draft, ZipFile(draft, "w") as archive:
        archive.writestr(ZipInfo("weights.json"), index, ZIP_DEFLATED)
        for name, graph in graphs.items():
            archive.writestr(ZipInfo(f"{name}.onnx"), graph.onnx, ZIP_DEFLATED)


def _read(path: Path) -> dict[str, Graph]:
    """Return stored graphs, or none if they are missing or damaged."""
    with suppress(OSError, BadZipFile, KeyError, EOFError, zlib.error), ZipFile(path) as archive:
        index = json.loads(archive.read("weights.json"))
        return {name: Graph(archive.read(f"{name}.onnx"), index[name]) for name in index}
    return {}
