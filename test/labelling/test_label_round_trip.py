from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from support.bags import read_frames, save_image
from support.label_files import Store, assert_labels, box, labels_of, load, snapshot, write_coco

from toolseg_ros.labels import Origin

RING = box(0, 0) & ~box(15, 20, 30, 30)


@pytest.fixture
def label(clip, toolseg):
    return lambda command, *arguments: toolseg("label", command, clip, *arguments)


@pytest.mark.parametrize("out", ["out", "out.zip"])
@pytest.mark.parametrize("kind", ["png", "cvat", "coco"])
def test_an_export_comes_back_the_same_without_a_machines_labels(clip, label, kind, out):
    save_image(clip / "ground_truth/frame0.png", RING.repeat(2, 0).repeat(2, 1))
    store = Store(clip)
    store.put("frame1", box() * 0, Origin.PERSON)
    store.put("frame2", box(), Origin.MODEL)
    assert label("export", "--out", out, "--format", kind).out == f"Wrote 2 frames to {out}\n"
    label("import", out, "--labels", "copy", "--empty")
    assert_labels(clip, {"frame0": RING, "frame1": box() * 0}, labels="copy")

    label("export", "--out", f"all_{out}", "--format", kind, "--model-labels")
    before = snapshot()
    assert "1 frame (frame2): unchanged from the model's" in label("import", f"all_{out}").out
    assert snapshot() == before


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_exports_are_laid_out_as_their_tools_expect(clip, label):
    Store(clip).put("frame3", RING, Origin.PERSON)
    label("export", "--out", "coco", "--format", "coco")
    document = COCO("coco/annotations/instances_default.json")
    (shape,), (image,) = document.anns.values(), document.imgs.values()
    np.testing.assert_array_equal(document.annToMask(shape) * 255, RING)
    assert (shape["area"], shape["bbox"]) == (45 * 40 - 150, [0, 0, 45, 40])
    picture = load(clip / "images/frame3.png")
    np.testing.assert_array_equal(load(f"coco/images/default/{image['file_name']}"), picture)

    label("export", "--out", "cvat", "--format", "cvat")
    assert Path("cvat/ImageSets/Segmentation/default.txt").read_text() == "frame3\n"
    name, colour, _, _ = Path("cvat/labelmap.txt").read_text().splitlines()[-1].split(":")
    drawn = (load("cvat/SegmentationClass/frame3.png") == np.int_(colour.split(","))).all(2)
    assert name == "instrument" and np.array_equal(drawn, RING > 0)
    assert np.array_equal(load("cvat/SegmentationObject/frame3.png").any(2), RING > 0)


@pytest.mark.slow
def test_a_draft_is_a_label_once_it_is_edited_or_checked(clip, label, tiny_model):
    label("select", "--out", "todo", "-n", 3, "--model", tiny_model)
    edited, saved, unopened = sorted(Path("todo/masks").iterdir())
    assert labels_of(clip, model_labels=True) == labels_of("todo", model_labels=True) == {}
    drafts = {path.stem: load(path) for path in (saved, unopened)}
    save_image(edited, box())
    save_image(saved, np.dstack([load(saved)] * 3))
    assert f"2 frames ({saved.stem}, {unopened.stem}): unchanged" in label("import", "todo").out
    assert_labels(clip, {edited.stem: box()}, model_labels=True)
    label("import", "todo", "--checked")
    assert_labels(clip, {edited.stem: box(), **drafts})


def test_a_draft_is_still_known_after_a_trip_through_polygons(clip, label):
    draft = cv2.circle(box() * 0, (30, 24), 15, 255, -1) & ~box(28, 22, 33, 27)
    (outline,), _ = cv2.findContours(draft, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    store = Store(clip)
    for name, mask in (("frame0", draft), ("frame1", draft), ("frame2", draft * 0)):
        store.put_draft(name, mask)
    shapes = {
        "frame0.png": [{"segmentation": [outline.ravel().tolist()]}],
        "frame1.png": [{"segmentation": [(outline + 4).ravel().tolist()]}],
        "frame2.png": [],
        "frame3.png": [],
    }
    write_coco("a.json", shapes)
    label("import", "a.json")
    assert list(labels_of(clip)) == ["frame1"]
    label("import", "a.json", "--checked")
    assert list(labels_of(clip)) == ["frame0", "frame1", "frame2"]


def test_an_export_that_cannot_be_made_leaves_nothing(clip, label):
    assert "no labels to export" in label("export", "--out", "new/out").err
    Store(clip).put("frame0", box(), Origin.MODEL)
    save_image(Path("taken/mine.png"), box())
    before = snapshot()
    assert "--model-labels" in label("export", "--out", "new/out").err
    assert "is an input" in label("export", "--out", clip, "--model-labels").err
    assert "not empty" in label("export", "--out", "taken", "--model-labels").err
    assert "for the labels themselves" in label("export", "--out", "clip_labels/out").err
    assert snapshot() == before


@pytest.mark.parametrize("kind", ["png", "cvat", "coco"])
def test_parts_ids_and_ignore_regions_come_back(clip, label, kind):
    columns = np.arange(64, dtype=np.uint8)
    layers = {
        "parts": box() & (columns // 8 % 4 * 85),
        "ignore": box(0, 44, 64, 48),
        "instruments": box() & (columns // 30 + 1),
    }
    Store(clip).put("frame0", box(), Origin.PERSON, **layers)
    label("export", "--out", "out.zip", "--format", kind)
    assert "already there" in label("import", "out.zip").out
    label("import", "out.zip", "--labels", "copy")
    assert_labels(clip, {"frame0": box()}, labels="copy")
    stored = Store(clip, labels="copy").label("frame0").layers
    assert stored.keys() == layers.keys()
    for name, path in stored.items():
        np.testing.assert_array_equal(load(path), layers[name])


def test_cvat_gets_an_object_for_each_part_of_each_instrument(clip, label):
    columns = np.arange(64, dtype=np.uint8)
    ids, parts = box() & (columns // 25 * 6 + 1), box() & (columns % 3 + 1) * 85
    Store(clip).put("frame0", box(), Origin.PERSON, parts=parts, instruments=ids)
    label("export", "--out", "out", "--format", "cvat")
    names = [line.split(":")[0] for line in Path("out/labelmap.txt").read_text().splitlines()[3:]]
    assert names == ["jaws_1", "jaws_7", "shaft_1", "shaft_7", "wrist_1", "wrist_7"]
    objects = np.unique(load("out/SegmentationObject/frame0.png").reshape(-1, 3), axis=0)
    pascal_voc = [[r, g, b] for r in (0, 128) for g in (0, 128) for b in (0, 128)]
    assert objects.tolist() == pascal_voc[:7]


def test_more_ids_than_cvat_has_classes_are_refused(clip, label):
    ids = box(0, 0, 64, 48) & np.resize(np.arange(256, dtype=np.uint8), (48, 64))
    Store(clip).put("frame0", (ids > 0) * np.uint8(255), Origin.PERSON, instruments=ids)
    assert "--format png or coco" in label("export", "--out", "out", "--format", "cvat").err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("category", "said", "expected"),
    [
        ("tool", {"instrument_id": 4}, 4),
        ("tool", {"attributes": {"instrument_id": "4", "track_id": 0}}, 4),
        ("tool", {"attributes": {"occluded": False, "track_id": 0}}, 1),
        ("Instrument 12", {"attributes": []}, 12),
        ("jaws_2", {"attributes": {"track_id": 5}}, 2),
        ("jaws", {"attributes": {"track_id": 5}}, None),
        ("tool", {}, None),
    ],
)
def test_coco_shapes_have_the_ids_that_they_state(clip, label, category, said, expected):
    shape = {"segmentation": [[5, 10, 45, 10, 45, 40, 5, 40]], **said}
    write_coco("a.json", {"frame0.png": [shape]}, [category])
    label("import", "a.json")
    ids = read_frames(clip)[0].instruments
    np.testing.assert_equal(ids, expected and box() & expected)


def test_a_range_of_frames_is_exported(clip, label):
    for name in ("frame0", "frame2", "frame4"):
        Store(clip).put(name, box(), Origin.PERSON)
    label("export", "--out", "out", "--frames", "1:4")
    assert list(labels_of("out")) == ["frame2"]
    assert "no labels to export" in label("export", "--out", "none", "--frames", "5:").err


def test_an_export_names_the_damaged_label_that_it_leaves_out(clip, label):
    save_image(clip / "ground_truth/frame0.png", RING)
    (clip / "ground_truth/frame1.png").write_text("damaged")
    result = label("export", "--out", "out")
    assert result.out == "Wrote 1 frame to out\n"
    assert "frame1.png is unreadable" in result.err


def test_masks_inside_the_chosen_folder_are_found(label):
    save_image(Path("mine/masks/frame0.png"), RING)
    assert label("export", "--out", "out", "--labels", "mine").code == 0
    assert_labels("out", {"frame0": RING})
