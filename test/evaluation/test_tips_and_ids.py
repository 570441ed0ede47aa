import json
from types import SimpleNamespace

import numpy as np
import pytest
from support.bags import save_image
from support.labelled_folders import LABEL, write_folder

from toolseg_ros import Prediction
from toolseg_ros.evaluation import SequenceScorer, labelled_ends, score_prediction, summarise
from toolseg_ros.stream import Frame, Part


def tool(row, left=0):
    """A shaft from the left, a wrist, and two open jaws that end 60 columns along."""
    parts = np.zeros((100, 200), np.uint8)
    parts[row - 4 : row + 5, left : left + 30] = Part.SHAFT
    parts[row - 4 : row + 5, left + 30 : left + 41] = Part.WRIST
    parts[row - 4 : row - 1, left + 41 : left + 61] = Part.JAWS
    parts[row + 2 : row + 5, left + 41 : left + 61] = Part.JAWS
    return parts


def frame_of(parts=None, ids=None, ignore=None, scale=1):
    label = ((ids if parts is None else parts) > 0) * np.uint8(255)
    rgb = np.zeros((*np.multiply(label.shape, scale), 3), np.uint8)
    return Frame("", rgb, None, False, label, parts=parts, ignore=ignore, instruments=ids)


def test_each_jaw_ends_at_its_farthest_pixel_from_its_own_wrist():
    both = tool(20) | tool(70, 100)[:, ::-1]
    assert set(labelled_ends(frame_of(both))) == {(60, 16), (60, 24), (39, 66), (39, 74)}
    assert set(labelled_ends(frame_of(tool(20), scale=3))) == {(181, 49), (181, 73)}


def test_ids_tell_whose_wrist_is_whose():
    near = tool(32, 22) * (tool(32, 22) == Part.WRIST)
    near[:27] = near[:, :58] = 0
    near[26:28, 50:63] = Part.WRIST
    parts, ids = tool(20) | near, np.uint8((tool(20) > 0) + 2 * (near > 0))
    assert (60, 24) not in labelled_ends(frame_of(parts))
    assert set(labelled_ends(frame_of(parts, ids))) == {(60, 16), (60, 24)}


def test_an_end_that_the_label_cannot_show_is_not_scored():
    ignore = np.zeros((100, 200), np.uint8)
    ignore[:20, 61:] = 255
    assert labelled_ends(frame_of(tool(20), ignore=ignore)) == [(60, 24)]
    assert labelled_ends(frame_of(tool(20, 150))) == []
    assert labelled_ends(frame_of(tool(20) * (tool(20) != Part.WRIST))) == []


def test_tip_error_is_in_percent_of_the_width_and_an_absent_end_is_a_miss():
    def score(*jaws, parts=tool(20)):  # noqa: B008
        instruments = [SimpleNamespace(jaws=jaws)]
        found = SimpleNamespace(mask=frame.label, parts=parts, instruments=instruments)
        return score_prediction(found, frame)

    frame = frame_of(tool(20))
    scores = [score((63, 16), (60, 30)), score((60, 16), None), score(None, None)]
    assert [each.tip_errors for each in scores] == [(1.5, 3), (0, 4), (None, None)]
    summary = summarise(scores)
    assert (summary.labelled_tips, summary.median_tip_error) == (6, 2.25)
    assert summary.tips_found == pytest.approx(100 / 3)
    assert summarise([score(None, None, parts=None)]).tips_found is None


def bands(*ids):
    return np.tile(np.repeat(np.uint8(ids), 10), (4, 1))


def test_a_swap_costs_switches_and_a_fusion_costs_pixels():
    scorer, frame = SequenceScorer(), frame_of(ids=bands(7, 7, 7, 9, 9))
    steps = [
        ((1, 1, 1, 2, 2), 0, 100),
        ((1, 1, 1, 1, 1), 0, 60),
        ((1, 1, 1, 0, 0), 0, 100),
        ((1, 1, 2, 2, 2), 0, 80),
        ((2, 2, 2, 1, 1), 2, 100),
        ((2, 2, 2, 0, 0), 0, 100),
        ((2, 2, 2, 3, 3), 1, 100),
    ]
    scores = []
    for ids, switches, right in steps:
        image = np.kron(bands(*ids), np.ones((2, 2), np.uint8))
        found = SimpleNamespace(mask=(image > 0) * np.uint8(255), instruments_image=image)
        scores.append(scorer.score_prediction(found, frame, True))
        summary = summarise(scores[-1:])
        assert (summary.id_switches, summary.id_accuracy) == (switches, pytest.approx(right))
    assert summarise(scores).id_switches == 3


def test_switches_are_reported_between_labels_that_are_close(
    toolseg, tiny_model, tmp_path, monkeypatch
):
    numbers = 0, 10, 21, 22
    write_folder(tmp_path / "clip", 23, dict.fromkeys(numbers, LABEL))
    for number in numbers:
        save_image(tmp_path / f"clip/instruments/frame{number}.png", LABEL & 5)
    reported = iter([1, 2, 3, 3, 3, 4])
    monkeypatch.setattr(Prediction, "mask", LABEL)
    monkeypatch.setattr(Prediction, "instruments_image", property(lambda _: LABEL & next(reported)))
    command = "evaluate", tmp_path / "clip", "--model", tiny_model
    out = toolseg(*command, "--json", tmp_path / "s.json", "--report", tmp_path / "r.html").out
    table = dict(zip(*(line.split() for line in out.splitlines()[:2]), strict=True))
    assert (table["Ids"], table["Switches"]) == ("100.0", "1") and "Tip" not in table
    (scores,) = json.loads((tmp_path / "s.json").read_text())["recordings"]
    assert [frame["id_switches"] for frame in scores["frames"]] == [0, 1, 0, 0]
    assert "an id changed: frame10<" in (tmp_path / "r.html").read_text()
    assert toolseg(*command, "--frames", "15:").out.splitlines()[1].split()[2] == "2"


@pytest.mark.slow
def test_a_simulated_bag_gives_tip_error_and_id_switches(toolseg, tmp_path):
    toolseg("simulate", "--out", tmp_path / "bag", "--frames=6", "--size=320x240", "--seed=4")
    out = toolseg("evaluate", tmp_path / "bag", "--json", tmp_path / "s.json").out
    scores = json.loads((tmp_path / "s.json").read_text())
    assert scores["labelled_tips"] >= 6 and scores["median_tip_error"] < 3
    assert scores["id_switches"] == 0 and scores["id_accuracy"] > 98
    assert out.split("\n")[0].split()[-4:] == ["Tip", "Found", "Ids", "Switches"]
