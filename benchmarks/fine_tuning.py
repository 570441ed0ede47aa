"""What ten labels buy: `python -m benchmarks.fine_tuning RECORDING...`, on image folders.

The recording's own labels stand in for a user's. The command gets ten, as plain masks, and holds
three of them out for its verdict. The rest are scored, and training sees most of their frames.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.adapt import COLUMNS, compare, print_row, score
from benchmarks.inputs import toolseg
from toolseg_ros.labels import images_by_frame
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


def main(
    recordings: list[Path],
    choice: Annotated[list[str] | None, typer.Option(help="select or even; repeatable.")] = None,
    minutes: float = 5,
    config: str = "finetune",
) -> None:
    """Print a row for each recording and each way to choose its frames."""
    print_row("Recording", "Frames", *COLUMNS, "Mean IoU on the other recordings")
    print_row(*["---"] * (len(COLUMNS) + 3))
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
                cells = compare(model, open_recording(recording), chosen)
                kept = [
                    f"{each.name} {score(model, open_recording(each)).mean_iou:.1f}"
                    for each in others
                ]
            print_row(recording.name, way, *cells, ", ".join(kept))


def _copy(source: Path, names: list[str], target: Path) -> None:
    target.mkdir()
    for path in map(images_by_frame(source).__getitem__, names):
        shutil.copy(path, target)


if __name__ == "__main__":
    typer.run(main)
