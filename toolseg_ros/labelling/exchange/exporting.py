"""Handing a recording's labels to other tools."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.exchange.coco import write_coco
from toolseg_ros.labelling.exchange.cvat import write_cvat
from toolseg_ros.labelling.exchange.frames import Outgoing
from toolseg_ros.labelling.exchange.png import write_png
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import (
    EXPORT_MANIFEST,
    Label,
    Manifest,
    check_picture,
    encode_mask,
    fingerprint,
    frame_key,
)
from toolseg_ros.progress import track

_WRITERS = {"png": write_png, "cvat": write_cvat, "coco": write_coco}


def exported_frames(labelled: LabelledRecording, model_labels: bool) -> Iterator[Outgoing]:
    """Yield the labelled frames, and with `model_labels` a machine's labels and drafts too."""
    labels = {k: label for k, label in labelled.store.with_drafts().items() if not label.rejected}
    labels = labelled.in_range(labels)
    wanted = {k: v for k, v in labels.items() if model_labels or not v.origin.machine_made}
    if not wanted:
        hint = " but a machine's, which --model-labels exports" if labels else " to export"
        raise ToolsegError(f"{labelled.recording.path} has no labels{hint}")
    for frame in track(labelled.frames(wanted), "Exporting", len(wanted)):
        label = wanted[frame_key(frame.name)]
        check_picture(label, frame)
        if found := labelled.annotation(frame, label):
            yield Outgoing(frame.name, frame.rgb, found.resized(frame.rgb.shape), label)


def write_export(path: Path, format_name: str, frames: Iterable[Outgoing]) -> list[Label]:
    """Write a new folder or, if `path` ends in `.zip`, an archive. Return what went in."""
    if path.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            written = write_export(Path(folder, "files"), format_name, frames)
            Path(shutil.make_archive(f"{folder}/all", "zip", f"{folder}/files")).replace(path)
        return written
    written, manifest = [], Manifest(path, EXPORT_MANIFEST)
    manifest.begin("export")

    def recorded() -> Iterator[Outgoing]:
        for frame in frames:
            mask, label = frame.annotation.mask, frame.label
            tied = replace(label, picture=fingerprint(frame.rgb), layers={})
            data = encode_mask(mask, label.origin, label.method)
            manifest.record(frame.name, tied, data, mask)
            written.append(label)
            yield frame
        if not written:
            raise ToolsegError("none of the labels is readable and has a frame")

    _WRITERS[format_name](path, recorded())
    return written
