"""The table's own recordings: simulated scenes, as plain folders that need no bag reader."""

import csv
from pathlib import Path

import numpy as np
from filelock import FileLock

from toolseg_ros.ablation.plan import Simulation
from toolseg_ros.outputs import staged
from toolseg_ros.progress import track
from toolseg_ros.robot import Calibration
from toolseg_ros.simulation import Scene, misregistered
from toolseg_ros.stream import DEFAULT_LAYOUT, encode_png

FIRST_TRAINING, FIRST_SCORED = 1000, 2000
"""Scene seeds, clear of each other and of those that the shipped networks were trained on."""

RATE = 15
"""Frames a second."""


def simulate(settings: Simulation, home: Path) -> tuple[list[Path], list[Path]]:
    """Return the folders to train on and to score, writing those that `home` lacks."""
    return (
        [_film(settings, FIRST_TRAINING + number, home) for number in range(settings.training)],
        [_film(settings, FIRST_SCORED + number, home) for number in range(settings.scored)],
    )


def calibrations(settings: Simulation, seed: int) -> list[Calibration]:
    """Calibrate each scored scene, with an error whose direction depends on the seed."""
    rng, error = np.random.default_rng(seed), settings.registration_error_mm / 1000
    scenes = (Scene(FIRST_SCORED + number, settings.size) for number in range(settings.scored))
    return [misregistered(scene, error, rng) for scene in scenes]


def _film(settings: Simulation, seed: int, home: Path) -> Path:
    width, height = settings.size
    folder = home / f"{width}x{height}x{settings.frames}" / f"scene_{seed}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.exists():
            with staged(folder) as draft:
                _write(Scene(seed, settings.size), settings.frames, draft)
    return folder


def _write(scene: Scene, frames: int, folder: Path) -> None:
    for part in ("images", "ground_truth"):
        (folder / part).mkdir(parents=True)
    with (folder / "joints.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["frame", *DEFAULT_LAYOUT.channels])
        for index in track(range(frames), f"Simulating {folder.name}"):
            name, shot = f"{index:06}", scene.render(index / RATE)
            table.writerow([name, *scene.joints(index / RATE)])
            for part, image in (("images", shot.rgb), ("ground_truth", shot.mask)):
                (folder / part / f"{name}.png").write_bytes(encode_png(image))
