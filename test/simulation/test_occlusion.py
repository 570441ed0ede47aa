import numpy as np
import pytest

from toolseg_ros.simulation.occlusion import Occluder, occlude


def labelled_clip(frames, tool):
    """Red and green hold each pixel's row and column, and blue says whether it is instrument."""
    masks = np.zeros((frames, 48, 64), np.uint8)
    masks[(slice(None), *tool)] = 255
    rows, columns = np.indices((48, 64), np.uint8)
    return np.stack(np.broadcast_arrays(rows, columns, masks), axis=-1), masks


@pytest.mark.parametrize("frames", [1, 6])
@pytest.mark.parametrize("tool", [np.s_[20:28, :40], np.s_[:4, :4], np.s_[6:42, 10:54]])
def test_tissue_replaces_instrument_from_a_random_frame_to_the_last(frames, tool):
    clip, masks = labelled_clip(frames, tool)
    starts = set()
    for seed in range(40):
        occluded = occlude(clip, masks, np.random.default_rng(seed))
        changed = (occluded != clip).any(axis=-1)
        assert changed[-1].any()
        assert masks[changed].all()
        rows, columns, blue = occluded[changed].T
        assert not blue.any()
        assert not masks[0, rows, columns].any()
        start = int(changed.any(axis=(1, 2)).argmax())
        assert (occluded[start:] == occluded[-1]).all()
        starts.add(start)
    assert starts == set(range(frames))
    np.testing.assert_array_equal(clip[..., 2], masks)


def test_the_centre_is_flipped_and_its_holes_are_filled_by_a_quarter_turn():
    (frame,), (mask,) = labelled_clip(1, np.s_[:8, :8])
    mask[20, 28] = 255  # The centre square's top left pixel, which a flip takes to the top right.
    occluded = Occluder(top=0, left=0, side=8, flip=(1,)).apply(frame, mask)
    expected = frame[20:28, 35:27:-1].copy()
    expected[0, 7] = frame[27, 28]
    np.testing.assert_array_equal(occluded[:8, :8], expected)


def test_frames_without_a_label_or_without_tissue_are_unchanged():
    clip, masks = labelled_clip(4, np.s_[20:28, :40])
    masks[:3] = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        changed = (occlude(clip, masks, rng) != clip).any(axis=(1, 2, 3))
        assert changed.tolist() == [False, False, False, True]
        for level in (0, 255):
            np.testing.assert_array_equal(occlude(clip, np.full_like(masks, level), rng), clip)
