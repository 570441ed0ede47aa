"""A small recording, and its labels as other tools write them."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support.bags import picture, read_frames, save_image
from support.labelled_folders import write_folder

from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import Annotation, Label, decode_mask, fingerprint, frame_key
from toolseg_ros.recordings import ReadOptions

SHAPE = (48, 64)


class Store:
    """A recording's label store, which takes bare masks and ties each to its frame's picture."""

    def __init__(self, recording, **options):
        self._labelled = LabelledRecording(Path(recording), ReadOptions(**options))

    def __getattr__(self, name):
        return getattr(self._labelled.store, name)

    def put(self, name, mask, origin, method="", flag="", **layers):
        label = Label(origin, method, flag, picture=self._picture(name))
        return self._labelled.store.put(name, Annotation(mask, **layers), label)

    def put_draft(self, name, mask):
        self._labelled.store.put_draft(name, mask, self._picture(name))

    def read(self, name):
        return decode_mask(self.label(name).path.read_bytes())

    def _picture(self, name):
        (frame,) = self._labelled.frames({frame_key(name)})
        return fingerprint(frame.rgb)


def box(left=5, top=10, right=45, bottom=40):
    mask = np.zeros(SHAPE, np.uint8)
    mask[top:bottom, left:right] = 255
    return mask


def load(path):
    with Image.open(path) as image:
        return np.array(image)


def labels_of(recording, **options):
    """Map each labelled frame to its mask, as training and evaluation would get it."""
    return {f.name: f.label for f in read_frames(recording, **options) if f.label is not None}


def assert_labels(recording, expected, **options):
    found = labels_of(recording, **options)
    assert found.keys() == expected.keys()
    for name, mask in expected.items():
        np.testing.assert_array_equal(found[name], mask, name)


def snapshot(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def write_cvat(folder, label_map, masks, unannotated=()):
    for name, pixels in masks.items():
        save_image(Path(folder, "SegmentationClass", f"{name}.png"), pixels)
    Path(folder, "ImageSets/Segmentation").mkdir(parents=True)
    listed = "\r\n".join([*masks, *unannotated])
    Path(folder, "ImageSets/Segmentation/default.txt").write_text(listed)
    Path(folder, "labelmap.txt").write_text(label_map)


def write_coco(path, shapes, classes=("tool",)):
    """`shapes` maps a file's name to its annotations, less their ids."""
    images = [
        {"id": number, "file_name": name, "height": SHAPE[0], "width": SHAPE[1]}
        for number, name in enumerate(shapes)
    ]
    annotations = [
        {"image_id": number, "category_id": 1, "iscrowd": 0, **shape}
        for number, own in enumerate(shapes.values())
        for shape in own
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    Path(path).write_text(json.dumps(document), "utf-8-sig")


@pytest.fixture
def clip(tmp_path, monkeypatch):
    """`clip` in the working folder: frame0 to frame5, with no labels."""
    monkeypatch.chdir(tmp_path)
    write_folder(Path("clip"), 6, labels={})
    return Path("clip")


def clip_pictures(top):
    """Four pictures of one smooth scene, with a thin bar that grows at the row `top`."""
    pictures = [cv2.resize(picture(0, (4, 3)) // 2 + 100, (128, 96)) for _ in range(4)]
    for number, each in enumerate(pictures):
        each[top : top + 6, : 50 + 5 * number] = 30
    return pictures
