import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco
from support.bags import read_frames, save_image
from support.label_files import Store, assert_labels, box, load, snapshot, write_coco, write_cvat

from toolseg_ros.labels import SEGMENT, Origin, encode_mask
from toolseg_ros.recordings import VideoWriter

GREEN, BLACK, RED = (0, 128, 0), (0, 0, 0), (200, 0, 0)
LABEL_MAP = "\ufeff# label:color_rgb:parts:actions\r\nshaft:0,0,0::\r\nbackground:0,128,0::\r\n"
SQUARE = {"segmentation": [[5, 10, 45, 10, 45, 40, 5, 40]]}


@pytest.fixture
def take(clip, toolseg):
    return lambda *arguments: toolseg("label", "import", clip, *arguments)


def painted(mask, colour, background=GREEN):
    return np.where(mask[..., None], colour, background).astype(np.uint8)


def test_png_masks_under_the_names_that_tools_give(clip, take):
    for number, name in enumerate(["frame0.png", "day 1/frame1.jpg.PNG", "frame2_mask.bmp"]):
        save_image(Path("mine", name), box(number))
    save_image(Path("mine/frame3.png"), box() * 0)
    save_image(Path("mine/__MACOSX/frame4.png"), box())
    shutil.make_archive("mine", "zip", ".", "mine")
    assert "4 frames (frame1, frame0, frame2, ...): imported as a person's" in take("mine.zip").out
    expected = {"frame0": box(0), "frame1": box(1), "frame2": box(2), "frame3": box() * 0}
    assert_labels(clip, expected)
    assert "already there" in take("mine").out


def test_cvat_with_a_black_instrument_on_green_and_frames_nobody_drew_on(clip, take):
    masks = {"task 1/frame0": painted(box(), BLACK), "frame1": painted(box() * 0, BLACK)}
    write_cvat("job", LABEL_MAP, masks, unannotated=["frame2"])
    shutil.make_archive("job", "zip", "job")
    assert "2 frames (frame1, frame2): not drawn on" in take("job.zip").out
    assert_labels(clip, {"frame0": box()})
    take("job.zip", "--empty")
    assert_labels(clip, {"frame0": box(), "frame1": box() * 0, "frame2": box() * 0})


def test_cvat_with_one_channel_goes_by_line_and_with_a_palette_by_colour(clip, take):
    write_cvat("job", LABEL_MAP, {"frame0": (box() == 0).astype(np.uint8)})
    palette = Image.fromarray(box(7) // 255)
    palette.putpalette([*GREEN, *BLACK])
    palette.save("job/SegmentationClass/frame1.png")
    take("job")
    assert_labels(clip, {"frame0": box(), "frame1": box(7)})


def test_several_classes_must_be_told_apart(clip, take):
    pixels = painted(box(), BLACK)
    pixels[:5] = RED
    write_cvat("job", LABEL_MAP + "fat pad:200,0,0::", {"frame0": pixels})
    assert "--class 'fat pad' --class shaft" in take("job").err
    assert "none of shaft, fat pad" in take("job", "--class", "Shaft").err
    take("job", "--class", "shaft")
    assert_labels(clip, {"frame0": box()})
    take("job", "--class", "shaft", "--class", "fat pad", "--overwrite")
    assert_labels(clip, {"frame0": box() | box(0, 0, 64, 5)})


def test_cvats_names_for_the_frames_of_a_video(clip, toolseg):
    with VideoWriter(Path("run.mp4"), 25) as video:
        for _ in range(3):
            video.write(painted(box(), RED))
    write_cvat("job", LABEL_MAP, {"frame_000002": painted(box(), BLACK)})
    toolseg("label", "import", "run.mp4", "job")
    assert_labels("run.mp4", {"2": box()})


def test_coco_polygons_and_both_forms_of_run_lengths(clip, take):
    packed = coco.encode(np.asfortranarray(box(20) // 255))
    packed["counts"] = packed["counts"].decode()
    columns = {"segmentation": {"size": [48, 64], "counts": [0, 96, 48 * 62]}, "iscrowd": 1}
    shapes = {
        "images\\frame0.jpg": [SQUARE, columns],
        "frame1.png": [{"segmentation": packed}],
        "frame2.png": [],
        "frame3.png": [{**SQUARE, "score": 0.9}],
    }
    write_coco("a.json", shapes)
    assert take("a.json").code == 0
    assert_labels(clip, {"frame0": box() | box(0, 0, 2, 48), "frame1": box(20)})
    assert Store(clip).label("frame3").origin is Origin.MODEL


def test_coco_without_its_extra_says_what_to_install(take, monkeypatch):
    write_coco("a.json", {"frame0.png": [SQUARE]})
    monkeypatch.setitem(sys.modules, "pycocotools", None)
    assert "pip install pycocotools" in take("a.json").err


def test_a_machines_masks_stay_a_machines(clip, take):
    save_image(clip / "ground_truth/frame0.png", box(1))
    Path("out/masks").mkdir(parents=True)
    for name in ("frame0", "frame1"):
        Path(f"out/masks/{name}.png").write_bytes(encode_mask(box(), Origin.MODEL, SEGMENT))
    save_image(Path("other/frame2.png"), box())
    assert "1 frame (frame1): imported as model-labelled" in take("out", "--overwrite").out
    take("other", "--made-by", "model")
    assert_labels(clip, {"frame0": box(1)})
    assert_labels(clip, {"frame0": box(1), "frame1": box(), "frame2": box()}, model_labels=True)
    assert_labels(clip, {"frame0": box(), "frame1": box()}, labels="out/masks")


def test_another_store_keeps_its_origins_and_rejections(clip, take):
    store = Store(clip)
    for number, origin in enumerate([Origin.PERSON, Origin.MODEL, Origin.PERSON]):
        store.put(f"frame{number}", box(), origin)
    store.set_rejected("frame2", True)
    store.put_draft("frame3", box())
    Path("clip_labels").rename("theirs")
    take("theirs")
    origins = {name: label.origin for name, label in Store(clip).with_drafts().items()}
    assert origins == {"frame0": Origin.PERSON, "frame1": Origin.MODEL}


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("frame1.png", box()[:24], "frame1.png (it is 64x24, and its frame 64x48:"),
        ("frame9.png", box(), "frame9.png (clip has no such frame)"),
        ("more/frame0.png", box(), "more/frame0.png (frame0.png is for the same frame)"),
        ("frame5.png", box(9), "frame5.png (the frame has another label, which --overwrite"),
        ("frame1.png", "clip/images/frame1.png", "looks like a picture"),
    ],
)
def test_one_bad_mask_is_named_and_changes_nothing(clip, take, name, pixels, cause):
    Store(clip).put("frame5", box(), Origin.PERSON)
    save_image(Path("mine/frame0.png"), box())
    save_image(Path("mine", name), load(pixels) if isinstance(pixels, str) else pixels)
    before, result = snapshot(), take("mine")
    assert (result.code, snapshot()) == (1, before)
    assert cause in result.err


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"segmentation": [], "bbox": [1, 1, 5, 5]}, "frame1.png (an annotation is a box"),
        ({"segmentation": [[1, 1, 5, 5, 9]]}, "odd number"),
        (
            {"segmentation": [[1, 1, 5, 5, 1e12, 3]]},
            "segmentation.polygons.0.4: Input should be less",
        ),
        ({"segmentation": {"size": [48, 64], "counts": [5, 5]}}, "do not add up"),
        ({"segmentation": {"size": [48, 64], "counts": "55"}}, "do not add up"),
        ({"segmentation": {"size": [64, 48], "counts": [3072]}}, "a mask is 48x64"),
        ({**SQUARE, "category_id": 7}, "category 7"),
    ],
)
def test_bad_coco_is_refused(take, shape, cause):
    write_coco("a.json", {"frame0.png": [SQUARE], "frame1.png": [shape]})
    assert cause in take("a.json").err
    assert not Path("clip_labels").exists()


def test_bad_cvat_and_bad_sources_are_refused(take):
    write_cvat("colour", LABEL_MAP, {"frame0": painted(box(), RED)})
    write_cvat("line", "background 0 0 0", {})
    Path("cut.zip").write_bytes(b"PK")
    Path("nothing").mkdir()
    causes = {
        "colour": "frame0.png (its colour 200,0,0 is not in labelmap.txt)",
        "line": "labelmap.txt, line 1",
        "cut.zip": "not a whole zip",
        "nothing": "holds no labels",
        "absent": "does not exist",
    }
    for source, cause in causes.items():
        assert cause in take(source).err
    assert not Path("clip_labels").exists()


def test_a_bare_box_of_another_class_is_passed_over(clip, take):
    organ = {"category_id": 2, "segmentation": [], "bbox": [1, 1, 5, 5]}
    write_coco("a.json", {"frame0.png": [SQUARE, organ], "frame1.png": [organ]}, ("tool", "organ"))
    assert "--class organ --class tool" in take("a.json").err
    assert "1 frame (frame1): not drawn on" in take("a.json", "--class", "tool").out
    assert_labels(clip, {"frame0": box()})


def test_parts_and_void_need_no_choice(clip, take):
    jaws, void = ({"segmentation": [[5, y, 45, y, 45, y + 4, 5, y + 4]]} for y in (10, 44))
    shapes = [{**jaws, "category_id": 2}, SQUARE, {**void, "category_id": 3}]
    write_coco("a.json", {"frame0.png": shapes}, ("instrument", "Jaws", "void"))
    take("a.json")
    frame = read_frames(clip)[0]
    expected = box(), box(5, 10, 45, 14), box(5, 44, 45, 48)
    np.testing.assert_array_equal([frame.label, frame.parts, frame.ignore], expected)


def test_a_zipped_store_keeps_its_origins_too(clip, take):
    store = Store(clip)
    store.put("frame0", box(1), Origin.PERSON)
    store.put("frame0", box(2), Origin.PERSON)
    store.put("frame1", box(), Origin.PERSON)
    store.set_rejected("frame1", True)
    store.put_draft("frame2", box())
    shutil.make_archive("theirs", "zip", ".", "clip_labels")
    shutil.rmtree("clip_labels")
    take("theirs.zip")
    assert_labels(clip, {"frame0": box(2)}, model_labels=True)
