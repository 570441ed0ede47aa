"""Telling which format was handed in, and writing the one that was asked for."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.formats.bundle import Bundle
from toolseg_ros.labelling.formats.coco import read_coco, write_coco
from toolseg_ros.labelling.formats.cvat import LABEL_MAP, read_cvat, write_cvat
from toolseg_ros.labelling.formats.exchange import Delivery, Outgoing
from toolseg_ros.labelling.formats.png import read_png, write_png
from toolseg_ros.labels import Label

_WRITERS = {"png": write_png, "cvat": write_cvat, "coco": write_coco}


def write_export(path: Path, format_name: str, frames: Iterable[Outgoing]) -> list[Label]:
    """Write a new folder or, if `path` ends in `.zip`, an archive. Return what went in."""
    write, written = _WRITERS[format_name], []

    def noted() -> Iterator[Outgoing]:
        for frame in frames:
            written.append(frame.label)
            yield frame
        if not written:
            raise ToolsegError("none of the labels is readable and has a frame")

    if path.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            write(Path(folder, "files"), noted())
            Path(shutil.make_archive(f"{folder}/all", "zip", f"{folder}/files")).replace(path)
    else:
        write(path, noted())
    return written


def read_delivery(bundle: Bundle) -> Delivery:
    """List the labels in a folder, an archive or a file, in whichever format they are."""
    maps = [file for file in bundle.files([".txt"]) if file.name.lower() == LABEL_MAP]
    if len(maps) > 1:
        raise ToolsegError(f"{bundle.path} holds {len(maps)} exports from CVAT: name one")
    documents = bundle.files([".json"])
    if len(bundle.readers) > 1:  # Among other files, a JSON file may be anything.
        documents = [file for file in documents if b'"categories"' in bundle.read(file)]
    if maps:
        delivery = read_cvat(bundle, maps[0])
    else:
        delivery = read_coco(bundle, documents) if documents else read_png(bundle)
    if not delivery.items:
        raise ToolsegError(
            f"{bundle.path} holds no labels: expected PNG masks, CVAT's segmentation masks "
            f"with their {LABEL_MAP}, or a COCO JSON file"
        )
    return delivery
