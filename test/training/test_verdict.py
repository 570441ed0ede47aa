import numpy as np
import pytest

from toolseg_ros.training.verdict import Case, Outcome, judge

NOTHING = np.zeros((240, 320), np.uint8)


def box(top, bottom, left, right):
    image = NOTHING.copy()
    image[top:bottom, left:right] = 255
    return image


SHAFT, JAW, CLAMP = box(100, 130, 0, 200), box(110, 112, 200, 240), box(10, 40, 250, 280)
WHOLE = SHAFT | JAW


def case(before, after, draft=None, label=WHOLE, ignore=NOTHING):
    return Case(label, ignore, JAW, draft, (before, after))


def shifted(mask):
    return np.roll(mask, 1, axis=0)


def test_finding_a_lost_jaw_outweighs_the_outline_that_the_label_took_from_the_draft():
    by_iou = judge([case(SHAFT, shifted(WHOLE))] * 4)
    assert "IoU: 98.7 before, 92.4 after" in by_iou.details[0]
    verdict = judge([case(SHAFT, shifted(WHOLE), draft=SHAFT)] * 4)
    assert verdict.outcome is Outcome.BETTER and "4 of 4 held-out labels" in verdict.headline
    assert verdict.details[1:] == [
        "Corrected pixels that are right, in %: 0.0 before, 50.0 after.",
        "Jaw pixels that are found, in %: 0.0 before, 50.0 after.",
    ]
    assert not any("IoU" in line for line in verdict.details)


def test_a_draft_that_was_accepted_unchanged_does_not_favour_its_model():
    assert judge([case(WHOLE, shifted(WHOLE), draft=WHOLE)] * 4).outcome is Outcome.SAME


@pytest.mark.parametrize("after", [SHAFT, WHOLE | CLAMP], ids=["lost jaw", "marked clamp"])
def test_a_new_fault_is_worse(after):
    assert judge([case(WHOLE, after, draft=WHOLE)] * 3).outcome is Outcome.WORSE


def test_a_recovered_jaw_does_not_excuse_a_larger_fault_elsewhere():
    assert judge([case(SHAFT, WHOLE | CLAMP, draft=SHAFT)] * 3).outcome is Outcome.WORSE
    ignored = case(SHAFT, WHOLE | CLAMP, draft=SHAFT, ignore=CLAMP)
    assert judge([ignored] * 3).outcome is Outcome.BETTER


@pytest.mark.parametrize(("gains", "losses"), [(0, 0), (2, 0), (0, 2), (3, 2)])
def test_few_labels_or_mixed_ones_cannot_tell(gains, losses):
    verdict = judge([case(SHAFT, WHOLE)] * gains + [case(WHOLE, SHAFT)] * losses)
    assert verdict.outcome is Outcome.TOO_FEW and "too few labels to tell" in verdict.headline


def test_one_label_is_enough_to_show_a_ruined_model():
    assert judge([case(WHOLE, NOTHING)]).outcome is Outcome.WORSE


def test_frames_with_no_instrument_count():
    verdict = judge([case(CLAMP, NOTHING, label=NOTHING)] * 3, model_labelled=True)
    assert verdict.outcome is Outcome.BETTER and "model-labelled" in verdict.headline
