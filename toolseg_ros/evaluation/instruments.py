"""Scores of tips and ids against labels that have parts, or an id for each instrument."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles, Mask
from toolseg_ros.instruments import Instrument, Point
from toolseg_ros.stream import Frame, Part, resize_classes

TIP_TOLERANCE = 2.0
"""How near a reported jaw end must be to count as found, in percent of the picture's width."""

_LEAST_PIECE = 1e-4  # Of the label's area: 8 pixels at 320x256.
_LEAST_COVER = 0.25  # Of a labelled instrument, for an id to be that instrument's.


def labelled_ends(frame: Frame) -> list[Point]:
    """List where the labelled jaws end, in the picture's pixels.

    Each piece of the jaws ends at its farthest pixel from the wrist. A piece has no known end if
    its wrist is not labelled, or if it leaves the picture or enters what is ignored there.
    """
    if frame.parts is None:
        return []
    scale = np.divide(frame.rgb.shape[1::-1], frame.parts.shape[::-1])
    ends = [end for parts in _parts_by_id(frame.parts, frame.instruments) for end in _ends(parts)]
    seen = (end for end in ends if _is_in_view(end, frame.parts.shape, frame.ignore))
    return [(float(x), float(y)) for x, y in ((end + 0.5) * scale - 0.5 for end in seen)]


def tip_errors(instruments: Iterable[Instrument], frame: Frame) -> tuple[float | None, ...]:
    """Measure from each labelled end to the nearest reported one, in percent of the width.

    An error is None if no end is reported at all.
    """
    reported = [end for each in instruments for end in each.jaws if end]
    percent = 100 / frame.rgb.shape[1]
    return tuple(
        min((percent * math.dist(end, other) for other in reported), default=None)
        for end in labelled_ends(frame)
    )


class IdScore(NamedTuple):
    """One frame's ids."""

    switches: int
    pixels: int
    """Marked as instrument, and labelled with an id."""
    right_pixels: int


class IdScorer:
    """Pairs labelled and reported ids one to one in each frame, and counts the changes.

    Two instruments that are reported as one cost right pixels, and two that swap cost switches.
    """

    def __init__(self) -> None:
        self._last: dict[int, int] = {}

    def score(self, ids: Mask, mask: Mask, labelled: Mask) -> IdScore:
        """Score the next frame. `mask` has the size of `labelled`, and `ids` may have any."""
        from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

        ids, known = resize_classes(ids, (labelled.shape[1], labelled.shape[0])), labelled > 0
        pairs = (256 * labelled[known].astype(np.intp) + ids[known])[mask[known] > 0]
        overlaps = np.bincount(pairs, minlength=256**2).reshape(256, 256)
        areas = np.bincount(labelled[known])
        truths, reported = np.flatnonzero(areas), np.flatnonzero(overlaps[:, 1:].any(axis=0)) + 1
        rows, columns = linear_sum_assignment(overlaps[np.ix_(truths, reported)], maximize=True)
        switches = right = 0
        for truth, ours in zip(truths[rows].tolist(), reported[columns].tolist(), strict=True):
            right += int(overlaps[truth, ours])
            if overlaps[truth, ours] >= _LEAST_COVER * areas[truth]:
                switches += self._last.get(truth, ours) != ours
                self._last[truth] = ours
        return IdScore(switches, len(pairs), right)


def _parts_by_id(parts: Mask, ids: Mask | None) -> list[Mask]:
    if ids is None:
        return [parts]
    return [parts * (ids == number) for number in np.unique(ids[parts == Part.JAWS.value])]


def _ends(parts: Mask) -> Iterator[Doubles]:
    wrists = _pieces(parts, Part.WRIST)
    centres = [wrist.mean(axis=0) for wrist in wrists]
    for jaw in _pieces(parts, Part.JAWS) if wrists else ():
        distances = min((np.hypot(*(jaw - centre).T) for centre in centres), key=np.min)
        yield jaw[distances.argmax()]


def _pieces(parts: Mask, part: Part) -> list[Doubles]:
    """List the pixels (x, y) of each connected piece of a part, but for specks."""
    pixels = (parts == part.value).view(np.uint8)
    left, top, width, height = cv2.boundingRect(pixels)
    if not width:
        return []
    count, numbers = cv2.connectedComponents(pixels[top : top + height, left : left + width])
    pieces = (np.argwhere(numbers == number)[:, ::-1] for number in range(1, count))
    corner = np.array([left, top], float)
    return [piece + corner for piece in pieces if len(piece) >= _LEAST_PIECE * parts.size]


def _is_in_view(end: Doubles, shape: tuple[int, ...], ignore: Mask | None) -> bool:
    x, y = map(int, end)
    is_inside = 0 < x < shape[1] - 1 and 0 < y < shape[0] - 1
    return is_inside and (ignore is None or not ignore[y - 1 : y + 2, x - 1 : x + 2].any())
