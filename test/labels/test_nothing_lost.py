"""No path destroys a person's label, and a store from toolseg 0.3.0 opens whole."""

import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from support.bags import read_frames, save_image
from support.label_files import Store, assert_labels, box, labels_of, load, snapshot
from support.labelled_folders import write_folder

from toolseg_ros.labels import LabelStore, Origin

RELEASED = Path(__file__).with_name("store_of_0_3_0")


def is_kept(mask):
    return any(np.array_equal(load(path), mask) for path in Path("clip_labels").rglob("frame*"))


def test_a_rejected_label_is_replaced_only_on_request_and_can_be_brought_back(clip, toolseg):
    parts = box(1) // 3
    Store(clip).put("frame0", box(1), Origin.PERSON, parts=parts)
    toolseg("label", "review", clip, "--reject", "frame0")
    save_image(Path("mine/frame0.png"), box(2))
    assert "has a rejected label, which --overwrite" in toolseg("label", "import", clip, "mine").err
    result = toolseg("label", "import", clip, "mine", "--overwrite")
    assert_labels(clip, {"frame0": box(2)})
    (kept,) = Path("clip_labels/replaced").iterdir()
    assert kept.name in result.out
    toolseg("label", "import", clip, kept, "--overwrite")
    assert_labels(clip, {"frame0": box(1)})
    np.testing.assert_array_equal(read_frames(clip)[0].parts, parts)
    assert is_kept(box(2))


@pytest.mark.parametrize("name", ["frame0", "frame1"])
def test_an_import_that_another_overtakes_loses_nothing(clip, toolseg, monkeypatch, name):
    save_image(Path("first", f"{name}.png"), box(1))
    save_image(Path("second/frame0.png"), box(2))
    locked = LabelStore.locked

    def overtaken(store):
        monkeypatch.setattr(LabelStore, "locked", locked)
        assert toolseg("label", "import", clip, "first").code == 0
        return locked(store)

    monkeypatch.setattr(LabelStore, "locked", overtaken)
    assert toolseg("label", "import", clip, "second").code == (name == "frame0")
    assert_labels(clip, {"frame0": box(2), name: box(1)})


def test_a_store_that_appears_meanwhile_is_the_one_to_use(clip, toolseg, monkeypatch):
    Store(clip).put("frame0", box(1), Origin.PERSON)
    with monkeypatch.context() as patch:
        patch.setattr("toolseg_ros.labels.StorePlace.existing", lambda _: None)
        Store(clip).put("frame1", box(2), Origin.PERSON)
    assert_labels(clip, {"frame0": box(1), "frame1": box(2)})


def test_two_writers_that_spell_a_frame_differently_share_its_file(clip):
    (clip / "images/frame0.png").rename(clip / "images/007.png")
    first, second = Store(clip), Store(clip)
    assert second.label("7") is None
    first.put("007", box(1), Origin.PERSON)
    assert not second.put("7", box(2), Origin.MODEL)
    assert_labels(clip, {"007": box(1)})


def test_a_draft_that_a_person_edited_in_place_is_kept(clip):
    for replace in (lambda s: s.put_draft("frame0", box(9)), lambda s: s.drop_draft("frame0")):
        Store(clip).put_draft("frame0", box())
        assert not Path("clip_labels/replaced").exists()
        save_image(Path("clip_labels/drafts/frame0.png"), box(1))
        replace(Store(clip))
        assert is_kept(box(1))
        shutil.rmtree("clip_labels")


@pytest.mark.parametrize("suffix", [".png", ".bmp"])
def test_a_kill_at_any_step_leaves_one_whole_label_and_loses_none(clip, monkeypatch, suffix):
    rename = Path.replace
    for last_step in count():
        shutil.rmtree("clip_labels", ignore_errors=True)
        Store(clip).put("frame0", box(1), Origin.PERSON, ignore=box(0, 0, 9, 1))
        Path("clip_labels/frame0.png").unlink()
        save_image(Path("clip_labels/frame0").with_suffix(suffix), box(1))
        steps = iter(range(last_step))
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", lambda *a, s=steps: [int(next(s, "kill")), rename(*a)])
            try:
                Store(clip).put("frame0", box(2), Origin.PERSON, ignore=box(0, 0, 9, 2))
                break
            except ValueError:
                pass
        frame = read_frames(clip)[0]
        assert is_kept(box(1))
        if frame.label is not None or suffix == ".png":
            assert np.array_equal(frame.label, box(1))
            assert np.array_equal(frame.ignore, box(0, 0, 9, 1))
    assert last_step == 4 and is_kept(box(1))
    assert np.array_equal(read_frames(clip)[0].ignore, box(0, 0, 9, 2))


def test_a_released_store_opens_whole_and_takes_new_labels(tmp_path, monkeypatch, toolseg):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("clip"), 8, labels={6: box(6)})
    shutil.copytree(RELEASED, "clip_labels")
    before, people = snapshot(), {"frame0": box(0), "frame4": box(4), "frame7": box() | 255}
    described = {k: (str(v), v.flag, v.recipe) for k, v in Store("clip").with_drafts().items()}
    assert described == {
        **dict.fromkeys(people, ("by a person", "", "")),
        "frame1": ("model-labelled (sam2)", "", "0123"),
        "frame2": ("model-labelled (sam2)", "passes disagree (IoU 50)", ""),
        "frame3": ("by a person, rejected", "", ""),
        "frame5": ("in draft", "", ""),
        "frame6": ("of unknown origin, rejected", "", ""),
    }
    assert_labels("clip", people)
    assert_labels("clip", people | {"frame1": box(1)}, model_labels=True)
    assert snapshot() == before

    save_image(Path("mine/frame5.png"), box(5))
    assert "unchanged" in toolseg("label", "import", "clip", "mine").out
    toolseg("label", "review", "clip", "--accept", "frame0,frame5", "--restore", "frame3,frame6")
    assert sorted(labels_of("clip")) == [f"frame{n}" for n in (0, 3, 4, 5, 6, 7)]
    assert Store("clip").label("frame0").picture
