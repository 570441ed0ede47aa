"""The recent past of one joint topic."""

from bisect import bisect_left, bisect_right
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from toolseg_ros.stream.joint_names import joint_values
from toolseg_ros.stream.messages import Message
from toolseg_ros.stream.stamps import MILLISECOND, SECOND, stamp_ns

HOLD = 100 * MILLISECOND
"""How far in time a sample is trusted."""

_CAPACITY = 2048  # Two seconds at 1 kHz: more than a late picture plus the longest video delay.
# How far the newest joints may be from a picture if both have one clock. Pictures come late.
_MOST_BEHIND, _MOST_AHEAD = SECOND // 2, SECOND
_BY_STAMP, _BY_ARRIVAL = attrgetter("stamp"), attrgetter("arrival")


class Sample(NamedTuple):
    """One message. Its names are matched only if a picture needs it, which few do at 1 kHz."""

    stamp: int
    arrival: int
    names: tuple[str, ...]
    positions: tuple[float, ...]
    velocities: tuple[float, ...]


class JointTrack:
    """Samples with rising stamps. All times are in nanoseconds."""

    def __init__(self, arm: str, is_jaw: bool) -> None:
        self.arm = arm
        self.is_jaw = is_jaw
        self.samples: deque[Sample] = deque(maxlen=_CAPACITY)
        self.heard = 0
        """When the last message arrived, usable or not."""
        self.sampled: int | None = None
        """When the last sample arrived, even if it has been forgotten."""
        self.unstamped = False
        """The last message had stamp 0, as from an arm that is off or not homed."""
        self.clock_offset = 0
        """How far its clock is ahead of the camera's; 0 if they are near enough to be one."""

    def add(self, msg: Message, arrival: int) -> None:
        """Keep a JointState, unless its stamp is zero or stale."""
        stamp = stamp_ns(msg.header)
        self.heard, self.unstamped = arrival, stamp == 0
        if self.unstamped:
            return
        if self.samples and stamp <= self.samples[-1].stamp:
            if self.samples[-1].stamp - stamp <= HOLD:
                return
            self.samples.clear()  # More than jitter: its time has started again.
        self.sampled = arrival
        self.samples.append(
            Sample(stamp, arrival, tuple(msg.name), tuple(msg.position), tuple(msg.velocity))
        )

    def forget_if_older(self, arrival: int) -> None:
        """Drop the samples unless the run of them began after `arrival`."""
        if self.samples and self.samples[0].arrival < arrival:
            self.samples.clear()

    def compare_clocks(self, stamp: int, arrival: int) -> None:
        """Update `clock_offset` from a picture. A stamp that stands still is not another clock."""
        if self.is_advancing(arrival):
            lead = self.samples[-1].stamp - stamp
            self.clock_offset = 0 if -_MOST_BEHIND <= lead <= _MOST_AHEAD else lead

    def is_advancing(self, arrival: int) -> bool:
        """Tell whether the stamps moved on in the moments before `arrival`."""
        first = bisect_left(self.samples, arrival - 2 * HOLD, key=_BY_ARRIVAL)
        if first == len(self.samples):
            return False
        return self.samples[-1].stamp - self.samples[first].stamp >= HOLD // 2

    def read(self, stamp: int | None, arrival: int) -> tuple[Sample, dict[str, float]] | None:
        """Return the nearest sample and the values at a moment, or None if no sample is near.

        The moment is `stamp`, or `arrival` if that is None or on another clock.
        """
        time, key = (
            (arrival, _BY_ARRIVAL) if stamp is None or self.clock_offset else (stamp, _BY_STAMP)
        )
        split = bisect_right(self.samples, time, key=key)
        around = [self.samples[i] for i in (split - 1, split) if 0 <= i < len(self.samples)]
        around.sort(key=lambda sample: abs(key(sample) - time))
        if not around or abs(key(around[0]) - time) > HOLD:
            return None
        near, far = around[0], around[-1]
        values = self._values(near)
        span = key(far) - key(near)
        if 0 < abs(span) <= 2 * HOLD:
            weight, other = (time - key(near)) / span, self._values(far)
            values = {name: v + weight * (other.get(name, v) - v) for name, v in values.items()}
        return near, values

    def _values(self, sample: Sample) -> dict[str, float]:
        return joint_values(
            self.arm, self.is_jaw, sample.names, sample.positions, sample.velocities
        )
