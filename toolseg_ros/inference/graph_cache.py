"""Exported graphs, kept for each model and version of the code, so later starts need no torch."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from toolseg_ros import models
from toolseg_ros.cache import cache_folder
from toolseg_ros.models import ModelFile
from toolseg_ros.outputs import staged

_PARTS = ("per_frame", "predict")
_CHECKSUM_SIZE = 32


def _cpu_graphs(file: ModelFile) -> dict[str, bytes]:
    from toolseg_ros.inference.onnx_export import cpu_graphs

    return cpu_graphs(file)


def cached_graphs(
    file: ModelFile,
    parts: Sequence[str] = _PARTS,
    export: Callable[[ModelFile], dict[str, bytes]] = _cpu_graphs,
) -> dict[str, bytes]:
    """Return the graphs named `parts`, calling `export` only if the cache lacks them."""
    key = _key(file)
    paths = {part: cache_folder("graphs") / f"{key}.{part}" for part in parts}
    stored = {part: _read(path) for part, path in paths.items()}
    if all(stored.values()):
        return stored
    graphs = export(file)
    for part, graph in graphs.items():
        with suppress(OSError), staged(paths[part], True) as draft:  # a home may be read-only
            draft.write_bytes(hashlib.sha256(graph).digest() + graph)
    return graphs


def _key(file: ModelFile) -> str:
    key = hashlib.sha256((file.checksum() + file.spec.model_dump_json()).encode())
    exporter = Path(__file__).with_name("onnx_export.py")
    for source in [*sorted(Path(models.__file__).parent.glob("*.py")), exporter]:
        key.update(source.read_bytes())
    return key.hexdigest()


def _read(path: Path) -> bytes:
    """Return a stored graph, or nothing if it is missing or damaged."""
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, graph = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
        if hashlib.sha256(graph).digest() == checksum:
            return graph
    return b""
