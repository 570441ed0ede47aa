"""`toolseg segment` and `evaluate`, against what their stages allow."""

import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import cv2

from benchmarks.inputs import FRAMES, SIZE, recordings, toolseg
from benchmarks.table import Row
from toolseg_ros import Segmenter
from toolseg_ros.evaluation import SequenceScorer
from toolseg_ros.recordings import ReadOptions, open_recording


class Cost(NamedTuple):
    """Seconds on the clock, and summed over cores."""

    wall: float
    cpu: float


def rows(model: Path | None) -> Iterator[Row]:
    """Time each stage alone, then the whole command, less the loading of its model."""
    segmenter, paths = Segmenter.load(model, "cpu"), recordings()
    loading = _cost(lambda: Segmenter.load(model, "cpu"))
    options = ["--device", "cpu", *(["--model", model] if model else [])]
    with tempfile.TemporaryDirectory() as scratch:
        for kind, path in paths.items():
            stepping, outputs = _stage_costs(segmenter, path, Path(scratch))
            _decode(path, labels=True)  # Fills the system's file cache.
            for command, extra in (("segment", ["--out", Path(scratch, kind)]), ("evaluate", [])):
                decoding = _cost(_decode, path, command == "evaluate")
                allowed = FRAMES / _fastest([decoding, stepping, outputs[command]])
                rate = FRAMES / (
                    _cost(toolseg, command, path, *extra, *options).wall - loading.wall
                )
                yield Row(
                    f"`{command}` on a {kind}, {SIZE[1]}p",
                    f"{rate:.0f} of {allowed:.0f} frames/s: {rate / allowed:.0%}",
                    "80%",
                    rate >= 0.8 * allowed,
                )


def _fastest(stages: list[Cost]) -> float:
    """Overlap the stages perfectly: the slowest sets the pace, unless the cores run out."""
    shared = sum(stage.cpu for stage in stages) / len(os.sched_getaffinity(0))
    return max(shared, *(stage.wall for stage in stages))


def _stage_costs(segmenter: Segmenter, path: Path, folder: Path) -> tuple[Cost, dict[str, Cost]]:
    frames = list(open_recording(path).frames(segmenter.layout))
    stepping = _cost(deque, map(segmenter.segment, frames), 0)
    predictions, scorer = list(map(segmenter.predict_frame, frames)), SequenceScorer()
    masks = [prediction.mask for prediction in predictions]
    writing = (cv2.imwrite(f"{folder}/{number}.png", mask) for number, mask in enumerate(masks))
    # The bag's labels have parts and ids to score too.
    scoring = map(scorer.score_prediction, predictions, frames, repeat(True))
    return stepping, {"segment": _cost(deque, writing, 0), "evaluate": _cost(deque, scoring, 0)}


def _decode(path: Path, labels: bool) -> None:
    recording = open_recording(path, ReadOptions(read_labels=labels))
    deque(recording.frames(recording.layout), 0)


def _cost(function: Callable[..., object], *arguments: object) -> Cost:
    wall, cpu = time.perf_counter(), time.process_time()
    function(*arguments)
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)
