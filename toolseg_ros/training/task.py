"""One stage of a run: what is optimised, on which batches, and how hard."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from toolseg_ros.training.config import Schedule

Batch = tuple[NDArray[Any], ...]


@dataclass(frozen=True)
class Task:
    """One stage of a run."""

    name: str
    objective: nn.Module
    """Called with the progress, 0 to 1, and a batch. Returns the loss."""
    batches: Callable[[Generator], Batch]
    schedule: Schedule
    rates: dict[nn.Module, float] = field(default_factory=dict)
    """Relative learning rates for parts of the objective."""
    validate: Callable[[], float] | None = None
    validation_cost: int = 1
    """Relative to other tasks', so that a budget can leave time for the last one."""
    metric: str = ""
    """A format for the score, in words."""
    selects: bool = False
    """Whether its scores compete for the best weights."""
    prepare: Callable[[float], None] | None = None
    """Called before the first batch, with the seconds that it may take."""


def make_optimiser(task: Task, device: torch.device) -> torch.optim.Optimizer:
    """Move the task to `device`, and freeze its parts whose rate is 0."""
    rates = {p: rate for part, rate in task.rates.items() for p in part.parameters()}
    groups: dict[tuple[float, bool], list[Tensor]] = {}
    for parameter in task.objective.to(device).parameters():
        rate = rates.get(parameter, 1.0)
        parameter.requires_grad_(rate > 0)
        groups.setdefault((rate, parameter.ndim > 1), []).append(parameter)
    schedule = task.schedule
    return torch.optim.AdamW(
        [
            {
                "params": parameters,
                "peak": rate * schedule.learning_rate,
                "weight_decay": schedule.weight_decay if is_matrix else 0.0,
            }
            for (rate, is_matrix), parameters in groups.items()
        ],
        fused=True,
    )
