"""Scores of masks against labels. All are in percent, and taken at the label's resolution."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Mask
from toolseg_ros.stream import at_size_of

BOUNDARY_TOLERANCE = 0.008
"""How near two outlines must be to match, as a fraction of the label's diagonal."""

Pixels = NDArray[np.bool_]


@dataclass(frozen=True)
class FrameScore:
    """One labelled frame. IoU, Dice and boundary are None if its label shows no instrument."""

    iou: float | None
    dice: float | None
    boundary: float | None
    false_positive: float
    """The share of the frame that is wrongly marked as instrument."""
    flicker: float | None = None
    """None unless the frame just before was scored too: see `SequenceScorer`."""


@dataclass(frozen=True)
class Summary:
    """Many frames. A figure is None if no frame has a bearing on it."""

    instrument_frames: int
    median_iou: float | None
    lower_quartile: float | None
    upper_quartile: float | None
    iqr: float | None
    median_dice: float | None
    median_boundary: float | None
    median_flicker: float | None
    empty_frames: int
    false_positive_frames: int
    """How many of the empty frames have any pixel marked."""
    false_positive_area: float | None
    """The mean share of an empty frame that is marked."""


def score_frame(mask: Mask, label: Mask) -> FrameScore:
    """Score a mask of any size against a label."""
    found, truth = at_size_of(label, mask) > 0, label > 0
    both, marked, labelled = _area(found & truth), _area(found), _area(truth)
    false_positive = 100 * (marked - both) / truth.size
    if not labelled:
        return FrameScore(None, None, None, false_positive)
    iou, dice = both / (marked + labelled - both), 2 * both / (marked + labelled)
    return FrameScore(100 * iou, 100 * dice, 100 * _boundary_f(found, truth), false_positive)


class SequenceScorer:
    """Scores frames in order, adding flicker to `score_frame`.

    Flicker is the area whose error (missed, wrongly marked or right) changed since the frame
    before, over the area that either frame's mask or label covers. Motion alone does not count.
    """

    def __init__(self) -> None:
        self._before: tuple[NDArray[np.int8], Pixels] | None = None

    def score(self, mask: Mask, label: Mask, follows: bool) -> FrameScore:
        """Score a frame, which `follows` the last one scored if nothing lies between them."""
        mask = at_size_of(label, mask)
        score, found, truth = score_frame(mask, label), mask > 0, label > 0
        error, covered = found.astype(np.int8) - truth, found | truth
        before, self._before = self._before, (error, covered)
        if not follows or before is None or before[0].shape != error.shape or score.iou is None:
            return score
        return replace(score, flicker=100 * _area(error != before[0]) / _area(covered | before[1]))


def summarise(scores: Iterable[FrameScore]) -> Summary:
    """Summarise the frames that show an instrument, and apart from them the empty ones."""
    frames = list(scores)
    empty = [frame.false_positive for frame in frames if frame.iou is None]
    lower, median, upper = (_percentile((f.iou for f in frames), rank) for rank in (25, 50, 75))
    return Summary(
        instrument_frames=len(frames) - len(empty),
        median_iou=median,
        lower_quartile=lower,
        upper_quartile=upper,
        iqr=None if upper is None or lower is None else upper - lower,
        median_dice=_percentile((frame.dice for frame in frames), 50),
        median_boundary=_percentile((frame.boundary for frame in frames), 50),
        median_flicker=_percentile((frame.flicker for frame in frames), 50),
        empty_frames=len(empty),
        false_positive_frames=sum(area > 0 for area in empty),
        false_positive_area=sum(empty) / len(empty) if empty else None,
    )


def _area(pixels: Pixels) -> int:
    return int(np.count_nonzero(pixels))


def _percentile(values: Iterable[float | None], rank: int) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.percentile(known, rank)) if known else None


def _boundary_f(found: Pixels, truth: Pixels) -> float:
    ours, theirs = _outline(found), _outline(truth)
    if not ours.any() or not theirs.any():
        return float(np.array_equal(found, truth))
    tolerance = np.ceil(BOUNDARY_TOLERANCE * np.hypot(*truth.shape))
    left, top, width, height = cv2.boundingRect((ours | theirs).view(np.uint8))
    ours, theirs = (line[top : top + height, left : left + width] for line in (ours, theirs))
    precision, recall = _share_near(ours, theirs, tolerance), _share_near(theirs, ours, tolerance)
    return 2 * precision * recall / (precision + recall) if precision else 0.0


def _outline(pixels: Pixels) -> Pixels:
    """Mark the pixels that touch the background. The edge of the frame is no outline."""
    inside = cv2.erode(pixels.view(np.uint8), np.ones((3, 3), np.uint8))
    return np.asarray(pixels & (inside == 0), np.bool_)


def _share_near(outline: Pixels, other: Pixels, tolerance: float) -> float:
    distance = cv2.distanceTransform((~other).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return float(np.mean(distance[outline] <= tolerance))
