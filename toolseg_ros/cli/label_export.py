"""`toolseg label export`."""

from typing import Annotated

from typer import Option

from toolseg_ros.cli import label_options, options
from toolseg_ros.errors import counted


def export(
    recording: options.RecordingPath,
    out: label_options.Out,
    format_name: label_options.Format = "png",
    model_labels: Annotated[
        bool, Option("--model-labels", help="Also export a machine's labels, and drafts.")
    ] = False,
    classes: options.Classes = None,
    frames: options.Frames = None,
    image_topic: options.ImageTopic = None,
    labels: options.Labels = None,
    side_by_side: options.OneEye = None,
) -> None:
    """Write the labelled frames and their masks for another tool."""
    from toolseg_ros.labelling.exchange.exporting import exported_frames, write_export
    from toolseg_ros.labelling.recording import LabelledRecording
    from toolseg_ros.outputs import staged
    from toolseg_ros.recordings import ReadOptions

    chosen = tuple(classes or ())
    reading = ReadOptions(image_topic, labels, None, side_by_side, classes=chosen, frames=frames)
    labelled = LabelledRecording(recording, reading, writes=False)
    labelled.check_output(out)
    with staged(out) as draft:
        written = write_export(draft, format_name, exported_frames(labelled, model_labels))
    by_machine = sum(label.origin.machine_made for label in written)
    note = f", {by_machine} of them model-labelled" if by_machine else ""
    print(f"Wrote {counted(len(written), 'frame')} to {out}{note}")
