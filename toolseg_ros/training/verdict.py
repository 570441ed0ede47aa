"""Whether fine-tuning made a model better, judged on labelled frames that it did not learn from.

IoU cannot tell that. A label that began as a model's draft has that model's outline to the pixel,
so any other model scores lower on it, even one that finds a jaw which the draft had lost.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from toolseg_ros.arrays import Doubles, Mask
from toolseg_ros.errors import counted
from toolseg_ros.evaluation import score_frame

FEWEST_LABELS = 3
FEWEST_TO_SPARE = 8
"""With fewer labels than this in a recording, fine-tuning needs them all."""
CONFIDENCE = 0.95
TOLERANCE = 1 / 300
"""Of the picture's width: about a pixel of the network's input. Outlines this near agree."""
EMPHASIS = 3
"""The weight of an error at the jaws, or where a person corrected the draft."""

_NEGLIGIBLE = 0.01  # Of the instruments' area. Halving less than this is no gain.
_MUCH_THE_SAME = 1.2  # A ratio of errors.
_RUINED = 0.25  # A loss of this much of the instruments' area needs no statistics.

Pixels = NDArray[np.bool_]


class Outcome(Enum):
    """What the labels say of the new model."""

    BETTER = "The new model is better"
    WORSE = "The new model is worse"
    SAME = "The new model is about as good as the old one"
    TOO_FEW = "There are too few labels to tell whether the new model is better"


class Case(NamedTuple):
    """A held-out frame. Every image has the label's size."""

    label: Mask
    ignore: Mask
    jaws: Mask
    draft: Mask | None
    """The model's mask that the label was made from, where that is known."""
    masks: tuple[Mask, Mask]
    """Before fine-tuning, and after."""


@dataclass(frozen=True)
class Verdict:
    """An outcome, and the sentences that explain it."""

    outcome: Outcome
    headline: str
    details: list[str]


class _Scores(NamedTuple):
    """Of one frame. Each is a pair, for before and after, and then any area that it is part of."""

    errors: list[float]
    ious: list[float | None] | None
    corrected: list[int]
    jaws: list[int]


def judge(cases: Iterable[Case], model_labelled: bool = False) -> Verdict:
    """Compare the two models' errors frame by frame, and say only what the frames bear out."""
    frames = [*map(_score, cases)]
    if not frames:
        why = f"that takes {FEWEST_TO_SPARE} or more, on frames that differ, in one recording"
        return Verdict(Outcome.TOO_FEW, f"{Outcome.TOO_FEW.value}: {why}.", [])
    errors = np.array([frame.errors for frame in frames])
    outcome = _decide(errors)
    details = []
    if not model_labelled and all(frame.ious for frame in frames):
        known = [frame.ious for frame in frames if frame.ious and None not in frame.ious]
        details += [_line("Held-out median IoU", np.median(np.array(known), 0))] if known else []
    details.append(_line("Errors, in % of the instruments' area", 100 * errors.mean(axis=0)))
    for name, counts in (
        ("Corrected pixels that are right, in %", [frame.corrected for frame in frames]),
        ("Jaw pixels that are found, in %", [frame.jaws for frame in frames]),
    ):
        *right, area = np.sum(counts, axis=0)
        details += [_line(name, 100 * np.array(right) / area)] if area else []
    kind = "held-out model-labelled frame" if model_labelled else "held-out label"
    fewer = np.count_nonzero(errors[:, 1] < errors[:, 0])
    evidence = f"it makes fewer errors on {fewer} of {counted(len(frames), kind)}"
    return Verdict(outcome, f"{outcome.value}: {evidence}.", details)


def _score(case: Case) -> _Scores:
    known = case.ignore == 0
    label, jaws = (case.label > 0) & known, (case.jaws & case.label > 0) & known
    corrected = np.zeros_like(label) if case.draft is None else ((case.draft > 0) != label) & known
    reach = max(1, round(TOLERANCE * label.shape[1]))
    weights = np.where(corrected | _near(jaws, 3 * reach), EMPHASIS, 1) * known
    area = int(weights[label].sum()) + 0.01 * label.size  # A frame may show no instrument.
    masks = [mask > 0 for mask in case.masks]
    # A pixel is excused by the other image, not by its own outline: a thin lost jaw counts whole.
    wrong = [(label & ~_near(mask, reach)) | (mask & ~_near(label, reach)) for mask in masks]
    return _Scores(
        [min(1.0, int(weights[each].sum()) / area) for each in wrong],
        [score_frame(mask, case.label, case.ignore).iou for mask in case.masks]
        if case.draft is None
        else None,
        _counts(corrected, [mask == label for mask in masks]),
        _counts(jaws, masks),
    )


def _decide(errors: Doubles) -> Outcome:
    """Apply a paired t-test to the ratios of the errors, so that no one frame decides."""
    before, after = errors.mean(axis=0)
    if after - before > _RUINED:
        return Outcome.WORSE
    if len(errors) < FEWEST_LABELS:
        return Outcome.TOO_FEW
    changes = np.diff(np.log(errors + _NEGLIGIBLE), axis=1)
    margin = stdtrit(len(errors) - 1, CONFIDENCE) * changes.std(ddof=1) / math.sqrt(len(errors))
    least, most = changes.mean() - margin, changes.mean() + margin
    if most < 0 and after < before:
        return Outcome.BETTER
    if least > 0 and after > before:
        return Outcome.WORSE
    return Outcome.SAME if max(-least, most) < math.log(_MUCH_THE_SAME) else Outcome.TOO_FEW


def _near(pixels: Pixels, reach: int) -> Pixels:
    square = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
    return np.asarray(cv2.dilate(pixels.view(np.uint8), square) > 0)


def _counts(region: Pixels, images: Sequence[Pixels]) -> list[int]:
    return [int(np.count_nonzero(region & image)) for image in [*images, region]]


def _line(name: str, pair: Doubles) -> str:
    return f"{name}: {pair[0]:.1f} before, {pair[1]:.1f} after."
