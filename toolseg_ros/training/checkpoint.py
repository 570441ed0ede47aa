"""What training keeps beside its output: TensorBoard logs, and a checkpoint until it ends."""

import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch import Tensor

from toolseg_ros.errors import ToolsegError
from toolseg_ros.outputs import staged

FORMAT_VERSION = 2


@dataclass
class Checkpoint:
    """Everything that resuming needs."""

    fingerprint: str
    """Of the settings and the data. A checkpoint resumes only the run that wrote it."""
    phase: int = 0
    step: int = 0
    progress: float = 0.0
    """Through the current phase, 0 to 1."""
    seconds: float = 0.0
    total_steps: int = 0
    network: dict[str, Tensor] = field(default_factory=dict)
    objective: dict[str, Tensor] = field(default_factory=dict)
    optimiser: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    """Each phase's latest held-out score."""
    best_score: float = -1.0
    best_network: dict[str, Tensor] = field(default_factory=dict)


class RunFolder:
    """`MODEL.run`, for an output named MODEL."""

    def __init__(self, out: Path) -> None:
        self.path = out.with_name(f"{out.name}.run")
        self.checkpoint = self.path / "checkpoint.pt"
        self.scratch = self.path / "scratch"
        """For what a resumed run need not compute again."""
        self._events = self.path / f"events.out.tfevents.{time.time():.6f}"

    def resume(self, fingerprint: str, overwrite: bool) -> Checkpoint:
        """Return the state of an interrupted run, or a fresh one."""
        if not self.checkpoint.exists():
            return Checkpoint(fingerprint)
        try:
            stored = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, UnpicklingError):
            stored = {}
        if (
            stored.get("version") == FORMAT_VERSION
            and stored["state"]["fingerprint"] == fingerprint
        ):
            return Checkpoint(**stored["state"])
        if overwrite:
            return Checkpoint(fingerprint)
        raise ToolsegError(
            f"{self.checkpoint} is damaged, or is from a run with other settings or recordings: "
            "repeat that command to resume it, or pass --overwrite to start again"
        )

    def save(self, state: Checkpoint) -> None:
        with staged(self.checkpoint, overwrite=True) as draft, draft.open("wb") as file:
            torch.save({"version": FORMAT_VERSION, "state": vars(state)}, file)

    def start_log(self, step: int) -> None:
        """Have TensorBoard drop what an interrupted run logged from this step on."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._append(Event(file_version="brain.Event:2"))
        self._append(Event(step=step, session_log=SessionLog(status=SessionLog.START)))

    def log(self, name: str, value: float, step: int) -> None:
        summary = Summary(value=[Summary.Value(tag=name, simple_value=value)])
        self._append(Event(wall_time=time.time(), step=step, summary=summary))

    def finish(self) -> None:
        """Keep only the logs."""
        self.checkpoint.unlink()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _append(self, event: Event) -> None:
        # SummaryWriter would meet a full disk in a thread of its own, with a traceback.
        with self._events.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())
