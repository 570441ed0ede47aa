"""Counting the instruments in one piece of the mask, by the straight shafts that enter it.

A ray is cast from each entry along the thickest way in. It is an instrument of its own if it has
enough of the piece to itself, and less is asked of one that the frame before had too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.instruments.planes import (
    AT_EDGE,
    SIDE,
    Flags,
    Places,
    Planes,
    around,
    cosine,
    unit,
    values_at,
)
from toolseg_ros.stream import Part

RIM = 0.16 * SIDE
"""A shaft may fade into the dark, or leave a round view, this far from the picture's edge."""

_NICK = 5  # A shallower gap between the mask and the edge does not make two entries of one.
_MOST_ENTRIES = 8
_SAME_ENTRY = 0.2 * SIDE
_FRAYED = 10  # How much of a fading shaft is too ragged to aim along.

_STEP = 2
_WAYS = np.exp(2j * np.pi * np.arange(120) / 120).astype(np.complex64)
_RAYS = _WAYS[:, None] * np.arange(0, 1.2 * SIDE, _STEP, dtype=np.float32)
_NECK = 0.6  # Of a shaft's radius.
_LEAST_LENGTH = 10
_CROSSING = 0.8  # The cosine of the shallowest angle at which a ray is followed across a shaft.
# How much a pixel of each part says that an instrument comes in here, rather than goes out.
_WORTH = np.zeros(256)
_WORTH[[Part.SHAFT, Part.WRIST, Part.JAWS]] = 1, 0.4, 0.15


class Heading(NamedTuple):
    """Where an instrument comes into view, and which way it points from there."""

    start: complex
    way: complex

    def local(self, places: Places) -> Places:
        """Give places as how far ahead (real) and how far aside (imaginary) they are."""
        return np.asarray((places - self.start) * self.way.conjugate())

    def distance(self, other: "Heading") -> float:
        """Return 1 for entries a picture apart, or for opposite directions, and 2 for both."""
        return abs(self.start - other.start) / SIDE + abs(self.way - other.way) / 2


class Shaft(NamedTuple):
    """A ray from an entry, up to where the mask narrows."""

    heading: Heading
    radius: float
    places: Places
    parts: Mask
    """At each of `places`."""
    whole: Places
    """The ray on to where it leaves the mask."""
    at_edge: bool
    followed: bool = False
    """The frame before had it too."""

    @property
    def reach(self) -> float:
        """The ray's length, which may run on into an instrument that it meets head on."""
        return _STEP * len(self.places)

    @property
    def length(self) -> float:
        """How much of the ray is surely this instrument: up to its wrist, or a short way."""
        parts = self.parts[: _leading(self.parts != Part.JAWS)]
        steps = int(np.where(parts == Part.SHAFT, 1, -2).cumsum().argmax())
        return max(_STEP * steps, min(self.reach / 2, 2 * _LEAST_LENGTH))

    def covers(self, places: Places, length: float) -> Flags:
        """Tell which places lie on its first `length`."""
        local = self.heading.local(places)
        return (abs(local.imag) < 1.2 * self.radius + 1) & (local.real < length + self.radius)

    def beyond(self, other: "Shaft") -> Places:
        """Return the places where it comes out on the far side of another, if it crosses that."""
        crossed = np.flatnonzero(other.covers(self.whole, other.reach))
        if not len(crossed) or abs(cosine(self.heading.way, other.heading.way)) > _CROSSING:
            return self.whole[:0]
        return self.whole[crossed[-1] + 1 :]


def find_entries(outline: Places, planes: Planes) -> list[Places]:
    """Return each stretch of an outline where an instrument may come in, the likeliest first."""
    depth = planes.depth(outline)
    first = int(depth.argmax())  # Starting here cuts no stretch in two.
    order = np.arange(first - len(outline), first)
    outline, depth = outline[order], depth[order]
    entries = []
    for near in _runs(depth <= max(RIM, depth.min())):
        least = depth[near].min()
        places, depths = outline[near], depth[near]
        if least > AT_EDGE:
            entries.append((least, places[_runs(depths <= least + 1)[0]]))
            continue
        touching = (places[each][depths[each] <= AT_EDGE] for each in _runs(depths < _NICK))
        entries += [(0, each) for each in touching if len(each)]
    entries.sort(key=lambda entry: (entry[0], -len(entry[1])))
    return [places for _, places in entries[:_MOST_ENTRIES]]


def middle(entry: Places) -> complex:
    """Return the middle of a stretch."""
    return complex(entry[len(entry) // 2])


def find_shafts(
    piece: Mask, entries: Sequence[Places], before: Sequence[Heading], planes: Planes
) -> list[Shaft]:
    """Return a shaft for each instrument in a piece. `before` lay in it a frame ago."""
    thickness: Floats = np.asarray(cv2.distanceTransform(piece, cv2.DIST_L2, 3))
    claims: list[list[Heading]] = [[] for _ in entries]
    for start, way in before:
        gaps = [abs(entry - start) for entry in entries]
        nearest = int(np.argmin([gap.min() for gap in gaps]))
        if gaps[nearest].min() < _SAME_ENTRY:
            claims[nearest].append(Heading(complex(entries[nearest][gaps[nearest].argmin()]), way))
    rays, sharing = [], []
    for entry, claim in zip(entries, claims, strict=True):
        start = middle(entry)
        ray = _cast(start, _fan(complex(*planes.size) / 2 - start, -0.2), thickness, planes)
        rays.append(ray._replace(followed=any(cosine(w, ray.heading.way) > 0.6 for _, w in claim)))
        for start, way in claim if len(claim) > 1 else ():  # They overlap where they come in.
            sharing.append(_cast(start, _fan(way, 0.94), thickness, planes)._replace(followed=True))
    rays.sort(key=_strength, reverse=True)
    shafts = rays[:1]
    for ray in rays[1:] + sharing:
        if _is_another(ray, shafts):
            shafts.append(ray)
    return shafts


def _fan(way: complex, least_cosine: float) -> Places:
    return _RAYS[(_WAYS * unit(way).conjugate()).real > least_cosine]


def _cast(start: complex, rays: Places, thickness: Floats, planes: Planes) -> Shaft:
    """Choose the ray that passes through most of the piece before it leaves it."""
    at_edge, origin = bool(planes.depth(start) <= AT_EDGE), start
    if not at_edge:
        rows, columns = around(start, _FRAYED)
        x, y = cv2.minMaxLoc(thickness[rows, columns])[3]
        origin = complex(columns.start + x, rows.start + y)
    seen = values_at(thickness, rays + origin)
    seen[:, 0], seen[:, -1] = 1, 0
    steps = (seen == 0).argmax(axis=1)
    scores = seen.cumsum(axis=1)[np.arange(len(rays)), steps]
    best = int(scores.argmax())
    way = unit(complex(np.maximum(scores - 0.9 * scores[best], 0) @ rays[:, 1]))
    radii = seen[best, : steps[best]]
    early = np.sort(radii[: np.clip(len(radii) // 2, 1, 15)])
    radius = float(early[len(early) // 2])
    thick = radii >= _NECK * radius
    thick[: round(2 * (radius if at_edge else _FRAYED) / _STEP)] = (
        True  # It may start off the axis.
    )
    places = rays[best, : steps[best]] + origin
    parts = values_at(planes.parts, places)
    if planes.has_parts:  # A dent in a dark shaft is no neck.
        thick[: _leading(parts == Part.SHAFT)] = True
    end = _leading(thick)
    return Shaft(Heading(origin, way), radius, places[:end], parts[:end], places, at_edge)


def _strength(ray: Shaft) -> float:
    return float(_WORTH[ray.parts].sum() * ray.radius * 3 ** (ray.at_edge + ray.followed))


def _is_another(ray: Shaft, shafts: Sequence[Shaft]) -> bool:
    """Tell a further instrument from the tip or side of a known one that nears the edge."""
    own, meets, head_on = np.ones(len(ray.places), bool), False, False
    for shaft in shafts:
        alike = cosine(shaft.heading.way, ray.heading.way)
        whole = shaft.covers(ray.places, shaft.reach)
        covered = whole if alike > 0 else shaft.covers(ray.places, shaft.length)
        own &= ~covered
        meets |= bool(whole.any())
        head_on |= alike < -0.85 and bool(covered.any())

    def has(steps: float, radii: float) -> bool:
        return bool(_STEP * steps >= max(_LEAST_LENGTH, radii * ray.radius))

    if not ray.at_edge:
        on_shaft = ray.parts == Part.SHAFT
        plain = on_shaft[: len(on_shaft) // 2 + 1].mean() > 0.6 and (ray.followed or not head_on)
        return bool(plain) and has((own & on_shaft).sum(), 2 if ray.followed else 4)
    if ray.followed:
        return has(own.sum(), 0)
    if meets and ray.parts[0] == Part.JAWS:
        return False
    if ray.radius > 0.4 * shafts[0].radius:
        return has(own.sum(), 2.5)
    return has(_WORTH[ray.parts[own]].sum(), 2)


def _runs(flags: Flags) -> list[slice]:
    ends = [*(np.flatnonzero(flags[1:] != flags[:-1]) + 1).tolist(), len(flags)]
    bounds = [0, *ends] if flags[0] else ends
    return list(map(slice, bounds[::2], bounds[1::2]))


def _leading(flags: Flags) -> int:
    """Count the flags before the first that is not set, but at least one."""
    return len(flags) if flags.all() else max(int(flags.argmin()), 1)
