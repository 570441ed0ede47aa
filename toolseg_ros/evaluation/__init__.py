"""Scores against labels, and reports of them."""

from toolseg_ros.evaluation.conditions import CLEAN, make_condition
from toolseg_ros.evaluation.evaluate import check_labelled, evaluate_recording
from toolseg_ros.evaluation.instruments import labelled_ends
from toolseg_ros.evaluation.metrics import (
    FrameScore,
    SequenceScorer,
    Summary,
    score_frame,
    score_prediction,
    summarise,
)
from toolseg_ros.evaluation.timing import sample_pictures, time_calls

__all__ = [
    "CLEAN",
    "FrameScore",
    "SequenceScorer",
    "Summary",
    "check_labelled",
    "evaluate_recording",
    "labelled_ends",
    "make_condition",
    "sample_pictures",
    "score_frame",
    "score_prediction",
    "summarise",
    "time_calls",
]
