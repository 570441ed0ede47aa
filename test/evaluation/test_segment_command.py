import errno
import threading
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from support.labelled_folders import stepped_masks, write_folder

from toolseg_ros.inference import read_ahead, write_behind
from toolseg_ros.recordings import FolderRecording


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_folder(tmp_path / "clip", 12, labels={})


@pytest.fixture
def segment(toolseg, tiny_model, pictures):
    return lambda *arguments: toolseg("segment", "--model", tiny_model, *arguments)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_masks_equal_stepping_and_the_overlay_may_lie_beside_them(
    segment, pictures, tiny_model, monkeypatch
):
    Path("empty", ".killed.partial").mkdir(parents=True)
    monkeypatch.chdir("empty")
    result = segment("../clip", "--out", ".", "--overlay", "overlay.mp4")
    assert result.code == 0, result.err
    assert {path.name for path in Path().iterdir()} == {"masks", "overlay.mp4", ".killed.partial"}
    assert len(list(Path("masks").iterdir())) == 12
    for number, expected in enumerate(stepped_masks(tiny_model, pictures)):
        assert np.array_equal(cv2.imread(f"masks/frame{number}.png", -1), expected)
    with av.open("overlay.mp4") as video:
        assert [(f.width, f.height) for f in video.decode(video=0)] == [(64, 48)] * 12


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
        ("clip --out clip --overwrite", "not an empty folder"),
        ("clip --out old.mp4", "not an empty folder"),
        ("clip --out old.mp4/out", "old.mp4"),
        ("clip --out new/out --overlay old.mp4", "--overwrite"),
        ("clip --out new/out --overlay new/o.gif", ".mp4"),
        ("clip --out new/out --overlay new/out/masks/o.mp4", "masks only"),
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
