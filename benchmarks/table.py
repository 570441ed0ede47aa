"""The Markdown that the benchmarks print."""

import os
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

HEADING = "| Work | Measured | Target | Verdict |\n|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    """One measurement. With no target it is only reported."""

    work: str
    measured: str
    target: str = ""
    met: bool = False

    def __str__(self) -> str:
        verdict = ("met" if self.met else "**missed**") if self.target else "reported"
        return f"| {self.work} | {self.measured} | {self.target} | {verdict} |"


def describe_machine(model: Path | None) -> str:
    """Name the processor, the libraries and the network."""
    from toolseg_ros.models import ModelFile

    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    network = ModelFile.read(model).spec.architecture
    return (
        f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} cores; "
        f"Python {platform.python_version()}, torch {version('torch')}. "
        f"Network: `{network.network}` on {network.encoder.partition('.')[0]}, "
        f"input {network.size[0]}x{network.size[1]}."
    )
