"""How good machine-made labels are: `python -m benchmarks.machine_labels --help`."""

import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import fmean, median

import cv2
import typer

from toolseg_ros.cli import label_chroma, label_propagate
from toolseg_ros.evaluation import score_frame
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import Annotation
from toolseg_ros.recordings import ReadOptions, open_recording
from toolseg_ros.simulation import write_bag
from toolseg_ros.stream import JointLayout

app = typer.Typer(add_completion=False)


@app.command()
def chroma(seeds: list[int], frames: int = 240, delay: float = 0.08, varied: bool = False) -> None:
    """Label simulated pairs, without being told their video delay."""
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            tissue, green, labels = (Path(folder, name) for name in ("tissue", "green", "labels"))
            for bag in (tissue, green):
                write_bag(bag, frames, seed, (640, 480), delay, varied, green_screen=bag == green)
            began = time.process_time()
            label_chroma.chroma(tissue, green, labels=str(labels))
            _score(
                f"seed {seed}",
                tissue,
                LabelledRecording(tissue, ReadOptions(labels=str(labels))),
                began,
            )


@app.command()
def propagate(
    recording: Path, start: int = 0, frames: int = 21, size: int = 512, layers: bool = False
) -> None:
    """Spread the first and last labels of a stretch, and score against those between.

    With --layers, their parts and ids are spread and scored too.
    """
    stretch = list(islice(open_recording(recording).frames(JointLayout(())), start, start + frames))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        (copy / "images").mkdir(parents=True)
        for frame in stretch:
            cv2.imwrite(str(copy / "images" / f"{frame.name}.png"), frame.rgb[..., ::-1])
        labelled = [(frame.name, found) for frame in stretch if (found := Annotation.of(frame))]
        for name, found in (labelled[0], labelled[-1]):
            for kind, image in {"ground_truth": found.mask, **found.layers}.items():
                (copy / kind).mkdir(exist_ok=True)
                cv2.imwrite(str(copy / kind / f"{name}.png"), image)
        began = time.process_time()
        label_propagate.propagate(copy, masks_only=not layers, size=size)
        _score(recording.name, recording, LabelledRecording(copy), began)


def _score(title: str, truth: Path, made: LabelledRecording, began: float) -> None:
    seconds = time.process_time() - began
    scores: dict[str, list[float]] = {"unflagged": [], "flagged": []}
    given: defaultdict[str, list[bool]] = defaultdict(list)
    right: defaultdict[str, list[bool]] = defaultdict(list)
    for frame in open_recording(truth).frames(JointLayout(())):
        label = made.store.label(frame.name)
        found = label and label.origin.machine_made and made.annotation(frame, label)
        if label and found and frame.label is not None:
            iou = score_frame(found.mask, frame.label, frame.ignore).iou
            scores["flagged" if label.flag else "unflagged"] += [] if iou is None else [iou]
            for name, ours in found.layers.items():
                theirs = getattr(frame, name)
                both = (found.mask & theirs) > 0
                given[name] += (ours > 0)[both].tolist()
                right[name] += (ours == theirs)[both & (ours > 0)].tolist()
    parts = [
        f"{len(ious)} {kind}, median IoU {median(ious):.1f}, lowest {min(ious):.1f}"
        for kind, ious in scores.items()
        if ious
    ]
    parts += [f"{k}: {fmean(given[k]):.1%} given, {fmean(right[k]):.1%} right" for k in given]
    print(f"== {title}: {'; '.join(parts)}; {seconds:.0f} core-seconds")


if __name__ == "__main__":
    app()
