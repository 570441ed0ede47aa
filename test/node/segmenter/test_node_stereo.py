import cv2
import numpy as np
import pytest
from support.ros import require_ros, wait_until

require_ros()
# ruff: noqa: E402

from support.live_rig import MS, active_rig, picture, pixels, raw

pytestmark = pytest.mark.slow

RIGHT_MASK = "/toolseg/right/mask"


@pytest.mark.parametrize("remapped", [False, True])
def test_two_topics_each_keep_their_own_window(tiny_model, reference, remapped):
    left, right = ("/one", "/two") if remapped else ("/rig/left/image_raw", "/rig/right/image_raw")
    remaps = ["image:=/one", "image_right:=/two"] if remapped else []
    other = reference.twin()
    with active_rig(*remaps, model=tiny_model, device="cpu", stereo="topics") as rig:
        rig.listen(RIGHT_MASK)
        rig.advertise(left)
        rig.says(f"waiting for {right}, which nothing publishes", "image_right")
        start = rig.new_epoch()
        for index in range(4):
            stamp = start + index * 33 * MS
            mask = rig.mask(raw(picture(index), stamp), left)
            assert np.array_equal(mask, reference.step(picture(index)))
            # Earlier than the left eye's stamp, which one shared clock would take for a loop.
            image = rig.send(right, raw(picture(10 + index), stamp - 5 * MS))
            mask = pixels(rig.answer(image, RIGHT_MASK))
            assert np.array_equal(mask, other.step(picture(10 + index)))


def test_side_by_side_gives_a_mask_for_each_half(tiny_model, reference):
    other = reference.twin()
    with active_rig(model=tiny_model, device="cpu", stereo="side_by_side", threads=1) as rig:
        assert cv2.getNumThreads() == 1
        rig.listen(RIGHT_MASK)
        start = rig.new_epoch()
        for index in range(4):
            left, right = picture(index), picture(10 + index)
            image = raw(np.hstack([left, right]), start + index * 33 * MS)
            assert np.array_equal(rig.mask(image), reference.step(left))
            assert np.array_equal(pixels(rig.answer(image, RIGHT_MASK)), other.step(right))


@pytest.mark.parametrize("stereo", ["auto", "none"])
def test_two_eyes_that_no_one_announced_are_masked_apart_unless_forbidden(
    tiny_model, reference, stereo, tmp_path
):
    scene = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 36, 3), np.uint8), (144, 96))
    left, right, other = scene[:, 8:136], scene[:, 12:140], reference.twin()
    with active_rig(model=tiny_model, device="cpu", stereo=stereo) as rig:
        start = rig.new_epoch()
        for index in range(3):  # The third is one that the detector does not look at.
            both = np.roll(np.hstack([left, right]), 5 * index, axis=0)
            if stereo == "auto":
                expected = np.hstack([reference.step(both[:, :128]), other.step(both[:, 128:])])
            else:
                expected = reference.step(both)
            assert np.array_equal(rig.mask(raw(both, start + index * 33 * MS)), expected)
        assert ("two eyes" in rig.says("masking").message) == (stereo == "auto")

        (swapped := tmp_path / "same.safetensors").symlink_to(tiny_model)
        rig.mask(raw(both, start + 99 * MS))
        assert rig.set("model", str(swapped)).successful
        wait_until(lambda: rig.value("model") == str(swapped), "the new model")
        parts = np.hsplit(both, 2) if stereo == "auto" else [both]
        expected = np.hstack([other.twin().step(part) for part in parts])
        assert np.array_equal(rig.mask(raw(both, start + 132 * MS)), expected)
        assert np.array_equal(rig.mask(raw(left, rig.new_epoch())), other.twin().step(left))
