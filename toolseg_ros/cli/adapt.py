"""`toolseg adapt`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options, training_options
from toolseg_ros.errors import ToolsegError

MINUTES = 5.0


def adapt(
    recordings: options.RecordingPaths,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    minutes: Annotated[
        float | None,
        Option(help="The time for everything, loading included.", show_default=f"{MINUTES:g}"),
    ] = None,
    base: Annotated[
        Path | None,
        Option("--from", metavar="MODEL", help="The model to adapt.", show_default="starter"),
    ] = None,
    calibration: options.Calibration = None,
    config: Annotated[
        str | None,
        Option(help="A YAML file of training settings. Without --minutes, its steps are run."),
    ] = None,
    seed: training_options.Seed = None,
    device: options.Device = "auto",
    frames: options.Frames = None,
    image_topic: options.ImageTopic = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    video_delay: options.VideoDelay = None,
    side_by_side: options.SideBySide = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a model for your own rig. That needs no labels, but uses any that you have."""
    started = time.monotonic()
    options.check_positive("--minutes", minutes)
    if calibration and side_by_side == "both":
        raise ToolsegError("a calibration is for one eye: choose it with --side-by-side")
    from toolseg_ros.recordings import ReadOptions, open_recordings
    from toolseg_ros.training.config import load_config

    recipe = load_config(config or "adapt", "adapt", seed)
    delay, chosen = options.delay_of(calibration, video_delay), tuple(classes or ())
    reading = ReadOptions(image_topic, labels, delay, side_by_side, classes=chosen, frames=frames)
    sources = open_recordings(recordings, reading)

    from toolseg_ros.labelling import adapt as adapting  # after the quick checks: torch is slow

    request = adapting.AdaptRequest(
        sources,
        out,
        minutes or (None if config else MINUTES),
        base,
        calibration,
        recipe,
        Path(config) if config else None,
        device,
        overwrite,
        started,
    )
    result = adapting.adapt(request)
    print(
        f"Wrote {out}. {result.labels}", *result.verdict.details, result.verdict.headline, sep="\n"
    )
    print(f"Before and after: {result.page}\nTo use it: {result.launch_line}")
