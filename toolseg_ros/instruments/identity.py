"""Giving each instrument an id that lasts."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolseg_ros.instruments.planes import SIDE
from toolseg_ros.instruments.regions import Region

_MEMORY = 600  # frames
_MOST_TRACKS = 16


@dataclass(eq=False)
class Track:
    """An instrument over time."""

    id: int
    region: Region
    missed: int = 0

    def cost(self, region: Region) -> float:
        """Return how unlike this instrument a region is. Over 1, it is another one."""
        last = self.region
        return abs(region.start - last.start) / SIDE + abs(region.way - last.way) / 2


class Identities:
    """The instruments that one eye has lately seen."""

    def __init__(self) -> None:
        self.other_eye: Identities | None = None
        self.forget()

    def forget(self) -> None:
        """Start the ids again."""
        self.tracks: list[Track] = []
        self._last_ids = [0, -1]

    def assign(self, regions: Sequence[Region]) -> list[Track]:
        """Take a frame's regions, and return their tracks in order of id."""
        costs = [(t.cost(r), n, t) for n, r in enumerate(regions) for t in self.tracks]
        matched: dict[int, Track] = {}
        for cost, n, track in sorted(costs, key=lambda each: each[0]):
            if cost < 1 and n not in matched and track not in matched.values():
                matched[n] = track
        for track in self.tracks:
            track.missed += 1
        for n, region in enumerate(regions):
            if n not in matched:
                matched[n] = Track(self._new_id(region), region)
                self.tracks.append(matched[n])
            matched[n].region, matched[n].missed = region, 0
        recent = sorted(self.tracks, key=lambda track: track.missed)[:_MOST_TRACKS]
        self.tracks = [track for track in recent if track.missed <= _MEMORY]
        return sorted(matched.values(), key=lambda track: track.id)

    def _new_id(self, region: Region) -> int:
        odd = int(2 * region.start.real < region.pixels.shape[1])
        taken = {track.id for track in self.tracks}
        while True:
            self._last_ids[odd] = number = (self._last_ids[odd] + 2) % 256
            if number and number not in taken:
                return number
