from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from toolseg_ros.stream import DEFAULT_LAYOUT, Part
from toolseg_ros.training.augment import photometry
from toolseg_ros.training.augment.geometry import close_up, move_camera, transplant
from toolseg_ros.training.augment.overlays import add_console_text, add_field_stop, add_rim
from toolseg_ros.training.data.clips import Clip, simulated_clip


def green_tool_on_red(length):
    masks = np.zeros((length, 96, 128), np.uint8)
    masks[:, 30:60, 20:80] = 255
    frames = np.stack([255 - masks, masks, 0 * masks], axis=-1)
    parts, trusted = masks.copy(), np.full_like(masks, 255)
    parts[:, 30:60, 20:60], trusted[:, 70:90, 90:120] = Part.SHAFT, 0
    return Clip(frames, masks, trusted, parts, masks // 255, np.ones((length, 18), np.float32))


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


def test_a_tool_pasted_into_a_grey_scene_is_grey():
    tool = green_tool_on_red(1)
    scene = replace(tool, frames=np.full_like(tool.frames, 90), masks=0 * tool.masks)
    pasted = transplant(scene, tool, np.random.default_rng(0))
    assert pasted.masks.any() and not np.ptp(pasted.frames, axis=-1).any()


CHANGES = {
    "move": move_camera,
    "close-up": close_up,
    "transplant": lambda clip, rng: transplant(clip, clip.take([0]), rng),
    "rim": add_rim,
    "field stop": add_field_stop,
    "console": add_console_text,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("seed", range(4))
def test_parts_ids_and_ignored_regions_follow_the_mask_and_never_blend(change, seed):
    changed = change(green_tool_on_red(2), np.random.default_rng(seed))
    assert set(np.unique(changed.parts)) <= {0, Part.SHAFT, Part.JAWS}
    assert set(np.unique(changed.trusted)) <= {0, 255}
    assert set(np.unique(changed.ids)) <= {0, 1, 101}
    for classes in (changed.parts, changed.ids):
        assert classes[changed.masks == 255].all() and not classes[changed.masks == 0].any()


@pytest.mark.parametrize("cover", [add_field_stop, add_console_text])
def test_what_covers_the_picture_is_background(cover):
    clip = green_tool_on_red(1)
    clip.frames[:], clip.masks[:] = (0, 255, 0), 255
    covered = cover(clip, np.random.default_rng(3))
    hidden = covered.masks == 0
    assert 0.02 < hidden.mean() < 0.5
    assert (covered.frames[hidden] != (0, 255, 0)).any(axis=-1).all()
    assert (covered.frames[..., 1][~hidden] > 127).all()


def test_polish_changes_wrists_and_jaws_alone():
    clip = green_tool_on_red(1)
    frames = photometry.polish(clip.frames, clip.masks, clip.parts, np.random.default_rng(0))
    changed = (frames != clip.frames).any(axis=-1)
    assert changed.any() and (clip.parts[changed] == Part.JAWS).all()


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


@pytest.mark.parametrize(
    "change",
    [photometry.lay_thread, lambda f, m, rng: photometry.cast_shadow(f, m, m[0], rng)],
    ids=["thread", "shadow"],
)
def test_thread_and_shadows_change_the_background_alone(change):
    clip = green_tool_on_red(2)
    frames = change(clip.frames, clip.masks, np.random.default_rng(0))
    changed = (frames != clip.frames).any(axis=-1)
    assert changed.mean() > 0.01 and not changed[clip.masks > 0].any()


def test_hollows_darken_the_background_and_leave_instruments_alone():
    clip = green_tool_on_red(2)
    frames = photometry.hollow(clip.frames, clip.masks, np.random.default_rng(0))
    assert np.array_equal(frames[clip.masks > 0], clip.frames[clip.masks > 0])
    assert (frames <= clip.frames).all() and frames.mean() < clip.frames.mean() - 1


@pytest.mark.parametrize(
    "change",
    [
        photometry.recolour,
        photometry.light_harshly,
        *(f for f in photometry.FAULTS if f.__name__ != "_darkness"),
    ],
    ids=lambda change: change.__name__,
)
def test_a_change_of_look_is_the_same_in_every_frame(change):
    rng = np.random.default_rng(1)
    still = simulated_clip(rng, 1, 1, (96, 64), DEFAULT_LAYOUT).frames.repeat(3, axis=0)
    changed = change(still, rng)
    assert changed.dtype == np.uint8 and not np.array_equal(changed, still)
    assert np.array_equal(changed, changed[:1].repeat(3, axis=0))
