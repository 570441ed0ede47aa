"""`toolseg train`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options, training_options


def train(
    recordings: options.RecordingPaths,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    val: training_options.Val = None,
    base: Annotated[
        Path | None,
        Option(
            "--from", metavar="MODEL", help="A model to fine-tune; `starter` is the shipped one."
        ),
    ] = None,
    config: training_options.Config = None,
    encoders: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A file from `toolseg pretrain`; repeat for another."),
    ] = None,
    minutes: training_options.Minutes = None,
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
    """Train a model: CPC pre-training, then fine-tuning. Repeat the command to resume it."""
    started = time.monotonic()
    options.check_positive("--minutes", minutes)
    from toolseg_ros.recordings import ReadOptions, open_recordings
    from toolseg_ros.training.config import load_config

    preset = "finetune" if base else "live"
    recipe = load_config(config or preset, preset, seed)
    reading = ReadOptions(
        image_topic, labels, video_delay, side_by_side, classes=tuple(classes or ()), frames=frames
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
    trainer.train(request, base, encoders or ())
