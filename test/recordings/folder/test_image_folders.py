import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support.bags import labelled, mask, picture, read_frames, save_image

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.opening import open_recording


def write_folder(path, count=3, labels=()):
    for index in range(count):
        save_image(path / "images" / f"{index:03}.png", picture(index))
    for index in labels:
        save_image(path / "ground_truth" / f"{index:03}.png", mask(index))
    return path


@pytest.mark.parametrize("named", [".", "images"])
def test_images_with_sparse_labels(tmp_path, named):
    frames = read_frames(write_folder(tmp_path, 4, [1, 3]) / named)
    assert [frame.name for frame in frames] == ["000", "001", "002", "003"]
    assert [frame.starts_window for frame in frames] == [True, False, False, False]
    assert labelled(frames) == [1, 3]
    np.testing.assert_array_equal(frames[2].rgb, picture(2))
    assert np.isnan(frames[0].joints).tolist() == [True] * 18


def test_a_bare_folder_as_people_save_it(tmp_path, caplog):
    for name in ("frame10.png", "frame2.JPG", "Frame3.jpeg", "frame1.bmp"):
        save_image(tmp_path / name, picture(0))
    for name in ("._frame2.JPG", ".DS_Store", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_text("not an image")
    (tmp_path / "old.png").mkdir()
    assert [f.name for f in read_frames(tmp_path)] == ["frame1", "frame2", "Frame3", "frame10"]
    assert not caplog.messages


def test_masks_in_every_form_and_at_their_own_size(tmp_path):
    folder, size = write_folder(tmp_path, 4) / "ground_truth", (64, 48)
    save_image(folder / "0.png", mask(0, size) // 255)
    save_image(folder / "001.PNG", np.dstack([mask(1, size), *np.zeros((2, 48, 64), np.uint8)]))
    palette = Image.fromarray(mask(2, size) // 255)
    palette.putpalette([0, 0, 0, 0, 0, 128])
    palette.save(folder / "002.png")
    save_image(folder / "003.bmp", mask(3, size))
    assert labelled(read_frames(tmp_path), size) == [0, 1, 2, 3]


def test_damaged_files_and_stray_masks_are_reported(tmp_path, caplog):
    write_folder(tmp_path, 3, [0, 2, 9])
    (tmp_path / "images" / "001.png").write_bytes(b"")
    (tmp_path / "ground_truth" / "002.png").write_bytes(b"\x89PNG")
    frames = read_frames(tmp_path)
    assert ([frame.name for frame in frames], labelled(frames)) == (["000", "002"], [0])
    assert "match no frame (009.png)" in caplog.messages[0]
    assert "skipped 1 unreadable image (001.png" in caplog.messages[1]
    assert "skipped 1 unreadable label (002" in caplog.messages[2]


def test_two_files_for_one_frame_are_refused(tmp_path):
    save_image(write_folder(tmp_path) / "images" / "001.jpg", picture(0))
    with pytest.raises(ToolsegError, match=r"001\.jpg and 001\.png .* the same frame"):
        open_recording(tmp_path)


def test_a_folder_of_recordings_suggests_a_glob(tmp_path):
    for name in ("Video_01", "Video_02"):
        write_folder(tmp_path / "my data" / name, 1)
    save_image(tmp_path / "my data" / "overview.png", picture(0))
    with pytest.raises(ToolsegError, match=r"2 recordings \(Video_01, Video_02\).*/my data'/\*$"):
        open_recording(tmp_path / "my data")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "does not exist"),
        ("empty", "holds no recording"),
        ("notes.txt", "is not a recording"),
        ("one.png", "single image"),
    ],
)
def test_what_is_no_recording(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").touch()
    (tmp_path / "one.png").touch()
    with pytest.raises(ToolsegError, match=cause):
        open_recording(tmp_path / name)


@pytest.mark.slow
def test_a_folder_loads_no_library_for_other_kinds(tmp_path):
    script = (
        "import sys; from toolseg_ros.recordings.opening import open_recording;"
        "folder = open_recording(sys.argv[1]); list(folder.frames(folder.layout));"
        "print(*{'av', 'rosbags', 'mcap', 'scipy', 'torch'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, write_folder(tmp_path)]
    assert subprocess.check_output(command, text=True, timeout=120).strip() == ""


def test_real_stills_are_just_a_folder(real_data):
    recording = open_recording(real_data / "no_instrument")
    assert (recording.frame_count, recording.label_count) == (26, 26)


@pytest.mark.parametrize(
    "names",
    [
        ["99.95", "101", "101.05", "101.1", "101.15", "101.2", "102.0"],
        ["left_9.5s", "left_10.25s", "left_10.3s"],
        ["1.0", "1.25", "1.5", "1.75"],
        ["0,05", "0,1", "0,15"],
        ["1.9", "1.10", "1.11", "2.0"],
        ["7.33333333", "7.100000000", "7.133333333"],
        ["2026.9.30", "2026.10.1", "2026.10.15"],
    ],
)
def test_names_with_decimals(tmp_path, names):
    for name in names:
        save_image(tmp_path / f"{name}.png", picture(0))
    assert [frame.name for frame in read_frames(tmp_path)] == names
