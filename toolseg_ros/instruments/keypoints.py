"""Reading the wrist and the jaws' ends off one instrument's pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.instruments.planes import (
    AT_EDGE,
    Flags,
    Places,
    Planes,
    around,
    centre,
    outlines,
    over,
    unit,
    values_at,
)
from toolseg_ros.instruments.regions import Region
from toolseg_ros.stream import Part

_FIRM = 0.7  # A logit. Glints and thread at a tip seldom reach it.
_LEAST_JAWS, _LEAST_WRIST = 3, 8  # Pixels: of area, and of outline.
_NOTCH, _APART = 1.5, 3  # Between two jaws.
_SHORTER_JAW = 0.5  # Of the longer.
_BLUNT = 5  # How far along the outline an end is averaged.

_JUMP = 3.0
_PATCH, _SEARCH = 4, 2
_ALIKE = 0.85
_PATIENCE = 8  # Frames.


class Head(NamedTuple):
    """What the picture shows of an instrument's head, on the grid."""

    ends: tuple[complex, ...] = ()
    """Of none, one or both jaws."""
    wrist: complex | None = None

    @property
    def tip(self) -> complex | None:
        """Midway between the ends."""
        return sum(self.ends) / len(self.ends) if self.ends else None


def find_keypoints(region: Region, planes: Planes) -> Head:
    """An end is where the outline is farthest from the wrist or, without one, from the entry."""
    parts, start = planes.parts & region.body, region.heading.start
    pivot, wrist = start, None
    wrists = outlines((parts == Part.WRIST.value).view(np.uint8))
    if wrists and len(wrists[0]) >= _LEAST_WRIST:
        pivot = centre(wrists[0])
        wrist = pivot if planes.depth(wrists[0]).min() > AT_EDGE else None
    edges = outlines(region.body & over(planes.mask, _FIRM))
    if not edges or (planes.has_parts and np.count_nonzero(parts == 255) < _LEAST_JAWS):
        return Head((), wrist)
    places = np.concatenate(edges)
    on_jaws = values_at(parts, places) == (Part.JAWS if planes.has_parts else Part.SHAFT).value
    jaws = complex(places[on_jaws].mean()) if on_jaws.any() else pivot
    if abs(pivot - start) > abs(jaws - start) + region.width / 2:
        pivot, wrist = start, None  # What lies beyond the jaws is no wrist.
    spokes = places - pivot
    reach = abs(spokes)
    ahead = (spokes * region.heading.way.conjugate()).real >= -0.2 * reach
    bent_back = on_jaws & (reach < 2.5 * region.width)
    ahead |= bent_back & ((spokes * (jaws - pivot).conjugate()).real > 0)
    first = int((reach * ahead).argmax())
    picks = [first, *_second_end(first, spokes, reach, ahead & on_jaws, edges)]
    # Out of view, or behind another instrument, the outline ends before the jaws do.
    seen = [n for n in picks if planes.depth(places[n]) > 0 and (on_jaws[n] or not region.touching)]
    ends = [_refined(n, spokes, reach) for n in seen]
    ends.sort(key=lambda end: (end * sum(ends).conjugate()).imag)
    return Head(tuple(pivot + end for end in ends), wrist)


def _second_end(
    first: int, spokes: Places, reach: Floats, allowed: Flags, edges: list[Places]
) -> list[int]:
    """Return the end of the other jaw, if a notch or a gap parts it from the first."""
    start = 0
    for edge in edges:
        if first < start + len(edge):
            break
        start += len(edge)
    ring = start + (np.arange(len(edge)) + first - start) % len(edge)
    heights = reach[ring]
    one_way, other_way = np.minimum.accumulate(heights), np.minimum.accumulate(heights[::-1])
    allowed[ring] &= heights - np.maximum(one_way, other_way[::-1]) >= _NOTCH
    allowed &= abs((spokes * unit(complex(spokes[first])).conjugate()).imag) > _APART
    second = int((reach * allowed).argmax())
    if not allowed[second] or reach[second] < _SHORTER_JAW * reach[first]:
        return []
    is_peak = reach[second] >= reach[abs(spokes - spokes[second]) < _APART].max()
    return [second] if is_peak else []


def _refined(index: int, spokes: Places, reach: Floats) -> complex:
    """Place an end finer than a pixel, in the middle of the outline that reaches as far."""
    weights = np.maximum(reach - reach[index] + 1, 0) * (abs(spokes - spokes[index]) < _BLUNT)
    return unit(complex(weights @ spokes)) * (float(reach[index]) + 0.4)


class TipCheck:
    """Doubts one instrument's tip if it jumps, though the picture shows no such move.

    The model has then lost or gained a piece of a jaw. At first the ends are given where the
    picture shows the earlier ones. If the model insists they are withheld, and at last believed.
    """

    def __init__(self) -> None:
        self._believed = Head()
        self._grey: Mask = np.zeros((0, 0), np.uint8)
        self.doubted = 0
        """For how many frames."""

    def checked(self, points: Head, grey: Mask) -> Head:
        """Take the next frame's points and picture."""
        tip, last = points.tip, self._believed.tip
        if tip is None:
            return points
        jumped = last is not None and abs(tip - last) > _JUMP and self._grey.shape == grey.shape
        if jumped and self.doubted < _PATIENCE:
            old, new = (self._find(each.ends, grey) for each in (self._believed, points))
            if old and new:
                self.doubted += 1
                return points._replace(ends=old if self.doubted <= _PATIENCE // 2 else ())
            if self.doubted:  # A reader gets a gap between the two, and not a leap.
                self.doubted = _PATIENCE
                return points._replace(ends=())
        self._believed, self._grey, self.doubted = points, grey, 0
        return points

    def _find(self, ends: tuple[complex, ...], grey: Mask) -> tuple[complex, ...]:
        """Return where places of the earlier picture are now, if all have stayed close by."""
        found = []
        for end in ends:
            patch, near = around(end, _PATCH), around(end, _PATCH + _SEARCH)
            alike = cv2.matchTemplate(grey[near], self._grey[patch], cv2.TM_CCOEFF_NORMED)
            _, best, _, (x, y) = cv2.minMaxLoc(alike)
            if best < _ALIKE:
                return ()
            shift = x + near[1].start - patch[1].start, y + near[0].start - patch[0].start
            found.append(end + complex(*shift))
        return tuple(found)
