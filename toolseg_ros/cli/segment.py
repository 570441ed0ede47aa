"""`toolseg segment`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options
from toolseg_ros.errors import ToolsegError
from toolseg_ros.wording import counted


def segment(
    recording: options.RecordingPath,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder, for masks/NAME.png.")],
    overlay: Annotated[
        Path | None, Option(metavar="FILE.mp4", help="Also write a video with the masks drawn on.")
    ] = None,
    model: options.Model = None,
    calibration: options.Calibration = None,
    device: options.Device = "auto",
    image_topic: options.ImageTopic = None,
    video_delay: options.VideoDelay = None,
    side_by_side: options.SideBySide = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a mask for every frame. A calibration adds the arms and their tips."""
    from toolseg_ros.evaluation.arm_files import staged_arm_files
    from toolseg_ros.evaluation.mask_files import write_masks
    from toolseg_ros.inference import Segmenter
    from toolseg_ros.outputs import staged, staged_file
    from toolseg_ros.recordings import ReadOptions, open_recording

    video_delay = options.delay_of(calibration, video_delay)
    reading = ReadOptions(image_topic, None, video_delay, side_by_side, read_labels=False)
    source = open_recording(recording, reading)
    masks = out / "masks"
    _check_out(out)
    if overlay is not None:
        _check_overlay(overlay, [masks, out / "arms"] if calibration else [masks])
    with ExitStack() as stack:
        folder = stack.enter_context(staged(masks))
        video = stack.enter_context(staged_file(overlay, overwrite, source.files()))
        segmenter, arm_files = Segmenter.load(model, device, calibration=calibration), None
        if segmenter.calibration:
            arm_files = stack.enter_context(staged_arm_files(out, segmenter.calibration, source))
        count = write_masks(segmenter, source, folder, video, arm_files)
    also = f", the arms to {out / 'arms'} and {out / 'tips.csv'}" if calibration else ""
    also += f", and the overlay to {overlay}" if overlay else ""
    print(f"Wrote {counted(count, 'mask')} to {masks}{also}")


def _check_out(out: Path) -> None:
    # The hidden draft that a killed run left behind does not stand in the way of the next.
    if out.exists() and (not out.is_dir() or any(not p.match(".*.partial") for p in out.iterdir())):
        raise ToolsegError(f"{out} exists and is not an empty folder: choose another --out")


def _check_overlay(overlay: Path, folders: list[Path]) -> None:
    if overlay.suffix.lower() != ".mp4":
        raise ToolsegError(f"the overlay is an MP4 video: {overlay} must end in .mp4")
    for folder in folders:
        if overlay.resolve().is_relative_to(folder.resolve()):
            raise ToolsegError(f"{folder} is for masks only: put the overlay elsewhere")
