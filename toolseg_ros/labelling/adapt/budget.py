"""Sharing a wall-clock budget between the steps of a job, and telling how much of it is gone."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

Report: TypeAlias = Callable[[str, float], None]
"""Is told what is being done, in words, and the share of the whole time that has passed."""


@dataclass(frozen=True)
class Budget:
    """The time until `end`, of a job that has `seconds` from `started`. Both may be endless."""

    started: float
    seconds: float
    report: Report
    doing: str = "Starting"
    end: float = math.inf

    def left(self) -> float:
        return min(self.end, self.started + self.seconds) - time.monotonic()

    def part(self, doing: str, share: float = 1.0) -> "Budget":
        """Begin a step, which may take this share of what is left."""
        part = replace(self, doing=doing, end=time.monotonic() + share * self.left())
        part.tell()
        return part

    def tell(self) -> None:
        self.report(self.doing, min((time.monotonic() - self.started) / self.seconds, 1))

    def is_spent(self) -> bool:
        """Report the progress, and tell whether it is time to stop."""
        self.tell()
        return self.left() <= 0
