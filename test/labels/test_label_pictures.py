"""A label belongs to the picture that it was drawn on, whatever the file is called."""

import shutil
from itertools import combinations, islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import bags
from support.bags import read_frames, save_image
from support.label_files import (
    Store,
    assert_labels,
    box,
    clip_pictures,
    labels_of,
    load,
    snapshot,
    write_cvat,
)
from support.videos import encode

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import Fingerprints, LabelError, Origin, fingerprint, same_picture
from toolseg_ros.recordings import ReadOptions, open_recording, open_recordings
from toolseg_ros.stream import JointLayout


@pytest.fixture
def films(tmp_path, monkeypatch):
    """a.mp4 and b.mp4 differ only in where a thin instrument is. Frame 1 of a is labelled."""
    monkeypatch.chdir(tmp_path)
    for name, top in (("a.mp4", 20), ("b.mp4", 60)):
        encode(name, clip_pictures(top), crf="18")
    Store("a.mp4").put("1", box(), Origin.PERSON)


def test_a_store_survives_moving_converting_and_rescaling(films):
    Path("moved").mkdir()
    for size, codec in ((64, 48), "mpeg4"), ((320, 180), "libx264"):
        pictures = [cv2.resize(frame.rgb, size) for frame in read_frames("a.mp4")]
        shutil.copytree("a_labels", f"moved/{codec}_labels")
        assert_labels(encode(Path(f"moved/{codec}.mkv"), pictures, codec), {"1": box()})


def test_a_store_survives_the_conversion_of_a_bag(tmp_path):
    records, name = bags.camera_records(3), str(bags.stamp_of(1))
    Store(bags.write_ros1(tmp_path / "run.bag", records)).put(name, bags.mask(1), Origin.PERSON)
    assert bags.labelled(read_frames(bags.write_folder(tmp_path / "run", records))) == [1]


@pytest.mark.parametrize(
    "command",
    [
        "export --out out",
        "import mine",
        *(pytest.param(each, marks=pytest.mark.slow) for each in ("propagate", "select --out out")),
    ],
)
def test_a_new_recording_does_not_take_the_old_labels(films, toolseg, command):
    Path("b.mp4").replace("a.mp4")
    save_image(Path("mine/2.png"), box())
    with pytest.raises(LabelError, match="made for another picture than frame 1"):
        labels_of("a.mp4")
    before, (name, *options) = snapshot(), command.split()
    assert "made for another picture" in toolseg("label", name, "a.mp4", *options).err
    assert snapshot() == before


def test_review_shows_a_label_of_another_picture_and_lets_a_person_decide(films, toolseg):
    Store("a.mp4").put("2", box(), Origin.PERSON)
    Store("a.mp4").put_draft("3", box())
    Path("b.mp4").replace("a.mp4")
    toolseg("label", "review", "a.mp4")
    assert Path("a_review.html").read_text().count("made for another picture") == 3
    assert "another picture" in toolseg("label", "review", "a.mp4", "--accept", 3).err
    toolseg("label", "review", "a.mp4", "--accept", 1, "--reject", 2)
    assert_labels("a.mp4", {"1": box()})


def test_an_edited_label_still_belongs_to_its_picture(films):
    save_image(Path("a_labels/1.png"), box(9))
    assert_labels("a.mp4", {"1": box(9)}, labels="a_labels")
    with pytest.raises(LabelError, match="another picture"):
        labels_of("b.mp4", labels="a_labels")


def test_one_folder_of_masks_does_not_label_two_recordings(films):
    save_image(Path("mine/1.png"), box())
    with pytest.raises(ToolsegError, match="both"):
        open_recordings([Path("a.mp4"), Path("b.mp4")], ReadOptions(labels="mine"))


@pytest.mark.parametrize(
    ("kind", "removed", "source"),
    [
        ("png", [], "todo"),
        ("png", ["images"], "todo/masks"),
        ("png", ["toolseg-export.jsonl"], "todo"),
        ("png", ["toolseg-export.jsonl", "images"], "todo"),
        ("cvat", ["toolseg-export.jsonl"], "todo"),
        ("cvat", ["toolseg-export.jsonl", "JPEGImages"], "todo"),
        ("coco", ["images"], "todo/annotations/instances_default.json"),
    ],
)
def test_drafts_go_back_only_to_their_own_recording(films, toolseg, kind, removed, source):
    Store("a.mp4").put_draft("2", box(7))
    Path("a_labels/1.png").unlink()
    toolseg("label", "export", "a.mp4", "--model-labels", "--format", kind, "--out", "todo")
    for path in (Path("todo", name) for name in removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert "another picture" in toolseg("label", "import", "b.mp4", source, "--checked").err
    assert not Path("b_labels").exists()
    toolseg("label", "import", "a.mp4", source, "--checked")
    assert list(labels_of("a.mp4")) == ["2"]


def test_pictures_under_cvats_names_are_compared_too(films, toolseg):
    write_cvat("job", "background:0,0,0\ntool:255,0,0", {"frame_000002": box() // 255})
    save_image(Path("job/JPEGImages/frame_000002.png"), read_frames("a.mp4")[2].rgb)
    assert "another picture" in toolseg("label", "import", "b.mp4", "job").err
    assert toolseg("label", "import", "a.mp4", "job").code == 0


def test_another_recordings_store_is_not_imported(films, toolseg):
    shutil.make_archive("theirs", "zip", ".", "a_labels")
    for source in ("a_labels", "theirs.zip"):
        assert "another picture" in toolseg("label", "import", "b.mp4", source).err


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".jpg"])
def test_a_draft_that_was_only_saved_again_is_no_label(clip, toolseg, suffix):
    disc = cv2.circle(box() * 0, (30, 24), 15, 255, -1)
    for name in ("frame0", "frame1"):
        Store(clip).put_draft(name, disc)
    toolseg("label", "export", clip, "--model-labels", "--out", "todo")
    draft = load("todo/masks/frame0.png")
    Path("todo/masks/frame0.png").unlink()
    save_image(Path("todo/masks/frame0").with_suffix(suffix), np.dstack([draft] * 3))
    save_image(Path("todo/masks/frame1.png"), box())
    shutil.copytree("todo/masks", "copy")
    for recording, labels in ("todo", None), (clip, "todo/masks"), (clip, "copy"):
        assert_labels(recording, {"frame1": box()}, labels=labels, model_labels=True)
    shutil.copytree("copy", clip / "ground_truth", dirs_exist_ok=True)
    assert_labels(clip, {"frame1": box()})
    assert "1 frame (frame0): unchanged" in toolseg("label", "import", clip, "todo").out


def test_fingerprints_are_found_among_many():
    pictures = [cv2.resize(bags.picture(seed, (6, 6)), (64, 48)) for seed in range(300)]
    known = Fingerprints(b"".join(map(fingerprint, pictures[:200])))
    dimmed = [(0.86 * picture + 16).astype(np.uint8) for picture in pictures]
    assert [fingerprint(picture) in known for picture in dimmed] == [True] * 200 + [False] * 100
    assert fingerprint(pictures[0]) not in Fingerprints(b"")


def real_pictures(path, count):
    return [frame.rgb for frame in islice(open_recording(path).frames(JointLayout(())), count)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["needle_insertion/t01.mp4", "unlabelled/drylab_pegs.mp4", "val/endovis_5", "val/grey_1"],
)
def test_real_pictures_are_known_after_conversion(real_data, tmp_path, name):
    pictures = real_pictures(real_data / name, 20)
    height, width = pictures[0].shape[:2]
    halved = [cv2.resize(each, (width // 4 * 2, height // 4 * 2)) for each in pictures]
    copies = [
        real_pictures(encode(tmp_path / "a.mp4", pictures, crf="30"), 20),
        real_pictures(encode(tmp_path / "b.mp4", halved), 20),
        real_pictures(encode(tmp_path / "c.avi", pictures, "mpeg4", b="200k"), 20),
        [cv2.imdecode(cv2.imencode(".jpg", each, [1, 20])[1], 1) for each in pictures],
        [np.ascontiguousarray(each[::2, ::2]) for each in pictures],
    ]
    for copy in copies:
        assert all(map(same_picture, map(fingerprint, pictures), map(fingerprint, copy)))


@pytest.mark.slow
def test_real_trials_before_one_camera_are_told_apart(real_data):
    trials = sorted(real_data.glob("needle_insertion/*.mp4"))
    prints = [list(map(fingerprint, real_pictures(trial, 100)[::10])) for trial in trials]
    alike = [list(map(same_picture, *pair)) for pair in combinations(prints, 2)]
    assert not any(alike[0]) and np.mean(alike) < 0.01
