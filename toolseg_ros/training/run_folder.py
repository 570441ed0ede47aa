"""What a training run keeps beside its output: TensorBoard logs, and a checkpoint until it ends."""

from dataclasses import dataclass, field
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from torch import Tensor

from toolseg_ros.errors import ToolsegError
from toolseg_ros.outputs import staged

FORMAT_VERSION = 1


@dataclass
class RunState:
    """Everything that resuming needs."""

    fingerprint: str
    """Of the settings and the data. A checkpoint resumes only the run that wrote it."""
    task: int = 0
    step: int = 0
    progress: float = 0.0
    """Through the current task, 0 to 1."""
    seconds: float = 0.0
    total_steps: int = 0
    network: dict[str, Tensor] = field(default_factory=dict)
    objective: dict[str, Tensor] = field(default_factory=dict)
    optimiser: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    """Each task's latest held-out score."""
    best_score: float = -1.0
    best_network: dict[str, Tensor] = field(default_factory=dict)


class RunFolder:
    """`MODEL.run`, for an output named MODEL."""

    def __init__(self, out: Path) -> None:
        self.path = out.with_name(f"{out.name}.run")
        self.checkpoint = self.path / "checkpoint.pt"

    def resume(self, fingerprint: str, overwrite: bool) -> RunState:
        """Return the state of an interrupted run, or a fresh one."""
        if not self.checkpoint.exists():
            return RunState(fingerprint)
        try:
            stored = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, UnpicklingError):
            stored = {}
        if (
            stored.get("version") == FORMAT_VERSION
            and stored["state"]["fingerprint"] == fingerprint
        ):
            return RunState(**stored["state"])
        if overwrite:
            return RunState(fingerprint)
        raise ToolsegError(
            f"{self.checkpoint} is damaged, or is from a run with other settings or recordings: "
            "repeat that command to resume it, or pass --overwrite to start again"
        )

    def save(self, state: RunState) -> None:
        with staged(self.checkpoint, overwrite=True) as draft, draft.open("wb") as file:
            torch.save({"version": FORMAT_VERSION, "state": vars(state)}, file)
