"""How a model holds up, as Markdown: `python -m benchmarks.robustness RECORDING... [--model M]`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from toolseg_ros.arrays import Mask
from toolseg_ros.evaluation import (
    CLEAN,
    SequenceScorer,
    Summary,
    evaluate_recording,
    score_frame,
    summarise,
)
from toolseg_ros.inference import Segmenter, open_backend
from toolseg_ros.models import ModelFile
from toolseg_ros.models.cpc import CODE_SIZE
from toolseg_ros.recordings import Recording, open_recording
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import Frame, shrink

CONDITIONS = ("smoke", "blood", "darkness", "occlusion")
SIMULATED_SIZE = (480, 360)
SCENES, FRAMES_A_SCENE, EMPTY_SCENES = 12, 20, 40


def real_rows(file: ModelFile, recording: Recording) -> dict[str, Summary]:
    """Score one recording under each condition."""
    segmenter = _load(file)
    result = evaluate_recording(segmenter, recording, CONDITIONS)
    rows = {name: result.summary(name) for name in (CLEAN, *CONDITIONS)}
    elsewhere = Scene(0, SIMULATED_SIZE)
    other_scene = elsewhere.render(0).rgb
    steps = iter(range(recording.frame_count))

    def cold(frame: Frame) -> Mask:
        return segmenter.segment(replace(frame, starts_window=True))

    def cut(frame: Frame) -> Mask:
        cold(replace(frame, rgb=shrink(other_scene, (frame.rgb.shape[1], frame.rgb.shape[0]))))
        return segmenter.step(frame.rgb, frame.joints)

    def foreign(frame: Frame) -> Mask:
        return segmenter.segment(replace(frame, joints=elsewhere.joints(next(steps) / 30)))

    def score(segment: Callable[[Frame], Mask]) -> Summary:
        masks = ((segment(frame), frame.label) for frame in recording.frames(segmenter.layout))
        return summarise(score_frame(mask, label) for mask, label in masks if label is not None)

    architecture = file.spec.architecture
    if architecture.network != "ternaus":  # which sees one frame alone
        rows |= {"first frame, no history": score(cold), "just after a cut": score(cut)}
    if architecture.kinematic_cpc:
        rows["another rig's joints"] = score(foreign)
    if architecture.image_cpc and architecture.fusion == "convolution":
        rows["z_f left out"] = score(_load(_without_z_f(file)).segment)
    return rows


def simulated_rows(file: ModelFile) -> dict[str, Summary]:
    """Score 30 Hz simulation, where joints belong to the pictures and flicker can be seen."""
    frames, segmenter = list(_simulated_frames()), _load(file)
    changes: dict[str, Callable[[Frame], Frame]] = {
        "with joints": lambda frame: frame,
        "joints absent": lambda frame: replace(frame, joints=frame.joints * np.nan),
        "each frame alone": lambda frame: replace(frame, starts_window=True),
    }
    rows = {}
    for name, change in changes.items():
        scorer = SequenceScorer()
        rows[name] = summarise(
            scorer.score(segmenter.segment(change(frame)), frame.label, not frame.starts_window)
            for frame in frames
            if frame.label is not None
        )
    return rows


def marked_in_empty_scenes(segmenter: Segmenter) -> float:
    """Return the percentage of pixels marked in simulated scenes with no instrument."""
    shots = (Scene(seed, SIMULATED_SIZE, varied=True).render(0) for seed in count())
    empty = islice((shot for shot in shots if not shot.mask.any()), EMPTY_SCENES)
    return 100 * float(np.mean([segmenter.twin().step(shot.rgb) > 0 for shot in empty]))


def main(recordings: list[Path], model: Annotated[Path | None, typer.Option()] = None) -> None:
    """Print median IoU on the recordings under each condition, and then on simulation."""
    file = ModelFile.read(model)
    columns = {path.name: real_rows(file, open_recording(path)) for path in recordings}
    print("| Median IoU |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(f"{c[row].median_iou:.1f}" for c in columns.values()), "|")
    print("\n| Simulation | Median IoU | Flicker |\n|---|---|---|")
    for name, summary in simulated_rows(file).items():
        print(f"| {name} | {summary.median_iou:.1f} | {summary.median_flicker:.2f} |")
    print(f"\nMarked in simulated empty scenes: {marked_in_empty_scenes(_load(file)):.2f}%")


def _simulated_frames() -> Iterator[Frame]:
    for seed in range(SCENES):
        scene = Scene(seed, SIMULATED_SIZE)
        for number in range(FRAMES_A_SCENE):
            shot = scene.render(number / 30)
            yield Frame(str(number), shot.rgb, scene.joints(number / 30), number == 0, shot.mask)


def _load(file: ModelFile) -> Segmenter:
    return Segmenter(file.spec, open_backend(file, "cpu", threads=1))


def _without_z_f(file: ModelFile) -> ModelFile:
    """Zero the fusion's weights for z_f, whose channels come straight after the bottleneck's."""
    mix = file.weights["fusion.mix.weight"].copy()
    mix[:, len(mix) : len(mix) + CODE_SIZE] = 0
    return replace(file, weights=file.weights | {"fusion.mix.weight": mix})


if __name__ == "__main__":
    typer.run(main)
