import shutil
from pathlib import Path

import numpy as np
import pytest
from support import bags
from support.bags import read_frames, save_image, stamp_of
from support.label_files import Store, assert_labels, box, labels_of, load, snapshot

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import Origin
from toolseg_ros.recordings import ReadOptions, open_recording, open_recordings

MANIFEST = Path("clip_labels/toolseg-labels.jsonl")


def test_a_machines_labels_count_only_on_request_and_never_when_flagged(clip):
    before, store = snapshot(clip), Store(clip)
    store.put("frame0", box(1), Origin.PERSON)
    store.put("frame1", box(2), Origin.MODEL, "sam2")
    store.put("frame2", box(3), Origin.CHROMA)
    store.put("frame3", box(4), Origin.MODEL, "sam2", flag="passes disagree")
    store.put_draft("frame4", box(5))
    assert_labels(clip, {"frame0": box(1)})
    assert_labels(clip, {"frame0": box(1), "frame1": box(2), "frame2": box(3)}, model_labels=True)
    by_machine = [frame.model_labelled for frame in read_frames(clip, model_labels=True)]
    assert by_machine == [False, True, True, False, False, False]
    plain, all_labels = open_recording(clip), open_recording(clip, ReadOptions(model_labels=True))
    assert (plain.label_count, plain.labels.left_out, all_labels.label_count) == (1, 2, 3)
    assert snapshot(clip) == before


def test_a_machine_replaces_only_a_machines_label(clip):
    save_image(clip / "ground_truth/frame0.png", box(1))
    machine, person = Store(clip), Store(clip)
    for name in ("frame1", "frame2", "frame3"):
        machine.put(name, box(2), Origin.MODEL)
    person.put("frame1", box(2), Origin.PERSON, "checked")
    person.set_rejected("frame2", True)
    save_image(Path("clip_labels/frame4.png"), box(4))
    taken = [machine.put(f"frame{n}", box(9), Origin.MODEL) for n in range(5)]
    assert taken == [False, False, False, True, False]
    expected = {"frame0": box(1), "frame1": box(2), "frame3": box(9), "frame4": box(4)}
    assert_labels(clip, expected, model_labels=True)


def test_editing_a_file_makes_it_a_persons_and_saving_it_again_does_not(clip):
    store = Store(clip)
    for name in ("frame0", "frame1"):
        store.put(name, box(), Origin.MODEL, "sam2")
    save_image(Path("clip_labels/frame0.png"), np.dstack([box()] * 3))
    save_image(Path("clip_labels/frame1.png"), box(6))
    assert [store.label(n).origin for n in ("frame0", "frame1")] == [Origin.MODEL, Origin.PERSON]
    assert_labels(clip, {"frame1": box(6)})


def test_a_machines_mask_is_known_without_its_manifest(clip):
    Store(clip).put("frame1", box(), Origin.MODEL, "sam2")
    np.testing.assert_array_equal(load("clip_labels/frame1.png"), box())
    shutil.move("clip_labels/frame1.png", clip / "ground_truth")
    shutil.rmtree("clip_labels")
    assert (labels_of(clip), open_recording(clip).labels.left_out) == ({}, 1)


def test_an_interrupted_write_leaves_the_old_label_as_it_was(clip, monkeypatch):
    store = Store(clip)
    store.put("frame0", box(), Origin.MODEL)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda *_: 1 / 0)
        store.put("frame0", box(), Origin.PERSON)
    with MANIFEST.open("a") as manifest:
        manifest.write('\n{"frame":"frame1","orig')
    Store(clip).put("frame2", box(), Origin.PERSON)
    assert Store(clip).label("frame0").origin is Origin.MODEL
    assert_labels(clip, {"frame2": box()})


def test_a_newer_manifest_is_refused(clip):
    Store(clip).put("frame0", box(), Origin.MODEL)
    MANIFEST.write_text(MANIFEST.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(ToolsegError, match="newer toolseg"):
        open_recording(clip)


def test_the_store_lies_over_a_topic_and_serves_one_eye(tmp_path, caplog):
    right = "/rig/right/image_raw"
    streams = [bags.camera_records(5), bags.camera_records(5, right), bags.label_records([0, 1, 2])]
    bag = bags.write_folder(tmp_path / "run", bags.in_order(*streams))
    names, store = [str(stamp_of(n)) for n in range(5)], Store(bag)
    assert not store.put(names[0], bags.mask(9), Origin.MODEL)
    store.put(names[1], bags.mask(8), Origin.PERSON)
    store.set_rejected(names[2], True)
    store.put(names[3], bags.mask(3), Origin.PERSON)
    expected = {names[0]: bags.mask(0), names[1]: bags.mask(8), names[3]: bags.mask(3)}
    for named in (bag, bag / "run_0.mcap"):
        assert_labels(named, expected)
    assert_labels(bag, expected, labels=bags.LABELS)
    assert open_recording(bag).label_count == 3
    assert not [record for record in caplog.records if record.levelname == "WARNING"]

    assert labels_of(bag, image_topic=right) == {}
    Store(bag, image_topic=right).put(names[4], bags.mask(4), Origin.PERSON)
    assert_labels(bag, {names[4]: bags.mask(4)}, image_topic=right)
    assert_labels(bag, expected)


def test_someones_own_folder_is_never_written_into(tmp_path):
    bag = bags.write_folder(tmp_path / "run", bags.camera_records(2))
    save_image(tmp_path / "run_labels" / f"{stamp_of(0)}.png", bags.mask(0))
    before = snapshot(tmp_path / "run_labels")
    Store(bag).put(str(stamp_of(1)), bags.mask(1), Origin.PERSON)
    assert bags.labelled(read_frames(bag)) == [0, 1]
    with pytest.raises(ToolsegError, match="not a label store"):
        Store(bag, labels=str(tmp_path / "run_labels"))
    assert snapshot(tmp_path / "run_labels") == before


def test_a_store_is_no_recording(clip):
    Store(clip).put("frame0", box(), Origin.PERSON)
    assert [each.name for each in open_recordings(sorted(Path().iterdir()))] == ["clip"]
    with pytest.raises(ToolsegError, match="holds labels"):
        open_recording("clip_labels")


@pytest.mark.slow
def test_evaluate_leaves_out_a_machines_labels_and_says_so(clip, toolseg, tiny_model):
    def evaluate(*arguments):
        return toolseg("evaluate", clip, "--model", tiny_model, *arguments)

    store = Store(clip)
    for name in ("frame1", "frame2"):
        store.put(name, box(), Origin.MODEL)
    assert "only model-labelled frames (2)" in evaluate().err
    store.put("frame0", box(), Origin.PERSON)
    plain, asked = evaluate("--report", "r.html"), evaluate("--model-labels", "--json", "s.json")
    assert [each.out.splitlines()[1].split()[2] for each in (plain, asked)] == ["1", "3"]
    assert "left out: 2" in plain.out and "left out: 2" in Path("r.html").read_text()
    assert "in these scores: 2" in asked.out
    assert '"model_labelled_scored": 2' in Path("s.json").read_text()
