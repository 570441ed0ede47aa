"""The real SAM 2, at its smallest input."""

import gc

import cv2
import numpy as np
import pytest

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.editor.regions import EncodedWindow, Extent, Window
from toolseg_ros.labelling.propagate.sam import Sam
from toolseg_ros.simulation import Scene

pytestmark = pytest.mark.slow

transformers = pytest.importorskip("transformers", reason="the `sam` extra is not installed")
hub = pytest.importorskip("huggingface_hub")


@pytest.fixture(scope="module")
def sam():
    name = "facebook/sam2.1-hiera-tiny"
    try:
        for file in ("config.json", "model.safetensors"):
            hub.hf_hub_download(name, file)
    except OSError as fault:
        pytest.skip(f"{name} cannot be had: {fault}")
    return Sam(name, 256, "cpu")


def iou(logits, mask):
    found, truth = cv2.resize(logits, mask.shape[::-1]) > 0, mask > 0
    return (found & truth).sum() / (found | truth).sum()


def test_it_outlines_clicks_and_follows_a_mask_in_flat_memory(sam):
    scene = Scene(1, (256, 192))
    first, later = scene.render(0), scene.render(1)
    start, features = sam.encode(first.rgb), sam.encode(later.rgb)

    arm = (first.arms == 1).astype(np.uint8)
    y, x = np.unravel_index(cv2.distanceTransform(arm, cv2.DIST_L2, 3).argmax(), arm.shape)
    assert iou(sam.outline(start, [(x / 256, y / 192, True)]), arm) > 0.5

    step = sam.follow(start, first.mask)
    assert iou(first.mask.astype(np.float32), later.mask) < 0.5
    assert iou(step(features), later.mask) > 0.75
    for _ in range(18):
        logits = step(features)
    assert iou(logits, later.mask) > 0.75
    kind = transformers.Sam2VideoInferenceSession
    held = [each.output_dict_per_obj[0] for each in gc.get_objects() if type(each) is kind]
    assert max(len(each["non_cond_frame_outputs"]) for each in held) == 16


def test_a_click_or_a_box_in_the_editor_selects_an_instrument(sam):
    shot = Scene(1, (256, 192)).render(0)
    arm = (shot.arms == 1).astype(np.uint8)
    y, x = np.unravel_index(cv2.distanceTransform(arm, cv2.DIST_L2, 3).argmax(), arm.shape)
    left, top, width, height = cv2.boundingRect(arm)
    encoded = EncodedWindow(sam, shot.rgb, Window())
    for prompt in ((x, y), (left, top, left + width, top + height)):
        assert iou(encoded.select(prompt, Extent.AUTO), arm) > 0.5


def test_a_folder_with_another_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ToolsegError, match="not a SAM 2 video model"):
        Sam(str(tmp_path), 256, "cpu")
