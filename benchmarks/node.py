"""The node at 30 Hz, beside a relay that does no work."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import RELAY, run_trial, segment_node
from benchmarks.table import Row
from toolseg_ros import Segmenter

FRAMES = 600


def rows(model: Path | None) -> Iterator[Row]:
    """Compare publish-to-mask latency. The camera and the arms are never tuned."""
    Segmenter.load(model, "cpu")  # Fills the cache.
    node = segment_node(model)
    relay = run_trial(RELAY, FRAMES)
    yield Row("Relay, 1080p at 30 Hz", str(relay))
    trial = run_trial(node, FRAMES)
    ratio = trial.p99 / relay.p99
    yield Row(
        "Node started bare, 1080p at 30 Hz, five joint topics",
        f"{trial}: {ratio:.2f}x the relay's",
        "99% masked, p99 1.5x",
        trial.masked >= 99 and ratio <= 1.5,
    )
    short = FRAMES // 4
    yield Row("The same with 1 kHz joints", str(run_trial(node, short, joint_rate=1000)))
    yield Row("The same with the overlay on", str(run_trial(node, short, overlay=True)))
