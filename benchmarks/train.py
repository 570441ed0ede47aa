"""`toolseg train`, against the same steps on batches that are ready in memory."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from benchmarks.inputs import recordings
from benchmarks.table import Row
from toolseg_ros.models import STARTER
from toolseg_ros.recordings import open_recording
from toolseg_ros.training.config import TrainingConfig, load_config
from toolseg_ros.training.segmentation.batches import ClipBatch, ClipBatches
from toolseg_ros.training.train import TrainingRequest, train

STEPS = 7
"""Of each stage. The first warms up, and the last only marks the time."""

MakeBatch = Callable[[ClipBatches, Generator], ClipBatch]


def rows(model: Path | None) -> Iterator[Row]:
    """Run the default recipe twice, the second time on the batches that the first made."""
    recipe = load_config("live")
    stages = tuple(stage.model_copy(update={"steps": STEPS}) for stage in recipe.stages)
    recipe = recipe.model_copy(update={"stages": stages})
    made: list[ClipBatch] = []
    make = ClipBatches.__call__

    def make_and_keep(batches: ClipBatches, rng: Generator) -> ClipBatch:
        made.append(make(batches, rng))
        return made[-1]

    usual = _step_seconds(recipe, model, make_and_keep)
    ready = _step_seconds(recipe, model, lambda *_: made.pop(0))
    for stage, seconds, ready_seconds in zip(stages, usual, ready, strict=True):
        share = ready_seconds / seconds
        yield Row(
            f"`train`, {stage.batch_size} clips of {stage.frames} at scale {stage.scale}",
            f"{1 / seconds:.2f} of {1 / ready_seconds:.2f} steps/s: {share:.0%}",
            "75%",
            share >= 0.75,
        )


def _step_seconds(recipe: TrainingConfig, model: Path | None, make: MakeBatch) -> list[float]:
    """Time each stage's steps, from one request for a batch to the next."""
    requests = defaultdict(list)

    def timed(batches: ClipBatches, rng: Generator) -> ClipBatch:
        requests[id(batches)].append(time.perf_counter())
        return make(batches, rng)

    with tempfile.TemporaryDirectory() as folder, patch.object(ClipBatches, "__call__", timed):
        job = TrainingRequest(
            [open_recording(recordings()["bag"])], Path(folder, "model"), recipe, device="cpu"
        )
        train(job, base=model or STARTER)
    return [float(np.diff(times[1:]).mean()) for times in requests.values()]
