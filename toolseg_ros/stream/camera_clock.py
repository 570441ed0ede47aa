"""What the stamps of successive pictures say: where windows start, and when to distrust them."""

from typing import NamedTuple

from toolseg_ros.stream.stamps import SECOND

LONGEST_GAP = SECOND
"""A longer wait between two pictures starts a new window."""

_NOTED_FOR = 5 * SECOND  # Long enough for diagnostics to show a single event.


class Tick(NamedTuple):
    """A picture's place in time."""

    stamp: int | None
    """None if it is zero or repeated, so that only the arrival tells when it was taken."""
    starts_window: bool
    rewound: int
    """Nanoseconds by which the stamp went back, or 0."""


class CameraClock:
    """Follows one camera. All times are in nanoseconds."""

    def __init__(self) -> None:
        self.arrival: int | None = None
        """Of the latest picture."""
        self._stamp = 0  # The latest that was not zero.
        self._trusted = False
        self._notes: dict[str, int] = {}

    def tick(self, stamp: int, arrival: int) -> Tick:
        """Take the next picture."""
        trusted = stamp not in (0, self._stamp)
        rewound = max(self._stamp - stamp, 0) if trusted else 0
        if self.arrival is None:
            wait = 0
        else:
            wait = stamp - self._stamp if trusted and self._trusted else arrival - self.arrival
        starts_window = self.arrival is None or rewound > 0 or wait > LONGEST_GAP

        if not trusted:
            fault = "repeat" if stamp else "are zero"
            self._notes[f"image stamps {fault}: joints are matched by arrival time"] = arrival
        if rewound:
            self._notes["image stamps went backwards, as in a looping bag: new window"] = arrival
        if wait > LONGEST_GAP:
            self._notes["a gap of over a second between images: new window"] = arrival

        self.arrival, self._stamp, self._trusted = arrival, stamp or self._stamp, trusted
        return Tick(stamp if trusted else None, starts_window, rewound)

    def conditions(self) -> list[str]:
        """Name what was unusual in the last few seconds of pictures."""
        now = self.arrival or 0
        return [note for note, seen in self._notes.items() if now - seen <= _NOTED_FOR]
