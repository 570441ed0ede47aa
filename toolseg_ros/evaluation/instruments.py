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
    rows, columns = frame.parts.shape
    ignored = np.zeros_like(frame.parts) if frame.ignore is None else frame.ignore
    unseen = cv2.dilate(ignored, np.ones((3, 3)), borderValue=(255,))
    scale = np.divide(frame.rgb.shape[1::-1], (columns, rows))
    ends = [end for parts in _parts_by_id(frame.parts, frame.instruments) for end in _ends(parts)]
    seen = ((end + 0.5) * scale - 0.5 for end in ends if not unseen[int(end[1]), int(end[0])])
    return [(float(x), float(y)) for x, y in seen]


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
    _, numbers, stats, _ = cv2.connectedComponentsWithStats((parts == part.value).view(np.uint8))
    large = np.flatnonzero(stats[:, cv2.CC_STAT_AREA] >= _LEAST_PIECE * parts.size)
    return [np.argwhere(numbers == n)[:, ::-1].astype(float) for n in large if n]
