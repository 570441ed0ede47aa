from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from toolseg_ros.evaluation.metrics import SequenceScorer, score_frame, score_prediction, summarise
from toolseg_ros.stream import Frame


def band(start, stop, size=(10, 100)):
    mask = np.zeros(size, np.uint8)
    mask[:, start:stop] = 255
    return mask


@pytest.mark.parametrize("seed", range(5))
def test_scores_match_sets_and_pairwise_distances(seed):
    field, noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(2, 90, 120)), (0, 8, 8)
    )
    truth, found = field > 0, field + noise / 2 > 0
    a, b = (set(np.flatnonzero(pixels)) for pixels in (found, truth))
    outlines = (
        np.argwhere(pixels & ~ndimage.binary_erosion(pixels, np.ones((3, 3)), border_value=1))
        for pixels in (found, truth)
    )
    near = cdist(*outlines) <= 2  # 0.8% of a diagonal of 150, rounded up
    precision, recall = near.any(axis=1).mean(), near.any(axis=0).mean()

    score = score_frame(found * np.uint8(255), truth * np.uint8(255))
    assert score.iou == pytest.approx(100 * len(a & b) / len(a | b))
    assert score.dice == pytest.approx(200 * len(a & b) / (len(a) + len(b)))
    assert score.boundary == pytest.approx(200 * precision * recall / (precision + recall))
    assert score.false_positive == pytest.approx(100 * len(a - b) / truth.size)


@pytest.mark.parametrize(
    ("mask", "label", "expected"),
    [((0, 0), (5, 9), 0), ((50, 60), (5, 9), 0), ((5, 9), (5, 9), 100), ((0, 100), (0, 100), 100)],
)
def test_extremes(mask, label, expected):
    score = score_frame(band(*mask), band(*label))
    assert score.iou == score.dice == score.boundary == expected


def test_scores_are_taken_at_the_labels_resolution():
    assert score_frame(band(0, 4, (1, 10)), band(0, 45)).iou == pytest.approx(100 * 40 / 45)
    assert score_frame(band(0, 44), band(0, 4, (1, 10))).iou == 100


def test_empty_frames_are_reported_apart():
    scores = [score_frame(band(0, width), band(0, 100)) for width in (10, 20, 30, 60, 90)]
    scores += [score_frame(band(0, width), band(0, 0)) for width in (0, 0, 6)]
    summary = summarise(scores)
    assert (summary.instrument_frames, summary.median_iou, summary.iqr) == (5, 30, 40)
    assert (summary.empty_frames, summary.false_positive_frames) == (3, 1)
    assert summary.false_positive_area == 2
    assert summarise(scores[5:]).median_iou is summarise([]).median_iou is None


def test_flicker_is_change_in_the_error_and_not_motion():
    scorer = SequenceScorer()
    steps = [
        (band(0, 20), band(0, 20), True, None),
        (band(20, 40), band(20, 40), True, 0),
        (band(20, 35), band(20, 40), True, 25),
        (band(20, 35), band(20, 40), True, 0),
        (band(20, 40), band(20, 40), False, None),
        (band(20, 40), band(2, 4, (1, 10)), True, None),
    ]
    for mask, label, follows, expected in steps:
        assert scorer.score(mask, label, follows).flicker == expected


def test_the_mean_counts_frames_and_precision_and_recall_count_pixels():
    pairs = [((0, 10), (0, 40)), ((0, 80), (20, 80)), ((0, 25), (0, 50)), ((0, 5), (0, 0))]
    summary = summarise(score_frame(band(*mask), band(*label)) for mask, label in pairs)
    assert (summary.mean_iou, summary.frames_under_50) == (50, 1)
    assert (summary.precision, summary.recall) == pytest.approx((100 * 95 / 120, 100 * 95 / 150))
    assert summary.jaw_recall is summary.part_iou is None
    small, large = (score_frame(band(0, w), band(0, 40, (h, 100))) for w, h in ((10, 1), (40, 99)))
    assert summarise([small, large]).recall == pytest.approx(62.5)


def parts_of(*widths):
    """Shaft, wrist and jaws side by side from the left edge."""
    row = np.repeat(np.uint8([85, 170, 255, 0]), [*widths, 100 - sum(widths)])
    return np.tile(row, (10, 1))


def labelled(parts, ignore=None):
    return Frame("", parts, None, False, (parts > 0) * np.uint8(255), parts=parts, ignore=ignore)


def predicted(parts):
    return SimpleNamespace(mask=(parts > 0) * np.uint8(255), parts=parts, instruments=())


def test_part_iou_is_each_frames_mean_over_the_parts_that_its_label_shows():
    whole = score_prediction(predicted(parts_of(30, 20, 5)), labelled(parts_of(40, 10, 20)))
    assert whole.part_iou == pytest.approx((75 + 50 + 25) / 3)
    larger = np.kron(parts_of(20, 10, 10), np.ones((3, 3), np.uint8))
    shaft = score_prediction(predicted(larger), labelled(parts_of(40, 0, 0)))
    assert shaft.part_iou == 50
    summary = summarise([whole, shaft])
    assert (summary.part_iou, summary.jaw_recall) == pytest.approx((50, 25))


def test_jaws_count_as_found_whichever_part_the_model_calls_them():
    frame, shaft = labelled(parts_of(40, 10, 20)), predicted(parts_of(65, 0, 0))
    assert summarise([score_prediction(shaft, frame)]).jaw_recall == pytest.approx(75)
    shaft.parts = None
    summary = summarise([score_prediction(shaft, frame)])
    assert summary.jaw_recall == pytest.approx(75) and summary.part_iou is None


@pytest.mark.parametrize("seed", range(3))
def test_ignored_pixels_change_no_score(seed):
    rng, ignore = np.random.default_rng(seed), band(80, 100)
    pairs = [[parts_of(*rng.integers(10, 25, 3)) for _ in range(2)] for _ in range(2)]

    def scores(change, ignore):
        scorer = SequenceScorer()
        return [
            scorer.score_prediction(predicted(change(ours)), labelled(change(theirs), ignore), True)
            for ours, theirs in pairs
        ]

    def scribble(parts):
        return np.where(ignore, rng.choice(np.uint8([0, 85, 170, 255]), parts.shape), parts)

    cropped = scores(lambda parts: parts[:, :80], None)
    assert scores(scribble, ignore) == [replace(score, pixels=1000) for score in cropped]


def test_the_edge_of_what_is_ignored_is_no_outline():
    assert score_frame(band(10, 55), band(10, 50), band(40, 60)).boundary == 100
    assert score_frame(band(0, 30), band(0, 50), band(40, 60)).boundary is None
