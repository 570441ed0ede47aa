"""One trial of a node between a camera and five joint topics, on a private ROS graph."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from toolseg_ros.arrays import Size
from toolseg_ros.node.isolation import private_graph

_PROGRAMS = [sys.executable, "-m", "benchmarks.ros_programs"]
_TIME_LIMIT = "90"  # Seconds, for every process.

RELAY = [*_PROGRAMS, "relay"]


@dataclass(frozen=True)
class Trial:
    """What the camera saw."""

    frames: int
    latencies: list[float]
    """Milliseconds from just before a frame is published to its mask's callback."""
    start: float
    """Seconds from starting the node to its first mask."""

    @property
    def masked(self) -> float:
        return 100 * len(self.latencies) / self.frames

    @property
    def p99(self) -> float:
        return float(np.percentile(self.latencies or np.inf, 99))

    def __str__(self) -> str:
        median = np.median(self.latencies or np.inf)
        return f"{self.masked:.1f}% masked, median {median:.0f} ms, p99 {self.p99:.0f} ms"


def segment_node(model: Path | None) -> list[str]:
    """Return the command for a bare node on the CPU."""
    settings = ["-p", "device:=cpu", *(["-p", f"model:={model}"] if model else [])]
    return [sys.executable, "-m", "toolseg_ros.node.main", "--ros-args", *settings]


def run_trial(
    command: Sequence[str],
    frames: int,
    size: Size = (1920, 1080),
    joint_rate: int = 100,
    overlay: bool = False,
    settings: Mapping[str, str] | None = None,
) -> Trial:
    """Start the camera and the arms, and then `command`, with `settings` in its environment."""
    with private_graph(), tempfile.TemporaryDirectory() as logs, ExitStack() as stack:
        os.environ["ROS_LOG_DIR"] = logs
        log = stack.enter_context(Path(logs, "output").open("w+"))
        stack.enter_context(_running([*_PROGRAMS, "arms", joint_rate], log))
        camera = [*_PROGRAMS, "camera", *size, frames, int(overlay)]
        output = stack.enter_context(_running(camera, log))
        output.readline()
        began = time.time()
        stack.enter_context(_running(command, log, settings))
        if not (line := output.read()):
            raise RuntimeError(f"the trial did not finish:\n{Path(log.name).read_text()}")
    result = json.loads(line)
    return Trial(frames, result["latencies"], result["first_mask"] - began)


@contextmanager
def _running(
    command: Sequence[object], log: IO[str], settings: Mapping[str, str] | None = None
) -> Iterator[IO[str]]:
    words = ["timeout", "--kill-after=5", _TIME_LIMIT, *map(str, command)]
    environment = {**os.environ, **(settings or {})}
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
    ) as process:
        try:
            assert process.stdout
            yield process.stdout
        finally:
            process.terminate()
