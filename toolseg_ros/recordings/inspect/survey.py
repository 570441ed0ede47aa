"""What a rig's streams hold, gathered message by message, live or recorded."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from toolseg_ros.arrays import Rgb, Size
from toolseg_ros.recordings.inspect.video_delay import DelayEstimator
from toolseg_ros.stream import (
    IMAGE,
    Aligner,
    JointLayout,
    Message,
    channel_values,
    joint_source,
    stamp_ns,
)

GAP = 1.8
"""An interval this many times the usual one is a gap: at least one message is missing."""


@dataclass
class StreamStats:
    """The timing of one stream, by its stamps where it has them and by arrival where not."""

    type: str = ""
    count: int = 0
    zero_stamps: int = 0
    repeated_stamps: int = 0
    backward_stamps: int = 0
    sizes: Counter[Size] = field(default_factory=Counter)
    _intervals: Counter[float] = field(default_factory=Counter)
    _last: tuple[int | None, int] | None = None

    def add(self, stamp_ns: int | None, arrival_ns: int) -> None:
        """Count a message. `stamp_ns` is None for one that has no header, or was not decoded."""
        self.count += 1
        self.zero_stamps += stamp_ns == 0
        if self._last is not None:
            last_stamp, last_arrival = self._last
            interval = arrival_ns - last_arrival
            if stamp_ns and last_stamp:
                self.repeated_stamps += stamp_ns == last_stamp
                self.backward_stamps += stamp_ns < last_stamp
                interval = stamp_ns - last_stamp if stamp_ns > last_stamp else interval
            if interval > 0:
                # Four digits keep the histogram small, however long the stream runs.
                self._intervals[float(f"{interval / 1e9:.4g}")] += 1
        self._last = stamp_ns, arrival_ns

    @property
    def rate(self) -> float | None:
        """Messages a second between the gaps, or None before there are two."""
        steady = self._intervals - self._gaps()
        seconds = sum(interval * count for interval, count in steady.items())
        return steady.total() / seconds if seconds else None

    @property
    def gaps(self) -> int:
        """How often one or more messages were missing."""
        return self._gaps().total()

    @property
    def longest_gap(self) -> float:
        """Seconds, or 0 if there was none."""
        return max(self._gaps(), default=0.0)

    def _gaps(self) -> Counter[float]:
        # The usual interval is the upper quartile, which messages sent in bursts do not pull down.
        shorter = 0
        for usual in sorted(self._intervals):
            shorter += self._intervals[usual]
            if shorter >= 0.75 * (self._intervals.total() - 1):
                return Counter({i: n for i, n in self._intervals.items() if i > GAP * usual})
        return Counter()


class Survey:
    """Every stream's statistics, the joints that were seen, and the video delay."""

    def __init__(self) -> None:
        self.streams: dict[str, StreamStats] = {}
        self.delay = DelayEstimator()
        self.conditions: Counter[str] = Counter()
        """For how many pictures the synchroniser found each thing amiss."""
        self.side_by_side = False
        """The pictures hold two eyes, and none was chosen."""
        self._channels: set[str] = set()

    @property
    def layout(self) -> JointLayout:
        """The joint positions for which a value was seen."""
        return JointLayout.in_usual_order(self._channels)

    def add_message(self, topic: str, type_name: str, arrival_ns: int, msg: Message = None) -> None:
        """Count a message from rclpy or rosbags. Without `msg`, only its arrival counts."""
        stream = self.streams.setdefault(topic, StreamStats(type_name))
        stamp = stamp_ns(msg.header) if hasattr(msg, "header") else None
        stream.add(stamp, arrival_ns)
        if type_name == IMAGE and msg is not None:
            stream.sizes[msg.width, msg.height] += 1
        if stamp and joint_source(topic):
            self.add_joints(stamp, channel_values(topic, msg))

    def add_joints(self, stamp_ns: int, values: Mapping[str, float]) -> None:
        """Take joint values by channel, of which only the positions count."""
        positions = {c: v for c, v in values.items() if c.count("/") == 1 and math.isfinite(v)}
        self._channels.update(positions)
        self.delay.add_joints(stamp_ns, positions)

    def add_picture(self, topic: str, stamp_ns: int, rgb: Rgb) -> None:
        """Look at a decoded picture of the one chosen camera, after `add_message` counted it."""
        stream = self.streams[topic]
        if stream.type != IMAGE:
            stream.sizes[rgb.shape[1], rgb.shape[0]] += 1
        self.delay.add_picture(stamp_ns, rgb)

    def add_conditions(self, aligner: Aligner) -> None:
        """Note what the synchroniser says of the picture that it has just aligned."""
        states = aligner.arm_states().items()
        self.conditions.update(f"{arm}: {state}" for arm, state in states if not state.ok)
        self.conditions.update(aligner.other_clocks())
