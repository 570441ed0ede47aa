"""What became of one camera's frames."""

import time
from collections import deque
from enum import Enum, auto

import numpy as np

from toolseg_ros.errors import one_line
from toolseg_ros.stream import MILLISECOND, SECOND, Windows

_RECENT = 5 * SECOND
"""Rates, latencies and events describe this much of the past."""


class Event(Enum):
    """What is reported for a while after it happens."""

    NEW_SIZE = auto()
    MALFORMED = auto()
    ERROR = auto()


class Statistics:
    """Counts and times on the steady clock, in nanoseconds. Each field has one writing thread."""

    def __init__(self) -> None:
        self.received = self.dropped = self.masked = self.malformed = self.errors = 0
        self.last_arrival = self.last_mask = -_RECENT
        self.size = "unknown"
        self.fault = ""
        """Why the last frame that had its turn gave no mask, if it gave none."""
        self._masks: deque[tuple[int, int]] = deque(maxlen=1000)
        self._events: dict[Event, tuple[int, str]] = {}

    def add_arrival(self, arrival: int, dropped_one: bool) -> None:
        self.received += 1
        self.dropped += dropped_one
        self.last_arrival = arrival

    def add_mask(self, arrival: int, windows: Windows) -> None:
        size = "{}x{}".format(*windows.size or ())
        if windows.resized:
            self._note(Event.NEW_SIZE, f"the size changed from {self.size} to {size}: new window")
        self.size, self.fault, self.last_mask = size, "", time.monotonic_ns()
        self.masked += 1
        self._masks.append((self.last_mask, self.last_mask - arrival))

    def add_malformed(self, error: Exception) -> None:
        self.malformed += 1
        self.fault = self._note(Event.MALFORMED, f"malformed image: {error}")

    def add_error(self, error: Exception) -> None:
        self.errors += 1
        self.fault = self._note(Event.ERROR, f"inference failed: {one_line(error)}")

    def events(self, now: int) -> dict[Event, str]:
        """Describe the latest event of each kind, if it is recent."""
        latest = self._events.copy().items()
        return {kind: text for kind, (when, text) in latest if now - when < _RECENT}

    def figures(self, now: int) -> dict[str, str]:
        """Return the figures for diagnostics. Latency runs from a frame's arrival to its mask."""
        recent = [mask for mask in self._masks.copy() if now - mask[0] < _RECENT]
        rate = (len(recent) - 1) * SECOND / (now - recent[0][0]) if len(recent) > 1 else 0
        figures = {"size": self.size, "rate_hz": f"{rate:.1f}"}
        latencies = [latency / MILLISECOND for _, latency in recent] or [np.nan]
        for percent in (50, 95, 99):
            figures[f"latency_p{percent}_ms"] = f"{np.percentile(latencies, percent):.1f}"
        for name in ("received", "masked", "dropped", "malformed", "errors"):
            figures[name] = str(getattr(self, name))
        return figures

    def _note(self, kind: Event, text: str) -> str:
        self._events[kind] = time.monotonic_ns(), text
        return text
