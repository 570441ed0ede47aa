"""The score of a replay, in which the node may have dropped frames."""

from collections.abc import Sequence

from toolseg_ros.evaluation import FrameScore, summarise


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
