"""How a step's cost grows with the picture, for both presets."""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.inputs import untrained_model
from benchmarks.table import Row
from toolseg_ros import Segmenter
from toolseg_ros.evaluation import sample_pictures, time_calls
from toolseg_ros.training.config import load_config

SIZES = ((640, 480), (1280, 720), (1920, 1080), (3840, 2160))


def rows(model: Path | None) -> Iterator[Row]:
    """Check that the time for each pixel never rises."""
    clips = [sample_pictures(size) for size in SIZES]
    with tempfile.TemporaryDirectory() as folder:
        paper = untrained_model(load_config("paper-small").model, Path(folder, "paper"))
        for preset, path in (("live", model), ("paper-small", paper)):
            step = Segmenter.load(path, "cpu").step
            ms = [median(time_calls(step, clip, 0.5)) for clip in clips]
            per_pixel = [each / (w * h) for each, (w, h) in zip(ms, SIZES, strict=True)]
            yield Row(
                f"`step` with `{preset}` at 480p, 720p, 1080p, 4K",
                ", ".join(f"{each:.1f}" for each in ms) + " ms",
                "grows no faster than the pixels",
                all(later <= earlier for earlier, later in pairwise(per_pixel)),
            )
