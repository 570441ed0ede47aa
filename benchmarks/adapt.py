"""What `toolseg adapt` buys with no labels: `python -m benchmarks.adapt RECORDING...`.

Each recording is a labelled folder of images. The command gets the pictures of its first 60% and no
label. The last 38% are scored, so that no scored frame is the neighbour of one that it saw.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

import typer

from toolseg_ros import Segmenter
from toolseg_ros.evaluation import CLEAN, Summary, evaluate_recording, summarise
from toolseg_ros.labels import frame_key
from toolseg_ros.recordings import Recording, open_recording

SEEN, SCORED_FROM = 0.6, 0.62

COLUMNS = "Mean IoU", "Error removed", "Jaw recall", "Part IoU", "Jaw ends found"


def compare(model: Path, recording: Recording, without: Collection[str] = ()) -> list[str]:
    """Give a cell for each of `COLUMNS`: the starter's figure, and then the model's."""
    before, after = (score(each, recording, without) for each in (None, model))
    assert before.mean_iou is not None and after.mean_iou is not None
    removed = (after.mean_iou - before.mean_iou) / (100 - before.mean_iou)
    pairs = [(s.mean_iou, s.jaw_recall, s.part_iou, s.tips_found) for s in (before, after)]
    iou, *others = ("" if a is None else f"{a:.1f}, {b:.1f}" for a, b in zip(*pairs, strict=True))
    return [iou, f"{removed:.0%}", *others]


def score(model: Path | None, recording: Recording, without: Collection[str] = ()) -> Summary:
    """Score a model on a recording's labels, but for those of some frames."""
    frames = evaluate_recording(Segmenter.load(model, "cpu"), recording).frames
    return summarise(
        frame.scores[CLEAN] for frame in frames if frame_key(frame.name) not in without
    )


def print_row(*cells: str) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(cells), "|", flush=True)


def main(recordings: list[Path], minutes: float = 5) -> None:
    """Print a row for each recording. The command's own output goes to stderr."""
    print_row("Recording", *COLUMNS, "Seconds")
    print_row(*["---"] * (len(COLUMNS) + 2))
    for path in recordings:
        whole = open_recording(path)
        seen, first = (round(share * whole.frame_count) for share in (SEEN, SCORED_FROM))
        with tempfile.TemporaryDirectory() as folder:
            pictures, model = Path(folder, path.name), Path(folder, "model")
            shutil.copytree(path / "images", pictures)
            command = [sys.executable, "-m", "toolseg_ros", "adapt", pictures, "--out", model]
            command += ["--frames", f":{seen}", "--minutes", minutes, "--device", "cpu"]
            began = time.monotonic()
            subprocess.run([*map(str, command)], check=True, stdout=sys.stderr)
            seconds = time.monotonic() - began
            cells = compare(model, whole.stretch(whole.numbers[first:]))
        print_row(path.name, *cells, f"{seconds:.0f}")


if __name__ == "__main__":
    typer.run(main)
