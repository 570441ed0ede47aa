"""One phase of training: what is optimised, on which batches, how hard and for how long."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from numpy.random import Generator
from torch import Tensor, nn

from toolseg_ros.training.config import Schedule

Batch = tuple[Tensor, ...]
"""Each objective has a named tuple of its own."""

WARM_UP = 0.04
VALIDATIONS = 4
"""In a stage, unless they would take more than `VALIDATION_SHARE` of its time."""
VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class Phase:
    """A stage of segmentation, or the pre-training of one encoder."""

    name: str
    objective: nn.Module
    """Called with the progress, 0 to 1, and a batch. Returns the loss."""
    batches: Callable[[Generator], Batch]
    schedule: Schedule
    rates: dict[nn.Module, float] = field(default_factory=dict)
    """Relative learning rates for parts of the objective."""
    validate: Callable[[], float] | None = None
    validation_cost: int = 1
    """Relative to other phases', so that a budget can leave time for the last one."""
    metric: str = ""
    """A format for the score, in words."""
    selects: bool = False
    """Whether its scores compete for the best weights."""
    preparations: Sequence[Callable[[float], None]] = ()
    """Each is called before the first batch, with the seconds that it may take."""
    bf16: bool = False
    """Compute in bfloat16 on a CPU that has it. A GPU always uses mixed precision."""


def make_optimiser(phase: Phase, device: torch.device) -> torch.optim.Optimizer:
    """Move the phase to `device`, and freeze its parts whose rate is 0."""
    rates = {p: rate for part, rate in phase.rates.items() for p in part.parameters()}
    groups: dict[tuple[float, bool], list[Tensor]] = {}
    for parameter in phase.objective.to(device).parameters():
        rate = rates.get(parameter, 1.0)
        parameter.requires_grad_(rate > 0)
        groups.setdefault((rate, parameter.ndim > 1), []).append(parameter)
    schedule = phase.schedule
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


def learning_rate_factor(progress: float) -> float:
    """Warm up, then follow a cosine down to zero."""
    return min(1.0, 0.1 + progress / WARM_UP) * (1 + math.cos(math.pi * progress)) / 2


class Pace:
    """Paces the first of the `remaining` stages. Progress runs from 0 to 1.

    `end` is the `time.monotonic` by which all must be done, or None to go by steps.
    """

    def __init__(self, remaining: Sequence[Schedule], progress: float, end: float | None) -> None:
        self._steps = remaining[0].steps
        self._last = now = time.monotonic()
        own = remaining[0].share * (1 - progress)
        fraction = own / (own + sum(later.share for later in remaining[1:]))
        self._deadline = None if end is None else now + (end - now) * fraction

    def seconds_left(self) -> float:
        """Return the time that the stage still has, which is endless when it goes by steps."""
        return math.inf if self._deadline is None else self._deadline - time.monotonic()

    def skip(self) -> None:
        """Count the time since the last step as no progress."""
        self._last = time.monotonic()

    def validations(self, seconds_each: float) -> int:
        """Count the validations that the stage can afford, the final one included."""
        if not seconds_each:
            return VALIDATIONS
        return int(max(1, min(VALIDATIONS, VALIDATION_SHARE * self.seconds_left() / seconds_each)))

    def advance(self, progress: float, step: int, reserve: float) -> float:
        """Return the progress after `step`, leaving `reserve` seconds for the final validation."""
        if self._deadline is None:
            return min(1.0, step / self._steps)
        now = time.monotonic()
        spent, self._last = now - self._last, now
        left = self._deadline - reserve - now
        return 1 - (1 - progress) * left / (left + spent) if left > spent / 2 else 1.0
