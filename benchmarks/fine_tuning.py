"""What ten labels buy: `python -m benchmarks.fine_tuning RECORDING...`, on image folders.

The recording's own labels stand in for a user's. Ten are trained on and the rest are scored.
Training sees the scored frames, without their labels.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.inputs import toolseg
from toolseg_ros import Segmenter
from toolseg_ros.evaluation import CLEAN, evaluate_recording, summarise
from toolseg_ros.labels import frame_key, images_by_frame
from toolseg_ros.recordings import open_recording

LABELS = 10


def selected(recording: Path, names: list[str], scratch: Path) -> list[str]:
    """Let `label select` choose among the frames for which there is a label to give it."""
    _copy(recording / "images", names, scratch / "candidates")
    toolseg("label", "select", scratch / "candidates", "--count", LABELS, "--out", scratch / "todo")
    return list(images_by_frame(scratch / "todo" / "masks"))


def evenly_spaced(recording: Path, names: list[str], scratch: Path) -> list[str]:
    """Take the middle frame of each tenth."""
    return [str(part[len(part) // 2]) for part in np.array_split(names, LABELS)]


CHOICES = {"select": selected, "even": evenly_spaced}


def median_iou(model: Path | None, recording: Path, without: list[str]) -> float:
    """Score a model on a recording's labels, but for those of some frames."""
    frames = evaluate_recording(Segmenter.load(model, "cpu"), open_recording(recording)).frames
    scores = [frame.scores[CLEAN] for frame in frames if frame_key(frame.name) not in without]
    return summarise(scores).median_iou or 0.0


def main(
    recordings: list[Path],
    choice: Annotated[list[str] | None, typer.Option(help="select or even; repeatable.")] = None,
    minutes: float = 5,
    config: str = "finetune",
) -> None:
    """Print a row for each recording and each way to choose its frames."""
    print("| Recording | Frames | Before | After | Error removed | The other recordings |")
    print("|---" * 6 + "|")
    for recording in recordings:
        names = list(images_by_frame(recording / "ground_truth"))
        others = [other for other in recordings if other != recording]
        for way in choice or CHOICES:
            with tempfile.TemporaryDirectory() as folder:
                labels, model = Path(folder, "labels"), Path(folder, "model")
                chosen = CHOICES[way](recording, names, Path(folder))
                _copy(recording / "ground_truth", chosen, labels)
                budget = ["--config", config, "--minutes", minutes, "--device", "cpu"]
                toolseg(
                    "train",
                    recording,
                    "--labels",
                    labels,
                    "--from",
                    "starter",
                    "--out",
                    model,
                    *budget,
                )
                before, after = (median_iou(each, recording, chosen) for each in (None, model))
                kept = ", ".join(
                    f"{each.name} {median_iou(model, each, []):.1f}" for each in others
                )
            share = (after - before) / (100 - before)
            cells = recording.name, way, f"{before:.1f}", f"{after:.1f}", f"{share:.0%}", kept
            print("|", " | ".join(cells), "|", flush=True)


def _copy(source: Path, names: list[str], target: Path) -> None:
    target.mkdir()
    for path in map(images_by_frame(source).__getitem__, names):
        shutil.copy(path, target)


if __name__ == "__main__":
    typer.run(main)
