"""One topic of joint messages, from any dVRK version: its recent past, and its values by name."""

import re
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from toolseg_ros.stream.layout import ECM_JOINTS, PSM_JOINTS
from toolseg_ros.stream.messages import MILLISECOND, SECOND, Message, stamp_ns
from toolseg_ros.stream.topics import joint_source

HOLD = 100 * MILLISECOND
"""How far in time a sample is trusted."""

_CAPACITY = 2048  # Two seconds at 1 kHz: more than a late picture plus the longest video delay.
# How far the newest joints may be from a picture if both have one clock. Pictures come late.
_MOST_BEHIND, _MOST_AHEAD = SECOND // 2, SECOND
_BY_STAMP, _BY_ARRIVAL = attrgetter("stamp"), attrgetter("arrival")
_NAME = re.compile(r"(?:(?:psm\d|ecm)[_/])?(?:outer_)?(?P<joint>.*?)(?:_?(?P<half>[12]))?")
_LARGEST = 1e6  # No joint gets near it; NaN, infinity and uninitialised memory fail the test.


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
        return _joint_values(
            self.arm, self.is_jaw, sample.names, sample.positions, sample.velocities
        )


def channel_values(topic: str, msg: Message) -> dict[str, float]:
    """Return the usable values of a JointState by channel, such as `PSM1/yaw/velocity`."""
    source = joint_source(topic)
    if source is None:
        return {}
    values = _joint_values(*source, tuple(msg.name), msg.position, msg.velocity)
    return {f"{source[0]}/{joint}": value for joint, value in values.items()}


def _joint_values(
    arm: str,
    is_jaw: bool,
    names: tuple[str, ...],
    positions: Sequence[float],
    velocities: Sequence[float],
) -> dict[str, float]:
    """Return the usable values by `joint` and `joint/velocity`, leaving the others out."""
    values = {}
    for joint, entries in _entries(arm, is_jaw, names).items():
        for key, array in ((joint, positions), (f"{joint}/velocity", velocities)):
            if entries[-1] < len(array):
                value = sum(float(array[entry]) for entry in entries)
                if abs(value) < _LARGEST:
                    values[key] = value
    return values


@lru_cache(maxsize=64)
def _entries(arm: str, is_jaw: bool, names: tuple[str, ...]) -> dict[str, list[int]]:
    """Map each joint to the array entries that sum to it: two for a snake tool's wrist."""
    if is_jaw and len(names) <= 1:
        return {"jaw": [0]}
    known = ("jaw",) if is_jaw else ECM_JOINTS if arm == "ECM" else PSM_JOINTS
    parts: dict[str, dict[str | None, int]] = {}
    for entry, name in enumerate(names):
        match = _NAME.fullmatch(name.lower())
        if match and match["joint"] in known:
            parts.setdefault(match["joint"], {})[match["half"]] = entry
    return {
        joint: sorted(halves.values())
        for joint, halves in parts.items()
        if set(halves) in ({None}, {"1", "2"})
    }
