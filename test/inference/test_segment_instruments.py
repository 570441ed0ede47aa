import csv
import errno
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.bags import read_frames, save_image
from support.label_files import load, snapshot
from support.painted_arms import read_paint, stereo_pair

from toolseg_ros import Segmenter
from toolseg_ros.inference import segmenter
from toolseg_ros.simulation import Scene

pytestmark = pytest.mark.slow

HEADER = (
    "frame,id,arm,tip_x,tip_y,jaw1_x,jaw1_y,jaw2_x,jaw2_y,wrist_x,wrist_y,confidence,format_version"
)
OUTPUTS = ["instruments", "instruments.csv", "masks", "parts"]


@pytest.fixture(scope="module")
def pictures():
    scene = Scene(4, (320, 240))
    return [scene.render(n / 30).rgb for n in range(3)]


@pytest.fixture(scope="module")
def backend():
    return Segmenter.load(device="cpu")._backend


@pytest.fixture
def segment(toolseg, pictures, backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(segmenter, "open_backend", lambda *_: backend.twin())  # Compiled once.
    for number, rgb in enumerate(pictures):
        save_image(Path(f"clip/{number}.png"), rgb)
    return lambda *options, source="clip": toolseg("segment", source, "--out", "out", *options)


def rows():
    return list(csv.DictReader(Path("out/instruments.csv").read_text().splitlines()))


def point(row, name):
    return (float(row[f"{name}_x"]), float(row[f"{name}_y"])) if row[f"{name}_x"] else None


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_the_files_hold_what_predict_gives(segment, pictures):
    assert segment("--instruments").code == 0
    assert names("out") == OUTPUTS
    assert Path("out/instruments.csv").read_text().splitlines()[0] == HEADER
    model, written = Segmenter.load(), iter(rows())
    for number, prediction in enumerate(map(model.predict, pictures)):
        images = [load(f"out/{kind}/{number}.png") for kind in ("masks", "parts", "instruments")]
        expected = [prediction.mask, prediction.parts, prediction.instruments_image]
        np.testing.assert_equal(images, expected)
        assert len(prediction.instruments) == 2
        for each, row in zip(prediction.instruments, written, strict=False):
            assert (row["frame"], row["id"], row["arm"]) == (str(number), str(each.id), "")
            points = {"tip": each.tip, "jaw1": each.jaws[0], "jaw2": each.jaws[1]}
            for name, place in {**points, "wrist": each.wrist}.items():
                assert point(row, name) == (place and pytest.approx(place, abs=0.051))
            assert float(row["confidence"]) == pytest.approx(each.confidence, abs=0.001)
    assert next(written, None) is None and any(row["tip_x"] for row in rows())


def test_another_run_leaves_nothing_of_the_last(segment):
    segment("--instruments")
    assert segment("--instruments", "--overwrite", "--frames", "1:2").code == 0
    assert names("out/parts") == names("out/instruments") == ["1.png"]
    assert {row["frame"] for row in rows()} == {"1"}
    assert segment("--overwrite").code == 0
    assert names("out") == ["masks"]


@pytest.mark.parametrize("edited", ["instruments.csv", "parts/1.png", "instruments/2.png"])
def test_an_edited_file_is_neither_replaced_nor_removed(segment, edited):
    segment("--instruments")
    with (path := Path("out", edited)).open("ab") as file:
        file.write(b"2,9,checked by hand\n")
    before = snapshot()
    assert edited in segment("--instruments", "--overwrite").err and snapshot() == before
    assert segment("--overwrite").code == 0 and path.read_bytes() == before[path]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_run_that_stops_leaves_the_last_one_whole(segment, monkeypatch, fault):
    segment("--instruments", "--frames", ":2")
    before, write = snapshot(), Path.write_bytes

    def stop(path, data):
        if path.match("parts/2.png"):
            raise fault
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", stop)
    assert segment("--instruments", "--overwrite").code != 0
    assert snapshot() == before


def test_its_own_images_are_not_removed_while_they_are_the_input(segment):
    segment("--instruments")
    before = snapshot()
    assert "an input of this command" in segment("--overwrite", source="out/parts").err
    assert snapshot() == before


def test_parts_and_ids_are_a_models_wherever_they_go(segment, toolseg):
    segment("--instruments")
    save_image(Path("out/masks/1.png"), cv2.dilate(load("out/masks/1.png"), np.ones((3, 3))))
    assert toolseg("label", "import", "clip", "out").code == 0
    kept, corrected, _ = read_frames("clip", model_labels=True)
    assert kept.model_labelled and not corrected.model_labelled
    expected = [load("out/parts/0.png"), load("out/instruments/0.png")]
    np.testing.assert_equal([kept.parts, kept.instruments], expected)
    assert corrected.parts is corrected.instruments is None


def test_a_model_without_parts_gives_ids_alone(segment, tiny_model, monkeypatch):
    read_paint(monkeypatch)
    save_image(Path("paint/=1.png"), stereo_pair()[0])
    assert "no parts" in segment("--instruments", "--model", tiny_model, source="paint").err
    assert names("out") == OUTPUTS[:3]
    assert [row["frame"] for row in rows()] == ["'=1"]


def test_an_instrument_has_one_id_in_both_eyes(segment, tiny_model, monkeypatch):
    read_paint(monkeypatch)
    for number in range(3):
        save_image(Path(f"stereo/{number}.png"), np.hstack(stereo_pair()))
    options = "--instruments", "--overwrite", "--model", tiny_model, "--side-by-side"
    assert segment(*options, "both", source="stereo").code == 0
    left, right = np.hsplit(load("out/instruments/2.png"), 2)
    assert left.max() == right.max() > 0
    assert [row["id"] for row in rows()] == [str(left.max())] * 6
    assert segment(*options, "right", source="stereo").code == 0
    np.testing.assert_array_equal(load("out/instruments/2.png"), right)


def test_the_right_eyes_points_lie_in_its_half(segment, pictures):
    save_image(Path("stereo/0.png"), np.hstack([pictures[0], pictures[0][:, :1], pictures[0]]))
    segment("--instruments", "--side-by-side", "both", source="stereo")
    left, right = np.split(np.array([point(row, "tip") for row in rows()]), 2)
    np.testing.assert_allclose(right - left, [[321, 0]] * 2, atol=0.11)
