"""What a calibration gives and costs, in simulation: `python -m benchmarks.prior [--model M]`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Annotated

import cv2
import numpy as np
import typer

from benchmarks.table import HEADING, Row, describe_machine
from toolseg_ros import Segmenter
from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.evaluation import CLEAN, make_condition, time_calls
from toolseg_ros.instruments import LEVELS
from toolseg_ros.simulation import ARMS, Scene, misregistered
from toolseg_ros.stream import Frame

SEEDS = (101, 102, 103)
FRAMES, RATE = 120, 15
NONE, USUAL = "none", "5 mm off"
ALL_THREE = "occlusion + blood + smoke"

_TRUE_LEVELS = np.array([0, *(LEVELS[arm] for arm in ARMS)], np.uint8)


@dataclass(frozen=True)
class Run:
    """One pass over one scene."""

    error: float
    """100 less the mean IoU."""
    instrument: int
    masked: int
    right_arm: int
    """Counts of true instrument pixels, each a part of the one before."""


def accuracy_rows(model: Segmenter, seeds: Sequence[int]) -> Iterator[Row]:
    """Compare masks with and without calibrations, and count pixels that get the right arm."""
    runs: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for seed in seeds:
        for condition, kind, run in _runs(model, seed):
            runs[condition, kind].append(run)
    for (condition, kind), each in runs.items():
        if kind != NONE:
            yield _error_row(condition, kind, runs[condition, NONE], each)
    for condition in (CLEAN, ALL_THREE):
        each = runs[condition, USUAL]
        right = 100 * sum(run.right_arm for run in each)
        of_masked = right / sum(run.masked for run in each)
        of_all = right / sum(run.instrument for run in each)
        measured = f"{of_masked:.1f}% ({of_all:.1f}% if those that the mask misses count as wrong)"
        yield Row(
            f"Masked instrument pixels with the right arm: {condition}",
            measured,
            "98%",
            of_masked >= 98,
        )


def _runs(model: Segmenter, seed: int) -> Iterator[tuple[str, str, Run]]:
    scene, rng = Scene(seed), np.random.default_rng(seed)
    shots = [scene.render(index / RATE) for index in range(FRAMES)]
    truths = [_TRUE_LEVELS[shot.arms] for shot in shots]
    usual = {NONE: None, USUAL: misregistered(scene, 0.005, rng)}
    wrong = {
        "30 mm off": misregistered(scene, 0.03, rng),
        "of another rig": misregistered(Scene(seed + 100), 0, rng),
    }
    for condition in (CLEAN, "smoke", "blood", "occlusion", ALL_THREE):
        frames = [
            Frame(str(index), shot.rgb, scene.joints(index / RATE), not index, shot.mask)
            for index, shot in enumerate(shots)
        ]
        for spoil in map(make_condition, condition.split(" + ")):
            frames = [replace(frame, rgb=spoil(frame, i)) for i, frame in enumerate(frames)]
        for kind, calibration in (
            usual | wrong if condition in (CLEAN, ALL_THREE) else usual
        ).items():
            yield condition, kind, _score(model.calibrated(calibration), frames, truths)


def _score(segmenter: Segmenter, frames: list[Frame], truths: list[Mask]) -> Run:
    ious, counts = [], np.zeros(3, int)
    for frame, truth in zip(frames, truths, strict=True):
        mask = segmenter.segment(frame)
        image = segmenter.arms().image(mask) if segmenter.calibration else mask
        parts = truth, truth & mask, (image == truth) & (truth > 0)
        counts += [np.count_nonzero(part) for part in parts]
        ious.append(np.count_nonzero(truth & mask) / np.count_nonzero(truth | mask))
    return Run(100 * (1 - mean(ious)), *counts.tolist())


def _error_row(condition: str, kind: str, alone: list[Run], helped: list[Run]) -> Row:
    before, after = (mean(run.error for run in runs) for runs in (alone, helped))
    by_seed = (f"{a.error:.1f} to {b.error:.1f}" for a, b in zip(alone, helped, strict=True))
    row = partial(
        Row,
        f"Error, calibration {kind}: {condition}",
        f"{before:.1f} to {after:.1f} ({', '.join(by_seed)})",
    )
    if kind != USUAL:
        return row("at most 1 more", after <= before + 1)
    return row() if condition == CLEAN else row("half", after <= before / 2)


def time_rows(model: Segmenter) -> Iterator[Row]:
    """Time steps at 1080p, taking turns so that a slow spell of the machine falls on all."""
    scene = Scene(SEEDS[0], (640, 360))
    times = [index / 30 for index in (*range(7), *range(5, 0, -1))]  # There and back, with no cut.
    pictures: list[Rgb]
    pictures = [np.asarray(cv2.resize(scene.render(time).rgb, (1920, 1080))) for time in times]
    joints = {id(rgb): scene.joints(time) for rgb, time in zip(pictures, times, strict=True)}
    calibration = misregistered(scene, 0.005, np.random.default_rng(0))

    def step(segmenter: Segmenter, draw: bool, rgb: Rgb) -> object:
        mask = segmenter.step(rgb, joints[id(rgb)])
        if segmenter.calibration is None:
            return mask
        arms = segmenter.arms()
        return arms.tips, draw and arms.image(mask)

    steps = {
        "alone": partial(step, model.twin(), False),
        "with the prior, tips and agreement": partial(step, model.calibrated(calibration), False),
        "and the full-size arms image": partial(step, model.calibrated(calibration), True),
    }
    spent: dict[str, list[float]] = defaultdict(list)
    for _ in range(6):
        for name, function in steps.items():
            spent[name] += time_calls(function, pictures, 0.4)
    alone = median(spent.pop("alone"))
    for name, each in spent.items():
        added = 100 * (median(each) / alone - 1)
        measured = f"{alone:.1f} to {median(each):.1f} ms: {added:.0f}% more"
        yield Row(f"`step` at 1080p, {name}", measured, "20%", added <= 20)


def main(
    model: Annotated[Path | None, typer.Option()] = None,
    seed: Annotated[list[int] | None, typer.Option(help="Repeatable.")] = None,
    timing: bool = True,
    accuracy: bool = True,
) -> None:
    """Print a Markdown table."""
    segmenter, seeds = Segmenter.load(model, "cpu"), seed or SEEDS
    print(f"{describe_machine(model)} Simulation, seeds {', '.join(map(str, seeds))}.\n\n{HEADING}")
    for row in time_rows(segmenter) if timing else ():
        print(row, flush=True)
    for row in accuracy_rows(segmenter, seeds) if accuracy else ():
        print(row)


if __name__ == "__main__":
    typer.run(main)
