"""The score of a replay, in which the node may have dropped frames."""

from collections.abc import Sequence

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.evaluation import FrameScore, score_frame, summarise

_IGNORED = np.uint8(128)


def with_ignored(label: Mask, ignore: Mask | None) -> Mask:
    """Put a label and the region that it says nothing of, as mid-grey, in one image."""
    return label if ignore is None else np.where(ignore, _IGNORED, label)


def score_mask(mask: Mask, label: Mask) -> FrameScore:
    """Score a mask as `toolseg evaluate` does, against a label from `with_ignored`."""
    return score_frame(mask, label, (label == _IGNORED) * np.uint8(255))


def score_line(scores: Sequence[FrameScore], label_count: int) -> str:
    """Give the headline figures, and how many of the labelled frames they rest on."""
    if not label_count:
        return "no score: no labels came"
    summary = summarise(scores)
    figures = []
    if summary.median_iou is not None:
        figures.append(f"median IoU {summary.median_iou:.1f} (IQR {summary.iqr:.1f})")
    if summary.empty_frames:
        figures.append(
            f"false positives in {summary.false_positive_frames} of {summary.empty_frames} "
            "empty frames"
        )
    return ", ".join([*figures, f"{len(scores)} of {label_count} labelled frames masked"])
