"""Dividing a frame's mask among its instruments.

A piece of the mask with several shafts is split, and a piece that continues an instrument beyond
whatever hides its middle is joined to it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.instruments.planes import (
    AT_EDGE,
    SIDE,
    Places,
    Planes,
    as_points,
    centre,
    cosine,
    grown,
    outlines,
    pixel,
    unit,
)
from toolseg_ros.instruments.shafts import RIM, Heading, Shaft, find_entries, find_shafts, middle
from toolseg_ros.stream import Part

_MOST_PIECES = 16
_LEAST_AREA_AT_EDGE, _LEAST_AREA = 30, 130
_LEAST_MEAN_LOGIT = 2.5
_SURE_PEAK = 4.0
_ASTRAY = 0.12  # One less the cosine of 28 degrees.
_NEAR = 0.15 * SIDE
_NEAR_AT_EDGE = 0.05 * SIDE


@dataclass(eq=False)
class Region:
    """The pixels of one instrument, on the grid."""

    pixels: Mask
    body: Mask
    """The same without doubtful scraps, for reading points off."""
    outline: Places
    heading: Heading
    area: int
    width: float
    depth: float
    """How far from the picture's edge it starts."""
    touching: bool
    """It was split from another instrument."""

    @classmethod
    def of(
        cls, pixels: Mask, outline: Places, start: complex, planes: Planes, touching: bool = False
    ) -> "Region":
        """Measure a connected piece that comes into view at `start`."""
        heading, area = Heading(start, unit(centre(outline) - start)), cv2.countNonZero(pixels)
        width = area / (float(abs(outline - start).max()) + 1)
        depth = float(planes.depth(start))
        return cls(pixels, pixels, outline, heading, area, width, depth, touching)

    def shared(self, pixels: Mask) -> int:
        """Count its pixels that are among `pixels`."""
        return cv2.countNonZero(self.pixels & pixels)

    def share(self, part: Part, planes: Planes) -> float:
        """Return how much of it is one part."""
        return self.shared((planes.parts == part.value).view(np.uint8)) / self.area

    def gap(self, other: "Region") -> float:
        """Return about how near another region comes."""
        return float(abs(self.outline[::3, None] - other.outline[::3]).min())

    def join(self, piece: "Region", sure: bool) -> None:
        """Take in a further piece."""
        self.pixels, self.area = self.pixels | piece.pixels, self.area + piece.area
        if sure:
            self.body = self.body | piece.pixels
            self.outline = np.concatenate((self.outline, piece.outline))


def divide(planes: Planes, before: Sequence[Region]) -> list[Region]:
    """Return a region for each instrument in the mask. `before` are those of the last frame."""
    pieces = [
        piece
        for outline in outlines(planes.inside)[:_MOST_PIECES]
        for piece in _split(outline, planes, before)
    ]
    pieces.sort(key=lambda piece: (max(piece.depth, AT_EDGE), -piece.area))
    found: list[Region] = []
    scraps = []
    for piece in pieces:
        if not _could_stand_alone(piece, planes, before):
            scraps.append(piece)
        elif not piece.touching and (owner := _owner(piece, found, planes)):
            owner.join(piece, sure=True)
        else:
            found.append(piece)
    for scrap in scraps if found else ():
        gap, nearest = min((scrap.gap(each), n) for n, each in enumerate(found))
        if gap < _NEAR:
            found[nearest].join(scrap, cv2.minMaxLoc(planes.mask, scrap.pixels)[1] > _SURE_PEAK)
    return found


def _could_stand_alone(piece: Region, planes: Planes, before: Sequence[Region]) -> bool:
    large = piece.area >= (_LEAST_AREA_AT_EDGE if piece.depth <= AT_EDGE else _LEAST_AREA)
    if large and cv2.mean(planes.mask, piece.pixels)[0] >= _LEAST_MEAN_LOGIT:
        return True
    return any(2 * last.shared(piece.pixels) > max(piece.area, last.area) for last in before)


def _owner(piece: Region, found: Sequence[Region], planes: Planes) -> Region | None:
    """Return the instrument that a piece continues, if there is one."""
    misfits = [(_misfit(piece, owner, planes), n) for n, owner in enumerate(found)]
    least, best = min(misfits, default=(math.inf, 0))
    return found[best] if least < 1 else None


def _misfit(piece: Region, owner: Region, planes: Planes) -> float:
    """Return under 1 if a piece may be part of an instrument."""
    if piece.depth <= AT_EDGE:  # Then only a jaw whose hinge is out of view is not its own.
        is_jaw = piece.area < 0.3 * owner.area and piece.share(Part.SHAFT, planes) < 0.2
        return piece.gap(owner) / _NEAR_AT_EDGE if is_jaw else math.inf
    (start, way), (_, owners_way) = piece.heading, owner.heading
    if piece.depth < RIM and cosine(way, owners_way) < 0.7 and 4 * piece.area > owner.area:
        x, y = pixel(start)
        if planes.parts[y, x] != Part.JAWS:  # It comes in by itself, out of the dark.
            return math.inf
    between = unit(complex(piece.outline.mean() - owner.outline.mean()))
    astray = (1 - cosine(between, owners_way)) / _ASTRAY
    if not planes.has_parts or piece.share(Part.SHAFT, planes) < 0.5:
        return min(2 * astray, piece.gap(owner) / _NEAR)
    axis = complex(*cv2.fitLine(as_points(piece.outline), cv2.DIST_L2, 0, 0.1, 0.1)[:2, 0])
    return max(astray, (1 - abs(cosine(between, axis))) / _ASTRAY)


def _split(outline: Places, planes: Planes, before: Sequence[Region]) -> Iterator[Region]:
    """Yield the instruments of one connected piece."""
    filled = np.zeros_like(planes.inside)
    cv2.fillPoly(filled, [as_points(outline).astype(np.int32)], (255,))
    pixels, entries = filled & planes.inside, find_entries(outline, planes)
    within = [last.heading for last in before if last.shared(filled) > 0.3 * last.area]
    doubtful = max(len(entries), len(within)) > 1
    shafts = find_shafts(filled, entries, within, planes) if doubtful else []
    if len(shafts) < 2:
        start = shafts[0].heading.start if shafts else middle(entries[0])
        yield Region.of(pixels, outline, start, planes)
        return
    owners = _flood(filled, shafts, planes)
    for number, shaft in enumerate(shafts, 1):
        own = (owners == number) * pixels
        if edges := outlines(own):
            yield Region.of(own, edges[0], shaft.heading.start, planes, touching=True)


def _flood(piece: Mask, shafts: Sequence[Shaft], planes: Planes) -> Mask:
    """Spread each shaft's number over a piece, until they meet at a seam or a weak spot."""
    seeds = np.zeros_like(piece)
    # The thicker shaft is the nearer one, so it is drawn last and owns a crossing.
    for number, shaft in sorted(enumerate(shafts, 1), key=lambda each: each[1].radius):
        (start, way), radius = shaft.heading, shaft.radius
        end = start + way * max(shaft.length - radius, 0)
        cv2.line(seeds, pixel(start), pixel(end), (number,), max(round(1.4 * radius), 1))
        for other in shafts:
            x, y = as_points(shaft.beyond(other)).round().astype(int).T
            seeds[y, x] = number
    height = 10 * np.maximum(8 - planes.mask, 0)
    if "seam" in planes.logits:
        height += 12 * np.maximum(planes.plane("seam") + 3, 0)
    # OpenCV floods by the difference between neighbours, which on a chessboard is the height.
    levels = cv2.convertScaleAbs(height)
    levels[::2, ::2] = levels[1::2, 1::2] = 0
    near = grown(piece)
    seeds = (seeds & piece) | ~near  # What is far from the piece has a seed, and so costs no time.
    image, marks = (
        cv2.copyMakeBorder(each, 1, 1, 1, 1, cv2.BORDER_CONSTANT)  # OpenCV leaves the border out.
        for each in (cv2.merge([levels, piece, near]), seeds)
    )
    owners = cv2.watershed(image, marks.astype(np.int32))[1:-1, 1:-1]
    return grown(((owners > 0) & (owners <= len(shafts))) * owners.astype(np.uint8) & piece)
