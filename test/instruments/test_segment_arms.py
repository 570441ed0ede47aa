"""`toolseg segment` and `evaluate` with `--calibration`."""

import csv
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from support.painted_arms import calibration, clip, painted, read_paint

from toolseg_ros import Segmenter
from toolseg_ros.stream import DEFAULT_LAYOUT

FRAMES = 5


@pytest.fixture
def segment(toolseg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    read_paint(monkeypatch)
    Path("clip/images").mkdir(parents=True)
    rows = [",".join(["frame", *DEFAULT_LAYOUT.channels])]
    for number, (arms, joints) in enumerate(clip()[:FRAMES]):
        cv2.imwrite(f"clip/images/{number}.png", painted(arms)[..., ::-1])
        rows.append(",".join(map(str, [number, *joints])))
    Path("clip/joints.csv").write_text("\n".join(rows))
    calibration().write("rig.yaml")
    return lambda *more: toolseg(
        "segment", "clip", "--out", "out", "--calibration", "rig.yaml", *more
    )


def test_the_files_hold_what_python_gives(segment):
    result = segment("--overlay", "arms.mp4")
    assert (result.code, result.err) == (0, "")
    rows = iter(csv.DictReader(Path("out/tips.csv").read_text().splitlines()))
    segmenter = Segmenter.load(calibration="rig.yaml")
    for number, (truth, joints) in enumerate(clip()[:FRAMES]):
        mask, arms = segmenter.step(painted(truth), joints), segmenter.arms()
        assert np.array_equal(cv2.imread(f"out/masks/{number}.png", -1), mask)
        assert np.array_equal(cv2.imread(f"out/arms/{number}.png", -1), arms.image(mask))
        for name in ("PSM1", "PSM2"):
            row = next(rows)
            assert (row["frame"], row["arm"], row["projection"]) == (str(number), name, "agrees")
            assert (float(row["x"]), float(row["y"])) == pytest.approx(arms.tips[name], abs=0.06)
    with av.open("arms.mp4") as video:
        *_, last = (frame.to_ndarray(format="rgb24") for frame in video.decode(video=0))
    assert np.median(last[truth == 2][:, 0]) > np.median(last[truth == 1][:, 0]) + 50


def test_what_the_node_would_warn_of_is_said(segment):
    Path("clip/joints.csv").write_text(Path("clip/joints.csv").read_text().replace("ECM/", "PSM3/"))
    result = segment()
    assert result.code == 0
    assert f"in {FRAMES} of the frames, the arms cannot be projected" in " ".join(
        result.err.split()
    )
    assert Path("out/tips.csv").read_text().splitlines()[1] == "0,PSM1,,,no joints,0.0,,1"


def test_evaluate_says_when_a_calibration_has_nothing_to_project(segment, toolseg):
    Path("clip/ground_truth").mkdir()
    cv2.imwrite("clip/ground_truth/0.png", np.uint8(255) * (clip()[0][0] > 0))
    assert not toolseg("evaluate", "clip", "--calibration", "rig.yaml").err
    Path("clip/joints.csv").unlink()
    result = toolseg("evaluate", "clip", "--calibration", "rig.yaml")
    assert result.code == 0
    assert "the calibration cannot be used: its scores are the model's own" in result.err


def _other_shape():
    replace(calibration(), lens=calibration().lens.resampled((200, 200))).write("rig.yaml")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (Path("clip/joints.csv").unlink, "has no joint values for PSM1 or PSM2"),
        (Path("rig.yaml").unlink, "cannot read a calibration from rig.yaml"),
        (_other_shape, "calibrated at 200x200"),
    ],
)
def test_a_calibration_that_cannot_be_used_is_refused_and_leaves_nothing(segment, spoil, words):
    spoil()
    result = segment()
    assert result.code == 1
    assert words in " ".join(result.err.split())
    assert not Path("out").exists()
