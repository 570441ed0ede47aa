"""Simulated recordings and untrained models, made once and kept in toolseg's cache."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import cv2

from toolseg_ros.cache import cache_folder
from toolseg_ros.cli.main import run
from toolseg_ros.models import Architecture, ModelSpec
from toolseg_ros.models.network import Network
from toolseg_ros.outputs import staged
from toolseg_ros.recordings import VideoWriter, open_recording
from toolseg_ros.simulation import write_bag

FRAMES = 120
SIZE = (1280, 720)


def recordings() -> dict[str, Path]:
    """Return one fully labelled clip as a bag of raw images, a video and a folder of PNG files."""
    home = cache_folder("benchmarks") / f"{FRAMES}-frames-{SIZE[1]}p"
    if not home.exists():
        with staged(home) as draft:
            _write_recordings(draft)
    return {"bag": home / "bag", "video": home / "video" / "clip.mp4", "folder": home / "folder"}


def untrained_model(architecture: Architecture, path: Path) -> Path:
    """Write a model with random weights, which take as long as any."""
    Network(ModelSpec(architecture=architecture)).to_file().write(path)
    return path


def toolseg(*arguments: object) -> None:
    """Run a command in this process, in silence unless it fails."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        if run([str(argument) for argument in arguments]):
            raise RuntimeError(errors.getvalue())


def _write_recordings(home: Path) -> None:
    write_bag(home / "bag", FRAMES, seed=7, size=SIZE)
    for folder in ("folder/images", "folder/ground_truth", "video/ground_truth"):
        (home / folder).mkdir(parents=True)
    bag = open_recording(home / "bag")
    with VideoWriter(home / "video" / "clip.mp4", bag.rate) as video:
        for number, frame in enumerate(bag.frames(bag.layout)):
            assert frame.label is not None
            video.write(frame.rgb)
            cv2.imwrite(f"{home}/folder/images/{number}.png", frame.rgb[..., ::-1])
            for kind in ("folder", "video"):
                cv2.imwrite(f"{home}/{kind}/ground_truth/{number}.png", frame.label)
