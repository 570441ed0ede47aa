"""`toolseg calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options
from toolseg_ros.errors import ToolsegError


def calibrate(
    recording: options.RecordingPath,
    out: Annotated[Path, Option(metavar="FILE", help="The calibration to write, as YAML.")],
    camera_info: Annotated[
        Path | None,
        Option(metavar="FILE", help="A ROS camera calibration.", show_default="the bag's topic"),
    ] = None,
    intrinsics: Annotated[
        str | None, Option(metavar="FX,FY,CX,CY", help="In pixels, for a lens with no distortion.")
    ] = None,
    rectified: Annotated[
        bool | None,
        Option("--rectified/--raw", help="What the pictures are.", show_default="by topic name"),
    ] = None,
    registration: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Also start from this dVRK registration. Repeatable."),
    ] = None,
    arm: Annotated[
        list[str] | None,
        Option(metavar="PSM1", help="An arm to calibrate. Repeatable.", show_default="all in view"),
    ] = None,
    frames: options.Frames = None,
    every: Annotated[
        int | None, Option(min=2, metavar="N", help="Fit every Nth frame, and test on the others.")
    ] = None,
    model: Annotated[
        Path | None,
        Option(help="Use this model's masks.", show_default="the labels, or else the starter's"),
    ] = None,
    device: options.Device = "auto",
    image_topic: options.ImageTopic = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    video_delay: options.VideoDelay = None,
    side_by_side: options.OneEye = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Register the arms to the camera, with no marker."""
    from toolseg_ros import calibration
    from toolseg_ros.outputs import staged_file
    from toolseg_ros.recordings import ReadOptions, open_recording

    if model and labels:
        raise ToolsegError("masks come from --labels or from --model, not both")
    wanted = [name.upper() for name in arm or ()]
    starts = [pose for path in registration or () for pose in calibration.read_registration(path)]
    reading = ReadOptions(
        image_topic,
        labels,
        video_delay,
        side_by_side,
        read_labels=not model,
        classes=tuple(classes or ()),
        frames=frames,
    )
    source = open_recording(recording, reading)
    calibration.check_joints(source, wanted)
    lens_at = calibration.choose_lens(source, camera_info, intrinsics, rectified)
    inputs = [source.path, *source.files(), camera_info, model, *(registration or ())]
    with staged_file(out, overwrite, inputs) as draft:
        assert draft is not None
        segmenter = calibration.choose_segmenter(source, model, device)
        fit = calibration.calibrate_recording(
            source, segmenter, lens_at, every, wanted, starts, find_delay=video_delay is None
        )
        fit.calibration.write(draft)
    print(calibration.describe_fit(fit, "the model's masks" if segmenter else "labels"))
    print(f"Wrote {out}")
