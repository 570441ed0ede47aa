"""Calibrate real trials, and use the result: `python -m benchmarks.real_calibration FOLDER`.

The folder is `needle_insertion`. Its intrinsics are unknown, so a centred lens is guessed.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import typer

from benchmarks.naming import real_arms
from toolseg_ros import Segmenter
from toolseg_ros.arrays import Size
from toolseg_ros.calibration.fit import fit_calibration
from toolseg_ros.calibration.samples import Sample, Samples, read_samples
from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings import Recording, open_recording
from toolseg_ros.robot import Calibration, Camera, Lens


def main(trials: Path, focal: float = 700, model: Path | None = None) -> None:
    """Print what becomes of each trial, of all together, and of the first that PSM1 passes."""
    segmenter = Segmenter.load(model)
    recordings = {path.stem: open_recording(path) for path in sorted(trials.glob("*.mp4"))}
    lens_at = partial(_lens, focal)
    samples = {n: read_samples(r, segmenter, None, True, lens_at) for n, r in recordings.items()}
    for name, own in samples.items():
        calibrate(name, own)
    calibrate("All together", _joined(list(samples.values())))
    for name, own in samples.items():
        if calibration := calibrate(f"{name} --arm PSM1", own, ["PSM1"]):
            for other in (focal / 2, focal * 2):
                lens = _lens(other, own.lens.camera.size)
                calibrate(f"  with a focal length of {other:g}", replace(own, lens=lens), ["PSM1"])
            use(segmenter.calibrated(calibration), [r for n, r in recordings.items() if n != name])
            break


def calibrate(title: str, samples: Samples, arms: Sequence[str] = ()) -> Calibration | None:
    """Print the scores, or the refusal."""
    try:
        fit = fit_calibration(samples, arms)
    except ToolsegError as refusal:
        print(f"{title}: refused: {refusal}", flush=True)
        return None
    for name, arm in fit.calibration.arms.items():
        depth = fit.uncertainties[name].depth
        print(f"{title}: {name} has IoU {arm.iou}, {arm.uncertainty_mm} mm, at {depth:.2f} m")
    return fit.calibration


def use(segmenter: Segmenter, recordings: Sequence[Recording]) -> None:
    """Print how PSM1 fares in trials that its calibration was not fitted to."""
    counts: Counter[str] = Counter()
    offsets = []
    for recording in recordings:
        for _, prediction in segmenter.predict_all(recording.frames(segmenter.layout)):
            assert prediction.arms
            arm, truth = prediction.arms.each["PSM1"], real_arms(prediction.instruments)
            counts.update(["frames", str(arm.standing)])
            offsets.append(arm.offset_mm)
            for each in prediction.instruments:
                if each.arm:
                    counts[each.arm if each.arm == truth[each.id] else "wrong names"] += 1
                counts["hidden tips"] += bool(each.hidden_tip)
    print(f"In the other trials: {dict(counts)}; median offset {np.nanmedian(offsets):.1f} mm")


def _lens(focal: float, size: Size) -> Lens:
    return Lens(Camera.centred(size, focal))


def _joined(trials: Sequence[Samples]) -> Samples:
    """Take as many frames as from one recording. Trial N's are counted from 1000 N."""

    def spread(groups: list[list[Sample]]) -> list[Sample]:
        every = [replace(s, number=1000 * n + s.number) for n, g in enumerate(groups) for s in g]
        return every[:: len(groups)]

    fitted, held_out = spread([t.fitted for t in trials]), spread([t.held_out for t in trials])
    return replace(trials[0], fitted=fitted, held_out=held_out)


if __name__ == "__main__":
    typer.run(main)
