import csv
import errno
import threading
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from support.labelled_folders import LABEL, stepped_masks, write_folder
from support.painted_arms import calibration, clip, painted, read_paint

from toolseg_ros.inference import read_ahead, write_behind
from toolseg_ros.labels import SEGMENT, Origin, encode_mask
from toolseg_ros.recordings.folder.recording import FolderRecording
from toolseg_ros.stream import DEFAULT_LAYOUT

pytestmark = pytest.mark.slow


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_folder(tmp_path / "clip", 12, labels={})


@pytest.fixture
def segment(toolseg, tiny_model, pictures):
    def run(*arguments):
        model = () if "--model" in arguments else ("--model", tiny_model)
        return toolseg("segment", *model, *arguments)

    return run


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_masks_equal_stepping_and_the_overlay_may_lie_beside_them(
    segment, pictures, tiny_model, monkeypatch
):
    Path("empty", ".killed.partial").mkdir(parents=True)
    monkeypatch.chdir("empty")
    result = segment("../clip", "--out", ".", "--overlay", "overlay.mp4")
    assert result.code == 0, result.err
    assert {path.name for path in Path().iterdir()} == {"masks", "overlay.mp4"}
    assert len(list(Path("masks").iterdir())) == 12
    for number, expected in enumerate(stepped_masks(tiny_model, pictures)):
        assert np.array_equal(cv2.imread(f"masks/frame{number}.png", -1), expected)
    with av.open("overlay.mp4") as video:
        assert [(f.width, f.height) for f in video.decode(video=0)] == [(64, 48)] * 12


def test_overwrite_replaces_its_own_files_and_no_others(segment):
    assert segment("clip", "--out", "out", "--overlay", "out/o.mp4").code == 0
    write_folder(Path("short"), 2, labels={}, seed=1)
    for name in ("notes.txt", "tips.csv", "masks/notes.txt"):
        Path("out", name).write_text("precious")
    cv2.imwrite("out/masks/frame9.png", np.full((48, 64), 255, np.uint8))  # as an editor would
    Path("out/masks/kept.png").write_bytes(Path("out/masks/frame3.png").read_bytes())
    Path("out/masks/frame4.png").write_bytes(encode_mask(LABEL, Origin.MODEL, SEGMENT))  # as 0.3.0
    before = everything()
    assert "--overwrite" in segment("short", "--out", "out").err and everything() == before

    assert segment("short", "--out", "out", "--overwrite").code == 0
    after = everything()
    changed = {path.name for path in after if after[path] != before[path]}
    assert changed == {"frame0.png", "frame1.png"}
    gone = {path.name for path in before.keys() - after}
    assert gone == {f"frame{n}.png" for n in range(2, 12) if n != 9}

    result = segment("clip", "--out", "out", "--overlay", "out/o.mp4", "--overwrite")
    assert result.code == 1 and "frame9.png" in result.err and everything() == after


def write_arms_clip(names):
    Path("arms/images").mkdir(parents=True)
    with Path("arms/joints.csv").open("w") as file:
        table = csv.writer(file)
        table.writerow(["frame", *DEFAULT_LAYOUT.channels])
        for name, (arms, joints) in zip(names, clip(frames=1) * len(names), strict=True):
            cv2.imwrite(f"arms/images/{name}.png", painted(arms)[..., ::-1])
            table.writerow([name, *joints])
    calibration().write("rig.yaml")


def test_overwrite_leaves_no_arms_of_an_earlier_run(segment, monkeypatch):
    read_paint(monkeypatch)
    write_arms_clip(["0"])
    for _ in range(2):
        assert segment("arms", "--out", "out", "--calibration", "rig.yaml", "--overwrite").code == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["arms", "masks", "tips.csv"]
    assert segment("clip", "--out", "out", "--overwrite").code == 0
    assert [path.name for path in Path("out").iterdir()] == ["masks"]
    Path("out/tips.csv").write_text("precious")
    before = everything()
    result = segment("arms", "--out", "out", "--calibration", "rig.yaml", "--overwrite")
    assert "tips.csv" in result.err and everything() == before


def test_no_name_reaches_the_table_as_a_formula(segment, monkeypatch):
    read_paint(monkeypatch)
    names = {"=1+1": "'=1+1", "+a": "'+a", "-b": "'-b", "@c": "'@c", "d;=e": "d;'=e", "f-g": "f-g"}
    write_arms_clip(names)
    assert segment("arms", "--out", "out", "--calibration", "rig.yaml").code == 0
    rows = csv.DictReader(Path("out/tips.csv").read_text().splitlines())
    assert {row["frame"] for row in rows} == set(names.values())
    assert {path.stem for path in Path("out/masks").iterdir()} == set(names)


def test_frames_with_one_name_each_keep_a_mask(segment, monkeypatch):
    frames, names = FolderRecording.frames, iter(["0_1"] + ["0"] * 10 + ["0_2"])
    monkeypatch.setattr(
        FolderRecording, "frames", lambda *a: (replace(f, name=next(names)) for f in frames(*a))
    )
    result = segment("clip", "--out", "out")
    assert len(list(Path("out/masks").iterdir())) == 12
    assert "share a name" in result.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing --out new/out", "missing does not exist"),
        ("clip --out new/out --model missing.safetensors", "missing.safetensors"),
        ("clip --out new/out --overlay new/out/v/o.mp4 --model old.mp4", "old.mp4"),
        ("clip --out new/out --device abacus", "abacus"),
        ("clip --out new/out --video-delay -1", "--video-delay"),
        ("clip --out clip --overwrite", "an input of this command"),
        ("clip --out damaged", "not an empty folder"),
        ("clip --out old.mp4", "not a folder"),
        ("clip --out old.mp4/out", "old.mp4"),
        ("clip --out new/out --overlay old.mp4", "--overwrite"),
        ("clip --out new/out --overlay new/o.gif", ".mp4"),
        ("clip --out new/out --overlay new/out/masks/o.mp4", "another output"),
        ("clip --out new/out --model old.mp4 --overlay old.mp4 --overwrite", "is an input"),
        ("damaged --out new/out --overlay new/o.mp4", "no readable frame"),
    ],
)
def test_bad_input_gives_one_line_and_changes_nothing(segment, arguments, cause):
    Path("old.mp4").write_text("precious")
    Path("damaged").mkdir()
    Path("damaged/0.png").write_text("not a picture")
    before = everything()
    result = segment(*arguments.split())
    assert result.code != 0 and cause in result.err and result.err.count("\n") == 1
    assert everything() == before


@pytest.mark.parametrize("last_straw", ["frame2.png", "frame11.png"])
def test_a_full_disk_leaves_nothing(segment, monkeypatch, last_straw):
    before, write = everything(), Path.write_bytes

    def fill_up(path, data):
        if path.name == last_straw:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    result = segment("clip", "--out", "out", "--overlay", "overlay.mp4")
    assert result.code == 1 and "No space left" in result.err
    assert everything() == before


def test_only_a_few_frames_are_in_flight_and_the_reader_closes_on_its_own_thread():
    read, written, threads = [], [], []

    def endless():
        threads.append(threading.current_thread())
        try:
            while True:
                read.append(len(read))
                yield read[-1]
        finally:
            threads.append(threading.current_thread())

    with read_ahead(endless()) as frames, write_behind() as queue:
        for _, frame in zip(range(200), frames, strict=False):
            queue(lambda frame=frame: written.append(frame))
            assert len(read) - len(written) <= 10
    assert written == list(range(200))
    assert threads[0] is threads[1] is not threading.current_thread()


def test_both_eyes_are_segmented_apart_and_scored_apart(segment, toolseg, tiny_model):
    eyes = [write_folder(Path(eye), 5, seed=seed) for seed, eye in enumerate(("left", "right"))]
    Path("stereo").mkdir()
    for number, picture in enumerate(np.concatenate(eyes, axis=2)):
        cv2.imwrite(f"stereo/{number}.png", picture[..., ::-1])
    both = ("stereo", "--side-by-side", "both")
    assert segment(*both, "--out", "out", "--overlay", "o.mp4").code == 0
    expected = np.concatenate([stepped_masks(tiny_model, eye) for eye in eyes], axis=2)
    assert np.array_equal([cv2.imread(f"out/masks/{n}.png", -1) for n in range(5)], expected)
    with av.open("o.mp4") as video:
        assert [(f.width, f.height) for f in video.decode(video=0)] == [(128, 48)] * 5
    table = toolseg("evaluate", *both, "--labels", "out/masks", "--model", tiny_model).out
    rows = [line.split()[:5] for line in table.splitlines()[1:3]]
    assert rows == [["stereo", f"({eye})", "clean", "5", "100.0"] for eye in ("left", "right")]


def test_of_both_eyes_the_left_one_has_the_calibration(segment, monkeypatch):
    read_paint(monkeypatch)
    write_arms_clip(["0"])
    assert segment("arms", "--calibration", "rig.yaml", "--out", "one").code == 0
    cv2.imwrite("arms/images/0.png", np.tile(cv2.imread("arms/images/0.png"), (1, 2, 1)))
    result = segment("arms", "--calibration", "rig.yaml", "--out", "two", "--side-by-side", "both")
    assert result.code == 0 and Path("two/tips.csv").read_text() == Path("one/tips.csv").read_text()
    left, right = np.hsplit(cv2.imread("two/arms/0.png", -1), 2)
    assert np.array_equal(left, cv2.imread("one/arms/0.png", -1)) and left.max() == 255
    assert set(np.unique(right)) == {0, 128, 255}  # The names come with the shared ids.
    assert np.mean(right == left) > 0.99
