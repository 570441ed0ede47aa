"""Where an instrument's shaft ends in the picture, which only an arm's first three joints move.

The shaft's two long edges give its place sideways to a fraction of a pixel. Its place lengthwise
rests on where the model ends the shaft, and is much less exact.
"""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Mask
from toolseg_ros.instruments.planes import Places, Planes, unit
from toolseg_ros.stream import Part

_LEAST_EDGE = 4  # pixels on each side
_PARALLEL = 0.9  # The cosine within which an edge runs along the shaft.
_NECK = 0.8  # For a model with no parts, the shaft ends where the mask narrows to this share.
_STRETCH = 3  # The shaft is measured over this many widths before its end.


class ShaftEnd(NamedTuple):
    """On the grid of `Planes`."""

    place: complex
    way: complex
    """Along the shaft towards the jaws, of length one."""
    width: float


def find_shaft_ends(planes: Planes, labels: Mask, ids: Iterable[int]) -> dict[int, ShaftEnd]:
    """Measure each of these instruments whose shaft shows both its edges."""
    logits, on_shaft = planes.plane("mask"), planes.parts == Part.SHAFT  # An average would lag.
    inside = (logits > 0).view(np.uint8)
    outline = on_shaft & (inside > cv2.erode(inside, np.ones((3, 3), np.uint8)))
    rows, columns = np.nonzero(outline[1:-1, 1:-1])
    rows, columns = rows + 1, columns + 1
    across = logits[rows, columns + 1] - logits[rows, columns - 1]
    slopes = (across + 1j * (logits[rows + 1, columns] - logits[rows - 1, columns])) / 2
    steepness = abs(slopes) + 1e-6
    inward = slopes / steepness
    edges = columns + 1j * rows - inward * np.minimum(logits[rows, columns] / steepness, 1.5)
    owners, votes = labels[rows, columns], np.where(on_shaft, 1, -1)
    ends = {}
    for id_ in ids:
        own = owners == id_
        if end := _measure(edges[own], inward[own], votes * (labels == id_), planes):
            ends[id_] = end
    return ends


def _measure(
    edges: Places, inward: Places, votes: NDArray[np.int_], planes: Planes
) -> ShaftEnd | None:
    """`votes` is 1 on the instrument's shaft, -1 on its other parts, and 0 elsewhere."""
    if len(edges) < 2 * _LEAST_EDGE:
        return None
    way = 1j * unit(complex((inward * inward).sum())) ** 0.5  # Squares make opposite edges agree.
    along = (edges / way).real
    behind, ahead = planes.depth(edges[[along.argmin(), along.argmax()]])
    way *= 1 if ahead > behind else -1  # A shaft comes from the picture's border.
    local, facing = edges / way, (inward / way).imag
    sides = [local[sign * facing > _PARALLEL] for sign in (1, -1)]
    if min(map(len, sides)) < _LEAST_EDGE:
        return None
    # The end is the cut that best divides the parts: a few pixels of a wrist often pass for shaft.
    rows, columns = np.nonzero(votes)
    along = ((columns + 1j * rows) / way).real
    tally = np.bincount((along - along.min()).astype(int), votes[rows, columns])
    width = np.median(sides[1].imag) - np.median(sides[0].imag)
    end = along.min() + (tally if planes.has_parts else tally - _NECK * width).cumsum().argmax()
    start = end - _STRETCH * width
    sides = [np.sort(side.imag[(start < side.real) & (side.real < end)]) for side in sides]
    if min(map(len, sides)) < _LEAST_EDGE:
        return None
    first, second = (float(side[len(side) // 2]) for side in sides)
    return ShaftEnd(complex(end, (first + second) / 2) * way, way, second - first)
