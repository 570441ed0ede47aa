"""Giving each instrument an id that lasts, and is the same in both eyes.

An instrument pivots about a fixed port, so where it enters the picture, and which way it points,
change little even at two frames a second or after a time out of sight.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from toolseg_ros.instruments.keypoints import TipCheck
from toolseg_ros.instruments.regions import Region

_MEMORY = 600  # Frames: ten seconds of the fastest video.
_MEMORY_A_FRAME = 20  # What was seen only briefly is forgotten sooner, as it may be a mistake.
_MOST_TRACKS = 16
_FARTHEST = 1.1
_FARTHEST_BETWEEN_EYES = 0.6

First = TypeVar("First")


@dataclass(eq=False)
class Track:
    """An instrument over time. Its counts are of frames."""

    id: int
    region: Region
    """Where it was last seen."""
    seen: int = 0
    streak: int = 0
    """For how long it has been seen without a break."""
    missed: int = 0
    tip_check: TipCheck = field(default_factory=TipCheck)

    def cost(self, region: Region) -> float | None:
        """Return how unlike this instrument a region is, or None if it must be another one."""
        last = self.region
        distance = last.heading.distance(region.heading)
        if distance > _FARTHEST:
            return None
        shared = last.shared(region.pixels) if last.pixels.shape == region.pixels.shape else 0
        overlap = shared / (last.area + region.area - shared)
        # Seniority keeps a passing mistake from taking an instrument's place.
        return 0.7 * distance - 0.5 * overlap + 0.15 * (not self.streak) + 5 / (10 + self.seen)

    def cost_between_eyes(self, other: "Track") -> float | None:
        """Return how unlike a track of the other eye is, or None if it must be another one."""
        distance = self.region.heading.distance(other.region.heading)
        return distance - 0.2 * (self.id == other.id) if distance < _FARTHEST_BETWEEN_EYES else None


class Identities:
    """The instruments that one eye has lately seen."""

    def __init__(self) -> None:
        self.other_eye: Identities | None = None
        self.forget()

    def forget(self) -> None:
        """Start the ids again."""
        self.tracks: list[Track] = []
        self._last_ids = [0, -1]  # Even and odd.

    @property
    def in_view(self) -> list[Track]:
        """The tracks of the last frame, in order of id."""
        return sorted((track for track in self.tracks if track.streak), key=lambda t: t.id)

    def take(self, regions: Sequence[Region]) -> None:
        """Take a frame's regions."""
        found = {t: r for r, t in _pairs(regions, self.tracks, lambda r, t: t.cost(r))}
        for region in sorted(regions, key=lambda each: -each.area):
            if region not in found.values():
                self.tracks.append(Track(self._new_id(region), region))
                found[self.tracks[-1]] = region
        for track in self.tracks:
            if track in found:
                track.region, track.missed = found[track], 0
                track.seen, track.streak = track.seen + 1, track.streak + 1
            else:
                track.streak, track.missed = 0, track.missed + 1
        recent = sorted(self.tracks, key=lambda t: t.missed)[: max(_MOST_TRACKS, len(found))]
        self.tracks = [t for t in recent if t.missed <= min(_MEMORY, _MEMORY_A_FRAME * t.seen)]
        if self.other_eye:
            self._agree_with(self.other_eye)

    def _agree_with(self, other_eye: "Identities") -> None:
        """Where the eyes differ, the one that has had the instrument in view for longer decides."""
        for ours, theirs in _pairs(self.in_view, other_eye.in_view, Track.cost_between_eyes):
            if ours.id != theirs.id and ours.streak <= theirs.streak:
                for holder in self.tracks:
                    if holder.id == theirs.id:
                        holder.id = ours.id
                ours.id = theirs.id

    def _new_id(self, region: Region) -> int:
        """Count odd ids from the left and even ones from the right, so that separate runs agree."""
        odd = int(2 * region.heading.start.real < region.pixels.shape[1])
        taken = {t.id for t in self.tracks + (self.other_eye.tracks if self.other_eye else [])}
        while True:
            self._last_ids[odd] = number = (self._last_ids[odd] + 2) % 256
            if number and number not in taken:
                return number


def _pairs(
    firsts: Sequence[First], tracks: Sequence[Track], cost: Callable[[First, Track], float | None]
) -> Iterator[tuple[First, Track]]:
    """Pair things with tracks one to one, the cheapest pairs first."""
    costs = ((cost(f, t), n, k) for n, f in enumerate(firsts) for k, t in enumerate(tracks))
    left, right = set(range(len(firsts))), set(range(len(tracks)))
    for _, n, k in sorted(each for each in costs if each[0] is not None):
        if n in left and k in right:
            left.remove(n)
            right.remove(k)
            yield firsts[n], tracks[k]
