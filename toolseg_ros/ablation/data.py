"""The recordings that the table is trained and scored on: a user's, or simulated ones."""

import csv
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from toolseg_ros.ablation.plan import Simulation
from toolseg_ros.cache import digest_files
from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation import check_labelled
from toolseg_ros.models import Architecture, ModelSpec
from toolseg_ros.outputs import staged
from toolseg_ros.progress import track
from toolseg_ros.recordings import ReadOptions, Recording, Wanted, check_own_labels, open_recordings
from toolseg_ros.robot import Calibration
from toolseg_ros.simulation import Scene, misregistered
from toolseg_ros.stream import DEFAULT_LAYOUT, Frame, JointLayout, encode_png
from toolseg_ros.training.data.split import Split, overlapping

FIRST_TRAINING, FIRST_SCORED = 1000, 2000
"""Scene seeds, clear of each other and of those that the shipped networks were trained on."""

RATE = 15
"""Simulated frames a second."""

_SMALL_PICTURES = ModelSpec(
    architecture=Architecture(size=(32, 32)), channels=DEFAULT_LAYOUT.channels
)
_INDEXES = ("metadata.yaml", "index.json", "-wal", "-shm", "-journal")
"""Files that tools rewrite while a recording stays the same."""


@dataclass(frozen=True)
class Source:
    """A recording, in a form that can be sent to another process."""

    path: Path
    options: ReadOptions
    digest: str
    """Of its contents, so that results still hold when the data moves to another machine."""
    frames: int
    labels: int
    has_joints: bool

    @classmethod
    def of(cls, recording: Recording) -> "Source":
        counts = recording.frame_count, recording.label_count
        digest = digest_files([f for f in recording.files() if not f.name.endswith(_INDEXES)])
        return cls(recording.path, recording.options, digest, *counts, len(recording.layout) > 0)

    def open(self, shuffle_joints: bool = False) -> Recording:
        [recording] = open_recordings([self.path], self.options)
        return shuffled(recording) if shuffle_joints else recording


@dataclass(frozen=True)
class Data:
    """No recording is on both sides."""

    training: list[Source]
    scored: list[Source]

    @classmethod
    def of(cls, training: Sequence[Recording], scored: Sequence[Recording]) -> "Data":
        check_own_labels([*training, *scored])
        for recording in scored:
            check_labelled(recording)
        if not any(recording.label_count for recording in training):
            check_labelled(training[0])
        learnt, judged = (_by_contents(side) for side in (training, scored))
        copies = [each.path for key, each in judged.items() if key in learnt]
        if leaks := overlapping(scored, training) + copies:
            raise ToolsegError(f"{leaks[0]} is to be scored, but it or a copy is also in --train")
        Split.load(training, scored, _SMALL_PICTURES)  # It refuses a copy that was encoded again.
        return cls(list(learnt.values()), list(judged.values()))

    @property
    def has_joints(self) -> bool:
        """Whether there are joints to learn from, and every scored recording has some."""
        trained = any(each.has_joints for each in self.training)
        return trained and all(each.has_joints for each in self.scored)

    def identity(self) -> dict[str, object]:
        """Return what a result must have in common with this data to count."""
        return {
            "training recordings": [each.digest for each in self.training],
            "scored recordings": [each.digest for each in self.scored],
            "reading options": vars(self.scored[0].options),
        }


def _by_contents(recordings: Sequence[Recording]) -> dict[tuple[str, str | None], Source]:
    return {(each.digest, each.options.side_by_side): each for each in map(Source.of, recordings)}


@dataclass(frozen=True)
class _ShuffledOptions(ReadOptions):
    """The frame cache knows a recording by its path and options, and must tell the two apart."""


def shuffled(recording: Recording) -> Recording:
    """Give each frame the joints from half a recording away, as the control for kinematics.

    They keep their range and their smoothness, so the pre-trained encoder sees nothing strange.
    Noise in their place could do harm, which would pass for the worth of the true joints.
    """

    def frames(layout: JointLayout, only: Wanted | None = None) -> Iterator[Frame]:
        joints = {frame.name: frame.joints for frame in recording.frames(layout)}
        names, half = list(joints), len(joints) // 2
        lenders = dict(zip(names, names[half:] + names[:half], strict=True))
        for frame in recording.frames(layout, only):
            yield replace(frame, joints=joints[lenders[frame.name]])

    twin = copy(recording)
    vars(twin).update(frames=frames, options=_ShuffledOptions(**vars(recording.options)))
    return twin


def simulate(settings: Simulation, home: Path) -> tuple[list[Path], list[Path]]:
    """Return the folders to train on and to score, writing those that `home` lacks."""
    return (
        [_folder(settings, FIRST_TRAINING + number, home) for number in range(settings.training)],
        [_folder(settings, FIRST_SCORED + number, home) for number in range(settings.scored)],
    )


def simulated_calibrations(settings: Simulation, seed: int) -> list[Calibration]:
    """Calibrate each scored scene, with an error whose direction depends on the seed."""
    rng, error = np.random.default_rng(seed), settings.registration_error_mm / 1000
    scenes = (Scene(FIRST_SCORED + number, settings.size) for number in range(settings.scored))
    return [misregistered(scene, error, rng) for scene in scenes]


def _folder(settings: Simulation, seed: int, home: Path) -> Path:
    width, height = settings.size
    folder = home / f"{width}x{height}x{settings.frames}" / f"scene_{seed}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.exists():
            with staged(folder) as draft:
                _write_scene(Scene(seed, settings.size), settings.frames, draft)
    return folder


def _write_scene(scene: Scene, frames: int, folder: Path) -> None:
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
