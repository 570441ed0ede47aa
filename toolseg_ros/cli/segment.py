"""`toolseg segment`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options
from toolseg_ros.errors import counted


def segment(
    recording: options.RecordingPath,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for masks/NAME.png.")],
    instruments: Annotated[
        bool,
        Option("--instruments", help="Also write parts/, instruments/ and instruments.csv."),
    ] = False,
    overlay: Annotated[
        Path | None, Option(metavar="FILE.mp4", help="Also write a video of instruments and tips.")
    ] = None,
    model: options.Model = None,
    calibration: options.Calibration = None,
    device: options.Device = "auto",
    frames: options.Frames = None,
    image_topic: options.ImageTopic = None,
    video_delay: options.VideoDelay = None,
    side_by_side: options.SideBySide = None,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Replace the overlay, and this command's own files in DIR."),
    ] = False,
) -> None:
    """Write a mask for every frame, and ids and tips if asked."""
    from toolseg_ros.inference import Segmenter
    from toolseg_ros.inference.mask_files import MaskFiles
    from toolseg_ros.models import model_path
    from toolseg_ros.outputs import check_outputs
    from toolseg_ros.recordings import ReadOptions, open_recording

    video_delay = options.delay_of(calibration, video_delay)
    reading = ReadOptions(
        image_topic, None, video_delay, side_by_side, read_labels=False, frames=frames
    )
    source = open_recording(recording, reading)
    files = MaskFiles(out, overlay, overwrite, instruments, arms=calibration is not None)
    check_outputs(files.places(), [recording, *source.files(), model_path(model), calibration])
    left_eye = None
    if instruments and side_by_side == "right":
        left_eye = open_recording(recording, replace(reading, side_by_side="left"))
    count = files.write(Segmenter.load(model, device, calibration=calibration), source, left_eye)
    masks, *others = (str(out / name) for name in files.names)
    also = f", with {', '.join(others)}" if others else ""
    also += f", and the overlay to {overlay}" if overlay else ""
    print(f"Wrote {counted(count, 'mask')} to {masks}{also}")
