"""The rate and the gaps of one stream, in flat memory."""

from collections import Counter
from dataclasses import dataclass, field

from toolseg_ros.arrays import Size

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
