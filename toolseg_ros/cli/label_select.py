"""`toolseg label select`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import label_options, options
from toolseg_ros.cli.label_options import same_view
from toolseg_ros.errors import counted


def select(
    recording: options.RecordingPath,
    out: label_options.Out,
    count: Annotated[int, Option("--count", "-n", min=1, max=500, help="How many frames.")] = 10,
    format_name: label_options.Format = "png",
    model: Annotated[
        Path | None, Option(help="The model that makes the drafts.", show_default="accurate")
    ] = None,
    device: options.Device = "auto",
    classes: options.Classes = None,
    frames: options.Frames = None,
    image_topic: options.ImageTopic = None,
    labels: options.StoreFolder = None,
    video_delay: options.VideoDelay = None,
    side_by_side: options.OneEye = None,
) -> None:
    """Pick the frames most worth labelling, and draft their masks."""
    from toolseg_ros.inference import Segmenter
    from toolseg_ros.labelling.exchange.exporting import write_export
    from toolseg_ros.labelling.recording import LabelledRecording
    from toolseg_ros.labelling.select import load_drafter, select_frames
    from toolseg_ros.outputs import staged
    from toolseg_ros.recordings import ReadOptions

    chosen = tuple(classes or ())
    reading = ReadOptions(
        image_topic, labels, video_delay, side_by_side, classes=chosen, frames=frames
    )
    labelled = LabelledRecording(recording, reading)
    labelled.check_output(out, model)
    with staged(out) as draft:
        drafter = load_drafter(model, device)
        is_slow = drafter.spec.architecture.network == "accurate"
        chooser = Segmenter.load(None, device) if is_slow else drafter
        selected = select_frames(labelled, chooser, drafter, count)
        written = write_export(draft, format_name, selected)
    in_place = format_name == "png" and out.is_dir()
    view = same_view(image_topic, labels, side_by_side)
    words = ["toolseg", "label", "import", str(recording), str(out) if in_place else "YOURS.zip"]
    print(f"Wrote {counted(len(written), 'frame')} to {out}, with the model's masks as drafts.")
    print(f"Correct {out / 'masks' if in_place else 'them'}, then: {shlex.join([*words, *view])}")
