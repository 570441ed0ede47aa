import numpy as np
import pytest
from scipy import ndimage

from toolseg_ros.stream import DEFAULT_LAYOUT
from toolseg_ros.training import photometry
from toolseg_ros.training.clips import Clip, simulated_clip
from toolseg_ros.training.geometry import add_rim, move_camera, transplant


def green_tool_on_red(length):
    masks = np.zeros((length, 96, 128), np.uint8)
    masks[:, 30:60, 20:80] = 255
    frames = np.stack([255 - masks, masks, 0 * masks], axis=-1)
    return Clip(frames, masks, np.full_like(masks, 255), np.ones((length, 18), np.float32))


def labelled_right(clip):
    """Tell whether green and the mask agree everywhere but on the mask's blended outline."""
    wrong = (clip.frames[..., 1] > clip.frames[..., 0]) != (clip.masks > 127)
    return not (wrong & (ndimage.morphological_gradient(clip.masks, (1, 3, 3)) == 0)).any()


@pytest.mark.parametrize("seed", range(6))
def test_moving_the_camera_moves_the_label_and_discards_the_joints(seed):
    original = green_tool_on_red(4)
    moved = move_camera(original, np.random.default_rng(seed), drift=True)
    assert not np.array_equal(moved.masks[-1], original.masks[-1])
    assert not np.array_equal(moved.masks[0], moved.masks[-1])
    assert labelled_right(moved)
    assert np.isnan(moved.joints).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_transplant_is_labelled_and_its_decoy_is_not(seed):
    original = green_tool_on_red(3)
    pasted = transplant(original, original.take([0]), np.random.default_rng(seed))
    assert (pasted.masks >= original.masks).all() and pasted.masks.sum() > original.masks.sum()
    assert labelled_right(pasted)


def test_a_gentle_move_keeps_the_view():
    clip = green_tool_on_red(1)

    def overlap(gentle):
        moved = [move_camera(clip, np.random.default_rng(n), gentle=gentle) for n in range(20)]
        return np.mean([each.masks[clip.masks > 0].mean() / 255 for each in moved])

    assert overlap(gentle=True) > 0.8 > 0.6 > overlap(gentle=False)


def test_a_rim_is_dark_thin_and_never_an_instrument():
    clip = green_tool_on_red(2)
    clip.masks[:] = 255
    rimmed = add_rim(clip, np.random.default_rng(1))
    dark = rimmed.frames.max(axis=-1) < 25
    assert dark.any() and (rimmed.masks[dark] < 128).all()
    assert np.array_equal(rimmed.frames[:, 3:-3, 3:-3], clip.frames[:, 3:-3, 3:-3])


def test_hollows_darken_the_background_and_leave_instruments_alone():
    clip = green_tool_on_red(2)
    frames = photometry.hollow(clip.frames, clip.masks, np.random.default_rng(0))
    assert np.array_equal(frames[clip.masks > 0], clip.frames[clip.masks > 0])
    assert (frames <= clip.frames).all() and frames.mean() < clip.frames.mean() - 1


@pytest.mark.parametrize(
    "change",
    [photometry.recolour, *(f for f in photometry.FAULTS if f.__name__ != "_darkness")],
    ids=lambda change: change.__name__,
)
def test_a_change_of_look_is_the_same_in_every_frame(change):
    rng = np.random.default_rng(1)
    still = simulated_clip(rng, 1, 1, (96, 64), DEFAULT_LAYOUT).frames.repeat(3, axis=0)
    changed = change(still, rng)
    assert changed.dtype == np.uint8 and not np.array_equal(changed, still)
    assert np.array_equal(changed, changed[:1].repeat(3, axis=0))
