"""`Segmenter.step` at 1080p, beside the U-Net and the sliding window."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.peers import sliding_window_step, unet_steps
from benchmarks.table import Row
from toolseg_ros import Segmenter
from toolseg_ros.evaluation import sample_pictures, time_calls
from toolseg_ros.models import ModelFile

ROUNDS = 4
"""The contenders take turns, so that a slow spell of the machine falls on all of them."""


def rows(model: Path | None) -> Iterator[Row]:
    """Compare median times."""
    unets = unet_steps()
    segmenter = Segmenter.load(model, "cpu")
    steps = {"ours": segmenter.step, "window": sliding_window_step(ModelFile.read(model)), **unets}
    pictures = sample_pictures((1920, 1080))
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(ROUNDS):
        for name, step in steps.items():
            times[name] += time_calls(step, pictures, 0.5)
    ms = {name: median(each) for name, each in times.items()}
    best = min(unets, key=lambda name: ms[name])
    for peer, name, target in (
        (f"the ResNet-18 U-Net at 320x256 in {best}", best, 6),
        ("the sliding window", "window", 7),
    ):
        ratio = ms[name] / ms["ours"]
        measured = f"{ms['ours']:.1f} ms against {ms[name]:.1f} ms: {ratio:.1f}x"
        yield Row(f"`step` at 1080p, against {peer}", measured, f"{target}x", ratio >= target)
