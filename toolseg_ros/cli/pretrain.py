"""`toolseg pretrain`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from toolseg_ros.cli import options, training_options


def pretrain(
    recordings: options.RecordingPaths,
    out: Annotated[Path, Option(metavar="FILE", help="The file for `train --encoders`.")],
    encoder: Annotated[Literal["both", "image", "kinematic"], Option()] = "both",
    val: training_options.Val = None,
    config: training_options.Config = None,
    minutes: training_options.Minutes = None,
    seed: training_options.Seed = None,
    device: options.Device = "auto",
    frames: options.Frames = None,
    image_topic: options.ImageTopic = None,
    video_delay: options.VideoDelay = None,
    side_by_side: options.SideBySide = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Pre-train the CPC encoders alone. That needs no labels."""
    started = time.monotonic()
    options.check_positive("--minutes", minutes)
    from toolseg_ros.recordings import ReadOptions, open_recordings
    from toolseg_ros.training.config import load_config

    recipe = load_config(config or "live", seed=seed)
    wanted = {"image_cpc": encoder != "kinematic", "kinematic_cpc": encoder != "image"}
    recipe = recipe.model_copy(update={"model": recipe.model.model_copy(update=wanted)})
    reading = ReadOptions(
        image_topic, None, video_delay, side_by_side, read_labels=False, frames=frames
    )
    training = open_recordings(recordings, reading)
    held_out = open_recordings(val or (), replace(reading, frames=None))

    from toolseg_ros.training import train as trainer  # after the quick checks: torch is slow

    request = trainer.TrainingRequest(
        training,
        out,
        recipe,
        held_out,
        minutes,
        device,
        overwrite,
        started,
        config_file=Path(config) if config else None,
    )
    trainer.pretrain(request)
