"""Scores of masks against labels. All are in percent, and taken at the label's resolution."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Mask
from toolseg_ros.evaluation.instruments import TIP_TOLERANCE, IdScorer, tip_errors
from toolseg_ros.inference import Prediction
from toolseg_ros.stream import Frame, Part, at_size_of, resize_classes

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
    part_iou: float | None = None
    """The mean over the parts that the label shows. None if it or the model has no parts."""
    pixels: int = 1
    """The size of the label."""
    marked_pixels: int = 0
    labelled_pixels: int = 0
    found_pixels: int = 0
    """Both marked and labelled."""
    jaw_pixels: int = 0
    found_jaw_pixels: int = 0
    """Labelled as jaws, and marked as instrument."""
    tip_errors: tuple[float | None, ...] = ()
    """For each labelled jaw end: see `instruments.tip_errors`. Empty if the model has no parts."""
    id_switches: int | None = None
    """None if the label has no ids."""
    id_pixels: int = 0
    """Marked, and labelled with an id."""
    right_id_pixels: int = 0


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
    # The stored results of an ablation may lack the rest.
    mean_iou: float | None = None
    frames_under_50: int | None = None
    precision: float | None = None
    """Over the area of all frames together, as are `recall` and `jaw_recall`."""
    recall: float | None = None
    jaw_recall: float | None = None
    part_iou: float | None = None
    """The mean of the frames' own."""
    labelled_tips: int = 0
    median_tip_error: float | None = None
    """In percent of the picture's width, over the frames in which any jaw end is reported."""
    tips_found: float | None = None
    """The share of all labelled jaw ends that have a reported one within `TIP_TOLERANCE`."""
    id_accuracy: float | None = None
    id_switches: int | None = None


def score_prediction(prediction: Prediction, frame: Frame) -> FrameScore:
    """Score against a labelled frame as `toolseg evaluate` does, with all its layers."""
    return SequenceScorer().score_prediction(prediction, frame, follows=False)


def score_frame(mask: Mask, label: Mask, ignore: Mask | None = None) -> FrameScore:
    """Score a mask of any size against a label, but for the pixels that are set in `ignore`."""
    return SequenceScorer().score(mask, label, False, ignore)


class _Errors(NamedTuple):
    signed: NDArray[np.int8]
    covered: Pixels
    counted: Pixels


class SequenceScorer:
    """Scores frames in order, which adds their flicker and their id switches.

    Flicker is the area whose error (missed, wrongly marked or right) changed since the frame
    before, over the area that either frame's mask or label covers. Motion alone does not count.
    """

    def __init__(self) -> None:
        self._before: _Errors | None = None
        self._ids = IdScorer()

    def forget_ids(self) -> None:
        """Count no switch between the frames so far and those to come."""
        self._ids = IdScorer()

    def score_prediction(self, prediction: Prediction, frame: Frame, follows: bool) -> FrameScore:
        """Score the mask as `score` does, and the parts, tips and ids that the label allows."""
        assert frame.label is not None
        mask = at_size_of(frame.label, prediction.mask)
        score = self.score(mask, frame.label, follows, frame.ignore)
        counted = _counted(frame.label, frame.ignore)
        if frame.instruments is not None:
            ids = self._ids.score(prediction.instruments_image, mask, frame.instruments * counted)
            score = replace(score, id_switches=ids.switches, id_pixels=ids.pixels)
            score = replace(score, right_id_pixels=ids.right_pixels)
        if frame.parts is None:
            return score
        jaws = (frame.parts == Part.JAWS.value) & counted
        counted &= (frame.parts > 0) | (frame.label == 0)  # A label may leave some parts open.
        return replace(
            score,
            part_iou=_part_iou(prediction.parts, frame.parts, counted),
            jaw_pixels=_area(jaws),
            found_jaw_pixels=_area(jaws & (mask > 0)),
            tip_errors=()
            if prediction.parts is None
            else tip_errors(prediction.instruments, frame),
        )

    def score(
        self, mask: Mask, label: Mask, follows: bool, ignore: Mask | None = None
    ) -> FrameScore:
        """Score a frame, which `follows` the last one scored if nothing lies between them."""
        counted = _counted(label, ignore)
        found, truth = (at_size_of(label, mask) > 0) & counted, (label > 0) & counted
        both, marked, labelled = _area(found & truth), _area(found), _area(truth)
        now = _Errors(found.view(np.int8) - truth.view(np.int8), found | truth, counted)
        before, self._before = self._before, now
        follows = follows and labelled > 0
        return FrameScore(
            iou=_percent(both, marked + labelled - both) if labelled else None,
            dice=_percent(2 * both, marked + labelled) if labelled else None,
            boundary=_boundary_f(found, truth, counted) if labelled else None,
            false_positive=_percent(marked - both, _area(counted)) or 0.0,
            flicker=_flicker(before, now) if follows and before else None,
            pixels=label.size,
            marked_pixels=marked,
            labelled_pixels=labelled,
            found_pixels=both,
        )


def summarise(scores: Iterable[FrameScore]) -> Summary:
    """Summarise the frames that show an instrument, and apart from them the empty ones."""
    frames = list(scores)
    ious = [frame.iou for frame in frames if frame.iou is not None]
    empty = [frame.false_positive for frame in frames if frame.iou is None]
    parts = [frame.part_iou for frame in frames if frame.part_iou is not None]
    tips = [error for frame in frames for error in frame.tip_errors]
    switches = [frame.id_switches for frame in frames if frame.id_switches is not None]
    lower, median, upper = (_percentile(ious, rank) for rank in (25, 50, 75))

    def pooled(part: str, whole: str) -> float | None:
        # As shares of their frames, so that a recording does not weigh in by its resolution.
        return _percent(*(sum(getattr(f, n) / f.pixels for f in frames) for n in (part, whole)))

    return Summary(
        instrument_frames=len(ious),
        median_iou=median,
        lower_quartile=lower,
        upper_quartile=upper,
        iqr=None if upper is None or lower is None else upper - lower,
        median_dice=_percentile((frame.dice for frame in frames), 50),
        median_boundary=_percentile((frame.boundary for frame in frames), 50),
        median_flicker=_percentile((frame.flicker for frame in frames), 50),
        empty_frames=len(empty),
        false_positive_frames=sum(area > 0 for area in empty),
        false_positive_area=fmean(empty) if empty else None,
        mean_iou=fmean(ious) if ious else None,
        frames_under_50=sum(iou < 50 for iou in ious),
        precision=pooled("found_pixels", "marked_pixels"),
        recall=pooled("found_pixels", "labelled_pixels"),
        jaw_recall=pooled("found_jaw_pixels", "jaw_pixels"),
        part_iou=fmean(parts) if parts else None,
        labelled_tips=len(tips),
        median_tip_error=_percentile(tips, 50),
        tips_found=_percent(sum(e is not None and e <= TIP_TOLERANCE for e in tips), len(tips)),
        id_accuracy=pooled("right_id_pixels", "id_pixels"),
        id_switches=sum(switches) if switches else None,
    )


def _counted(label: Mask, ignore: Mask | None) -> Pixels:
    return np.ones(label.shape, np.bool_) if ignore is None else np.equal(ignore, 0)


def _percent(part: float, whole: float) -> float | None:
    return 100 * (part / whole) if whole else None


def _area(pixels: Pixels) -> int:
    return int(np.count_nonzero(pixels))


def _percentile(values: Iterable[float | None], rank: int) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.percentile(known, rank)) if known else None


def _flicker(before: _Errors, now: _Errors) -> float | None:
    if before.signed.shape != now.signed.shape:
        return None
    covered = (before.covered | now.covered) & before.counted & now.counted
    return _percent(_area((before.signed != now.signed) & covered), _area(covered))


def _part_iou(found: Mask | None, truth: Mask, counted: Pixels) -> float | None:
    if found is None:
        return None
    resized = resize_classes(found, (truth.shape[1], truth.shape[0]))
    pairs = (((resized == part.value) & counted, (truth == part.value) & counted) for part in Part)
    ious = [_area(ours & theirs) / _area(ours | theirs) for ours, theirs in pairs if theirs.any()]
    return 100 * fmean(ious) if ious else None


def _boundary_f(found: Pixels, truth: Pixels, counted: Pixels) -> float | None:
    ours, theirs = _outline(found, counted), _outline(truth, counted)
    if not theirs.any() and not counted.all():
        return None  # The whole outline lies in what is ignored.
    if not ours.any() or not theirs.any():
        return 100.0 * np.array_equal(found, truth)
    tolerance = np.ceil(BOUNDARY_TOLERANCE * np.hypot(*truth.shape))
    left, top, width, height = cv2.boundingRect((ours | theirs).view(np.uint8))
    ours, theirs = (line[top : top + height, left : left + width] for line in (ours, theirs))
    precision, recall = _share_near(ours, theirs, tolerance), _share_near(theirs, ours, tolerance)
    return 200 * precision * recall / (precision + recall) if precision else 0.0


def _outline(pixels: Pixels, counted: Pixels) -> Pixels:
    """Mark the pixels that touch the background, and not just the frame's edge or the ignored."""
    inside = cv2.erode((pixels | ~counted).view(np.uint8), np.ones((3, 3), np.uint8))
    return np.asarray(pixels & (inside == 0), np.bool_)


def _share_near(outline: Pixels, other: Pixels, tolerance: float) -> float:
    distance = cv2.distanceTransform((~other).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return float(np.mean(distance[outline] <= tolerance))
