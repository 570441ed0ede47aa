import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from toolseg_ros.evaluation.metrics import SequenceScorer, score_frame, summarise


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
