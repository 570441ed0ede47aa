"""How long a user waits."""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.rig import run_trial, segment_node
from benchmarks.table import Row


def rows(model: Path | None) -> Iterator[Row]:
    """Start the node with an empty cache and with a full one, while a camera is running."""
    with tempfile.TemporaryDirectory() as folder:
        node, cache = segment_node(model), {"XDG_CACHE_HOME": folder}
        cold = run_trial(node, 1, (640, 480), settings=cache)
        warm = run_trial(node, 200, (640, 480), settings=cache)
    yield Row("Node, 640x480 at 30 Hz", str(warm), "99% masked", warm.masked >= 99)
    yield Row("Start to first mask, first time", f"{cold.start:.1f} s", "20 s", cold.start < 20)
    yield Row("Start to first mask, caches warm", f"{warm.start:.1f} s", "5 s", warm.start < 5)
    command = [sys.executable, "-m", "toolseg_ros", "--help"]
    seconds = median(timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=5))
    yield Row("`toolseg --help`", f"{seconds:.2f} s", "0.5 s", seconds < 0.5)
