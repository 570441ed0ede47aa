"""Calibrate simulated scenes, and compare with their truth: `python -m benchmarks.calibration`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from toolseg_ros import Segmenter
from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration.fit import fit_calibration
from toolseg_ros.calibration.samples import LAGS, LitArea, Sample, Samples
from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot import Calibration, Lens
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import JointLayout

SIZE, FRAMES = (320, 256), 72
DELAYS = (0.0, 0.08, 0.2)


def main(
    first_seed: int = 100,
    scenes: int = 10,
    seconds: float = 30,
    varied: bool = False,
    model: Annotated[Path | None, typer.Option(help="Use its masks. Default: exact ones.")] = None,
) -> None:
    """Print each arm's wrist error over the following minute, or why a scene was refused."""
    segmenter = Segmenter.load(model) if model else None
    errors = []
    for seed in range(first_seed, first_seed + scenes):
        scene, delay = Scene(seed, SIZE, varied), DELAYS[seed % len(DELAYS)]
        samples = scene_samples(scene, seconds, delay, segmenter)
        started = time.process_time()
        try:
            fit = fit_calibration(samples)
        except ToolsegError as refusal:
            print(f"{seed}: refused: {refusal}")
            continue
        late = ((fit.delay or 0) - delay) * 1000
        print(f"{seed}: {time.process_time() - started:.1f} s, delay off by {late:.0f} ms")
        for arm, across, whole in wrist_errors(scene, fit.calibration, seconds):
            placed = fit.calibration.arms[arm]
            errors.append((across, whole))
            print(
                f"  {arm}: IoU {placed.iou}, off by {across:.2f} mm across the view "
                f"(foretold {placed.uncertainty_mm}) and {whole:.2f} mm in all"
            )
        for arm, why in fit.left_out.items():
            print(f"  {arm} left out: {why}")
    if errors:
        middle, worst = np.median(errors, axis=0).round(2), np.max(errors, axis=0).round(2)
        print(f"{len(errors)} arms; mm across and in all: median {middle}, worst {worst}")


def scene_samples(
    scene: Scene, seconds: float, delay: float, segmenter: Segmenter | None
) -> Samples:
    """Sample a scene as its recording would be, holding out every third stretch."""
    layout = JointLayout.of_arms(*scene.arms, "ECM")
    fitted: list[Sample] = []
    held_out: list[Sample] = []
    lit = LitArea(SIZE)
    for index, stamp in enumerate(np.linspace(0, seconds, FRAMES)):
        shot = scene.render(stamp - delay)
        history = np.array([_joints(scene, stamp - lag, layout) for lag in LAGS])
        lit.add(shot.rgb)
        mask = shot.mask
        if segmenter:
            segmenter.reset()
            mask = segmenter.step(shot.rgb)
        group = held_out if index * 15 // FRAMES % 3 == 1 else fitted
        group.append(Sample.of(index, mask, history))
    return Samples(fitted, held_out, layout, Lens(scene.camera), lit.mask(), timed=True)


def wrist_errors(
    scene: Scene, calibration: Calibration, start: float
) -> Iterator[tuple[str, float, float]]:
    """Yield each arm's root mean square error in mm: across the line of sight, and in all."""
    for arm in calibration.arms:
        gaps = []
        for seconds in start + np.arange(60):
            truth = Calibration.exact(scene.camera, {arm: scene.base(arm, seconds)})
            true, found = (
                c.skeletons(_joints(scene, seconds, c.layout))[arm].links[0, :3, 3]
                for c in (truth, calibration)
            )
            across = np.cross(found - true, true / np.linalg.norm(true))
            gaps.append(np.linalg.norm([across, found - true], axis=1))
        sideways, whole = 1000 * np.sqrt(np.mean(np.square(gaps), axis=0))
        yield arm, sideways, whole


def _joints(scene: Scene, seconds: float, layout: JointLayout) -> Doubles:
    ecm = scene.joints(seconds)[-4:]
    return np.concatenate(
        [ecm if a == "ECM" else scene.arm_joints(a, seconds) for a in layout.arms]
    )


if __name__ == "__main__":
    typer.run(main)
