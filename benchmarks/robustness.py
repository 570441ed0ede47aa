"""How a model holds up, as Markdown: `python -m benchmarks.robustness RECORDING... [--model M]`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from toolseg_ros.arrays import Mask
from toolseg_ros.evaluation import (
    CLEAN,
    SequenceScorer,
    Summary,
    evaluate_recording,
    score_frame,
    score_prediction,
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

    def covered(cover: Callable[[Frame], Frame]) -> Summary:
        frames = map(cover, recording.frames(segmenter.layout))
        return summarise(score_prediction(segmenter.predict_frame(f), f) for f in frames)

    def cut_afterwards(cover: Callable[[Frame], Frame]) -> Summary:
        """Score the clean masks on what stays in view. IoU falls when easy shafts are hidden."""
        frames = recording.frames(segmenter.layout)
        pairs = ((cover(replace(f, label=segmenter.segment(f))), cover(f)) for f in frames)
        return summarise(
            score_frame(mask.label, truth.label)
            for mask, truth in pairs
            if mask.label is not None and truth.label is not None
        )

    rows |= {"round field of view": covered(in_a_circle), "text strip": covered(with_a_strip)}
    rows["clean, scored inside that round view"] = cut_afterwards(in_a_circle)
    architecture = file.spec.architecture
    if architecture.network != "ternaus":  # which sees one frame alone
        rows |= {"first frame, no history": score(cold), "just after a cut": score(cut)}
    if architecture.kinematic_cpc:
        rows["another rig's joints"] = score(foreign)
    if architecture.image_cpc and architecture.fusion == "convolution":
        rows["z_f left out"] = score(_load(_without_z_f(file)).segment)
    return rows


def in_a_circle(frame: Frame) -> Frame:
    """Black out all but a disc a fifth wider than the picture is high."""
    assert frame.label is not None
    height, width = frame.label.shape
    y, x = np.ogrid[:height, :width]
    seen = np.hypot(x - width / 2, y - height / 2) < 0.6 * height
    return replace(frame, rgb=frame.rgb * seen[..., None], label=frame.label * seen, parts=None)


def with_a_strip(frame: Frame) -> Frame:
    """Put a console's dark strip, with text, over the lowest twelfth of the picture."""
    assert frame.label is not None
    rgb, label, rows = frame.rgb.copy(), frame.label.copy(), len(frame.label) // 12
    rgb[-rows:], label[-rows:] = (28, 30, 36), 0
    text = "1 PROGRASP FORCEPS    2 LARGE NEEDLE DRIVER    30 UP"
    place, font = (rows // 2, len(rgb) - rows // 3), cv2.FONT_HERSHEY_DUPLEX
    cv2.putText(rgb, text, place, font, rows / 64, (230, 230, 230), 1, cv2.LINE_AA)
    return replace(frame, rgb=rgb, label=label, parts=None)


def marked_in_strips(segmenter: Segmenter, recording: Recording) -> float:
    """Return the percentage of the text strip that is marked."""
    masks = map(segmenter.segment, map(with_a_strip, recording.frames(segmenter.layout)))
    return 100 * float(np.mean([np.mean(mask[-(len(mask) // 12) :] > 0) for mask in masks]))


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
    """Print mean IoU on the recordings under each condition, and then on simulation."""
    file = ModelFile.read(model)
    columns = {path.name: real_rows(file, open_recording(path)) for path in recordings}
    print("| Mean IoU |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(f"{c[row].mean_iou:.1f}" for c in columns.values()), "|")
    strips = (marked_in_strips(_load(file), open_recording(path)) for path in recordings)
    print("| % of the strip marked |", " | ".join(f"{share:.1f}" for share in strips), "|")
    print("\n| Simulation | Mean IoU | Flicker |\n|---|---|---|")
    for name, summary in simulated_rows(file).items():
        print(f"| {name} | {summary.mean_iou:.1f} | {summary.median_flicker:.2f} |")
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
