"""Handing a recording's labels to other tools."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.formats.choice import write_export
from toolseg_ros.labelling.formats.exchange import Outgoing
from toolseg_ros.labelling.view import LabelView
from toolseg_ros.labels import Label, frame_key
from toolseg_ros.progress import track
from toolseg_ros.stream import JointLayout


def export_labels(store: LabelView, out: Path, format_name: str, model_labels: bool) -> list[Label]:
    """Write the labelled frames, and with `model_labels` a machine's labels and drafts too."""
    labels = {key: label for key, label in store.with_drafts().items() if not label.rejected}
    wanted = {k: v for k, v in labels.items() if model_labels or not v.origin.machine_made}
    if not wanted:
        hint = " but a machine's, which --model-labels exports" if labels else " to export"
        raise ToolsegError(f"{store.recording.path} has no labels{hint}")
    return write_export(out, format_name, labelled_frames(store, wanted, "Exporting"))


def labelled_frames(store: LabelView, labels: dict[str, Label], task: str) -> Iterator[Outgoing]:
    """Yield the frames of these labels in order, each with its mask, and decode no others."""
    frames = store.recording.frames(JointLayout(()), lambda name: frame_key(name) in labels)
    for frame in track(frames, task, len(labels)):
        label = labels[frame_key(frame.name)]
        mask = store.mask_of(frame, label)
        if mask is None and label.rejected:  # On a topic, it is no longer read.
            mask = np.zeros(frame.rgb.shape[:2], np.uint8)
        if mask is not None:
            yield Outgoing(frame.name, frame.rgb, mask, label)
