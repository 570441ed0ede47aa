"""`evaluate`, `train` and `import` read a folder of masks alike, or refuse it alike."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import bags
from support.bags import read_frames, save_image
from support.label_files import assert_labels, box, labels_of, snapshot, write_cvat

from toolseg_ros.labels import LabelError, spellings
from toolseg_ros.recordings import open_recording

TOOL, ORGAN, VOID = box(0, 10, 30, 22), box(34, 0, 64, 40), box(0, 44, 64, 48)
IDS = TOOL // 255 * 6 + ORGAN // 255 * 5 + VOID
CLOSE_UP = cv2.circle(box() * 0, (10, 40), 52, 255, -1)
COLOURS = np.dstack([TOOL, ORGAN, TOOL * 0])
PARTS = TOOL // 255 * (85 * (1 + np.arange(64, dtype=np.uint8) // 10 % 3))


@pytest.fixture
def both(clip, toolseg):
    """Read `mine/` directly and through an import, and return the first frame of each."""

    def read(*classes):
        options = [word for name in classes for word in ("--class", name)]
        result = toolseg("label", "import", clip, "mine", *options)
        assert result.code == 0, result.err
        return read_frames(clip, labels="mine", classes=classes)[0], read_frames(clip)[0]

    return read


@pytest.mark.parametrize(
    ("masks", "classes", "cause"),
    [
        ([IDS], (), "--class 5 --class 6 --class 255"),
        ([TOOL // 255 * 6, ORGAN // 255 * 5], (), "--class 5 --class 6"),
        ([TOOL // 255 + VOID], (), "--class 1 --class 255"),
        ([COLOURS], (), "--class 0,255,0 --class 255,0,0"),
        ([IDS], ("7",), "--class 7 is none of 5, 6, 255"),
        (
            [cv2.warpAffine(IDS, np.array([[1, 0.03, 0], [0.03, 1, 0]]), (64, 48))],
            ("6",),
            "blurred together",
        ),
        ([TOOL, ~TOOL], (), "if it is inverted, pass --class 0"),
        ([CLOSE_UP, TOOL * 0, CLOSE_UP], (), "if it is inverted, pass --class 0"),
        ([TOOL * 0 + 255], (), "100% of it is instrument"),
        ([TOOL.T], (), "it is 48x64, and its frame 64x48: is it transposed"),
        ([TOOL[:, :52]], (), "must not be cropped"),
        ([TOOL[:, :32]], (), "--side-by-side"),
        ([bags.picture(0, (64, 48))], (), "looks like a picture"),
    ],
)
def test_doubtful_masks_are_refused(clip, toolseg, masks, classes, cause):
    for number, mask in enumerate(masks):
        save_image(Path(f"mine/frame{number}.png"), mask)
    with pytest.raises(LabelError, match=cause):
        read_frames(clip, labels="mine", classes=classes)
    before = snapshot()
    result = toolseg("label", "import", clip, "mine", *(f"--class={name}" for name in classes))
    assert (result.code, snapshot()) == (1, before)
    assert cause in result.err


@pytest.mark.slow
@pytest.mark.parametrize("command", ["evaluate", "train"])
def test_the_commands_stop_and_ask(clip, toolseg, tiny_model, command):
    save_image(clip / "ground_truth/frame0.png", IDS)
    options = {"evaluate": ["--model"], "train": ["--out", "new.safetensors", "--from"]}[command]
    result = toolseg(command, clip, *options, tiny_model)
    assert result.code == 1 and "--class 5 --class 6 --class 255" in result.err


@pytest.mark.parametrize(
    ("pixels", "classes", "mask", "ignore"),
    [
        (IDS, ("6",), TOOL, VOID),
        (IDS.astype(np.uint16), ("06", "5"), TOOL | ORGAN, VOID),
        (np.dstack([IDS] * 3), ("6", "255"), TOOL | VOID, None),
        (COLOURS, ("255, 0, 0",), TOOL, None),
        (~TOOL, ("0",), TOOL, None),
        (~TOOL, ("255",), ~TOOL, None),
        (255 - TOOL // 2, ("128",), TOOL, None),  # White is the background here.
        (TOOL, ("6",), TOOL, None),  # A plain folder, read along with one of classes.
        (TOOL.repeat(2, 0).repeat(2, 1), (), TOOL.repeat(2, 0).repeat(2, 1), None),
    ],
)
def test_the_chosen_classes_are_the_instruments(both, pixels, classes, mask, ignore):
    save_image(Path("mine/frame0.png"), pixels)
    for frame in both(*classes):
        np.testing.assert_array_equal(frame.label, mask)
        np.testing.assert_array_equal(frame.ignore, ignore)


def test_a_close_up_among_usual_masks_is_a_label(clip, both):
    for number, mask in enumerate([CLOSE_UP, CLOSE_UP, TOOL]):
        save_image(Path(f"mine/frame{number}.png"), mask)
    for frame in both():
        np.testing.assert_array_equal(frame.label, CLOSE_UP)


def test_a_close_up_from_cvat_is_a_label(clip, toolseg):
    masks = {"frame0": CLOSE_UP, "frame1": TOOL}
    write_cvat("job", "background:0,0,0\ntool:255,0,0", {k: v // 255 for k, v in masks.items()})
    toolseg("label", "import", clip, "job")
    assert_labels(clip, masks)


def test_a_palettes_classes_go_by_index(both):
    image = Image.fromarray(IDS)
    image.putpalette(np.arange(768).astype(np.uint8) // 3 * 7)
    Path("mine").mkdir()
    image.save("mine/frame0.png")
    for frame in both("6"):
        assert np.array_equal(frame.label, TOOL) and np.array_equal(frame.ignore, VOID)


@pytest.mark.parametrize("scale", [2, 3])
def test_a_smoothed_edge_is_no_class(both, scale):
    disc = cv2.circle(np.zeros((48 * scale, 64 * scale), np.uint8), (30, 40), 25, 255, -1)
    soft = cv2.resize(disc, (64, 48), interpolation=cv2.INTER_AREA)
    save_image(Path("mine/frame0.png"), soft)
    for frame in both():
        np.testing.assert_array_equal(frame.label > 0, soft > 127)


def test_classes_in_a_jpeg_are_refused(clip):
    save_image(Path("mine/frame0.jpg"), (TOOL | ORGAN // 3).repeat(8, 0).repeat(8, 1))
    with pytest.raises(LabelError, match="save it as a PNG"):
        read_frames(clip, labels="mine")


def test_classes_on_a_topic(tmp_path):
    masks = [bags.image_record(bags.LABELS, IDS, bags.stamp_of(0), bags.stamp_of(1))]
    records = bags.in_order(bags.camera_records(1, size=(64, 48)), masks)
    bag = bags.write_folder(tmp_path / "run", records)
    with pytest.raises(LabelError, match="--class 5 --class 6"):
        read_frames(bag)
    with pytest.raises(LabelError, match="none of 5, 6, 255"):
        read_frames(bag, classes=("7",))
    (frame,) = read_frames(bag, classes=("6",))
    assert np.array_equal(frame.label, TOOL) and np.array_equal(frame.ignore, VOID)


def test_parts_and_ignore_regions_go_with_their_masks(clip):
    for folder, pixels in {"ground_truth": TOOL, "parts": PARTS, "ignore": VOID // 255}.items():
        save_image(clip / folder / "frame0.png", pixels)
    save_image(clip / "ground_truth/frame1.png", TOOL)
    first, second, *_ = read_frames(clip)
    assert np.array_equal(first.parts, PARTS) and np.array_equal(first.ignore, VOID)
    assert second.parts is None and second.ignore is None
    assert clip / "parts/frame0.png" in open_recording(clip).files()
    for pixels, cause in (PARTS // 85, "are not all 85"), (PARTS[:24], "not of its size"):
        save_image(clip / "parts/frame0.png", pixels)
        with pytest.raises(LabelError, match=cause):
            read_frames(clip)


@pytest.mark.parametrize(
    "name",
    [
        "frame0_mask.png",
        "frame0-GT.png",
        "mask_frame0.png",
        "frame0.jpg.png",
        "frame0.png_label.png",
        "9a3c51e0-frame0.png",
        "9a3c51e0-frame0_mask.png",
        "frame0_jpg.rf.0a1b2c3d4e5f60718293a4b5c6d7e8f9_mask.png",
    ],
)
def test_names_as_tools_decorate_them(both, name):
    save_image(Path("mine", name), TOOL)
    for frame in both():
        np.testing.assert_array_equal(frame.label, TOOL)


def test_a_literal_name_wins_and_two_for_one_frame_are_refused(clip):
    (clip / "images/frame1.png").rename(clip / "images/frame0_gt.png")
    save_image(Path("mine/frame0_gt.png"), TOOL)
    assert_labels(clip, {"frame0_gt": TOOL}, labels="mine")
    save_image(Path("mine/frame2.png"), TOOL)
    save_image(Path("mine/frame2_mask.png"), ORGAN)
    with pytest.raises(LabelError, match="both for frame frame2"):
        labels_of(clip, labels="mine")
    assert list(spellings("101.05.png")) == ["101.05", "101.05.png"]


def test_decorated_stamps_beside_a_bag(tmp_path):
    bag = bags.write_folder(tmp_path / "run", bags.camera_records(3))
    save_image(tmp_path / f"run_masks/{bags.stamp_of(1)}_mask.png", bags.mask(1))
    assert bags.labelled(read_frames(bag)) == [1]


@pytest.mark.slow
def test_no_real_mask_is_refused_and_each_inverted_one_is(real_data):
    from toolseg_ros.labels.masks import ClassChoice, decode_classes, to_classes

    choice = ClassChoice((), lambda: [to_classes(TOOL)])  # Even among usual masks.
    paths = sorted(real_data.glob("**/ground_truth/*.png"))
    assert len(paths) > 2000
    for path in paths:
        mask = choice.annotation(decode_classes(path.read_bytes())).mask
        with pytest.raises(LabelError, match="inverted"):
            choice.annotation(to_classes(~mask))
