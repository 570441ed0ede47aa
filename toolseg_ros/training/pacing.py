"""How far along a stage is, by its steps or by its share of a time budget."""

import math
import time
from collections.abc import Sequence

from toolseg_ros.training.config import Schedule

WARM_UP = 0.04
VALIDATIONS = 4
"""In a stage, unless they would take more than `VALIDATION_SHARE` of its time."""
VALIDATION_SHARE = 0.15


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
