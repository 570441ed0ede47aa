import tracemalloc

import cv2
import numpy as np
import pytest
import torch
from support.label_files import Store
from support.training import write_folder

from toolseg_ros.labels import Origin
from toolseg_ros.recordings import ReadOptions, open_recording, open_recordings
from toolseg_ros.stream import DEFAULT_LAYOUT, Part
from toolseg_ros.training.config import Augmentation, Stage, TrainingConfig
from toolseg_ros.training.cpc import SequencePairs
from toolseg_ros.training.data.cache import CachedRecording
from toolseg_ros.training.data.clips import doubt_colourless, lone_instruments, recorded_clip
from toolseg_ros.training.data.split import split
from toolseg_ros.training.segmentation.batches import ClipBatches
from toolseg_ros.training.segmentation.loss import dice_loss, near_outline, parts_loss, seams
from toolseg_ros.training.segmentation.pseudo_labels import PseudoLabels

NO_CHANGE = dict.fromkeys(Augmentation.model_fields, 0)


def cached(path, size=(64, 64)):
    return CachedRecording(open_recording(path), DEFAULT_LAYOUT, size)


def batch_from(recording, batch_size=8, **chances):
    config = TrainingConfig(model={"size": (64, 64)}, augment=NO_CHANGE | chances)
    batches = ClipBatches([recording], DEFAULT_LAYOUT, config, Stage(batch_size=batch_size), 10)
    return as_arrays(batches(np.random.default_rng(0)))


def as_arrays(batch):
    return type(batch)(*(tensor.numpy() for tensor in batch))


def test_a_clip_ends_at_a_label_and_learns_only_from_labelled_frames(tmp_path):
    frames, masks, trusted, *_ = batch_from(cached(write_folder(tmp_path, labelled=[3])))
    assert (frames[:, :, 0, 0, 0] == [100] * 7 + [101, 102, 103]).all()
    assert (trusted.any(axis=(2, 3)) == [False] * 9 + [True]).all()
    assert (masks[:, -1] > 0).sum() == 8 * 16 * 32


def test_arms_are_dropped_at_random_whole_or_from_the_tool_on(bags):
    joints = batch_from(cached(bags[0]), batch_size=40, drop_arm=0.3).joints
    for arm in DEFAULT_LAYOUT.arms:
        absent = np.isnan(joints[..., DEFAULT_LAYOUT.indices(arm)])
        assert (absent.any(axis=-1) == absent[..., 3:].all(axis=-1)).all()
        assert 0.1 < absent.mean() < 0.6


def test_occlusion_changes_only_instruments_and_keeps_the_label(bags):
    recording = cached(bags[0])
    plain, occluded = (batch_from(recording, 1, occlusion=chance) for chance in (0, 1))
    changed = (plain.frames != occluded.frames).any(axis=-1)
    assert changed.any() and (plain.masks[changed] > 127).all()
    assert np.array_equal(plain.masks, occluded.masks)


def test_a_stage_changes_the_recipes_augmentation(tmp_path):
    config = TrainingConfig(model={"size": (64, 64)}, augment=NO_CHANGE)
    stage, recording = Stage(frames=1, augment={"rim": 1}), cached(write_folder(tmp_path))
    frames = ClipBatches([recording], DEFAULT_LAYOUT, config, stage, 1)(np.random.default_rng(0))[0]
    assert frames.min() < 25 and frames[:, :, 3:-3, 3:-3].min() >= 100


def test_a_persons_label_is_not_drowned_by_a_machines(tmp_path):
    folder = write_folder(tmp_path / "run", frames=30, labelled=[3])
    store = Store(folder)
    for number in range(4, 30):
        store.put(str(number), np.zeros((64, 64), np.uint8), Origin.MODEL, method="test")
    opened = open_recording(folder, ReadOptions(model_labels=True))
    frames = batch_from(CachedRecording(opened, DEFAULT_LAYOUT, (64, 64)), batch_size=100).frames
    assert 35 < (frames[:, -1, 0, 0, 0] == 103).sum() < 70


class RedIsInstrument(torch.nn.Linear):
    """Sure that pure red is an instrument and that black is not, and unsure of grey."""

    def still(self, frames, mirrored):
        return (frames[:, None, ..., 0] - 128.0) / 16


def test_unlabelled_frames_are_learnt_where_the_network_is_sure(tmp_path):
    folder = write_folder(tmp_path, frames=2, labelled=[0])
    picture = np.full((64, 64, 3), 5, np.uint8)
    picture[8:20, 4:30], picture[40:50, 10:60] = (0, 0, 255), 130
    cv2.imwrite(str(folder / "images" / "1.png"), picture)
    stage = Stage(frames=1, batch_size=20, self_labels=0.5)
    guesses = PseudoLabels(RedIsInstrument(1, 1), [recording := cached(folder)], stage)
    guesses.make(seconds=-1)
    assert not guesses
    guesses.make(seconds=60)
    config = TrainingConfig(model={"size": (64, 64)}, augment=NO_CHANGE)
    batches = ClipBatches([recording], DEFAULT_LAYOUT, config, stage, 1, guesses)
    frames, masks, trusted, *_ = as_arrays(batches(np.random.default_rng(0)))
    guessed = frames[:, 0, 0, 0, 0] == 5
    assert len(guesses) == 1 and 4 < guessed.sum() < 16 and trusted[~guessed].all()
    assert (trusted[guessed] > 0).all(axis=(0, 1)).tolist() == (picture[..., 0] != 130).tolist()
    assert ((masks & trusted)[guessed] > 0).all(axis=(0, 1)).sum() == 12 * 26


def test_parts_and_ignored_regions_reach_a_batch_unblended(tmp_path):
    folder = write_folder(tmp_path, labelled=[2])
    parts, ignore = np.zeros((2, 64, 64), np.uint8)
    parts[16:32, 16:33], parts[16:32, 33:48], ignore[41:51] = Part.SHAFT, Part.JAWS, 255
    for name, image in {"parts": parts, "ignore": ignore}.items():
        (folder / name).mkdir()
        cv2.imwrite(str(folder / name / "2.png"), image)
    batch = batch_from(cached(folder, (96, 96)), 1)
    assert np.array_equal(batch.parts[0, -1], parts)
    assert np.array_equal(batch.trusted[0, -1], ~ignore)


def test_only_known_parts_are_learnt():
    parts = torch.tensor([[[0, Part.SHAFT, Part.WRIST, Part.JAWS]]])
    right = 20.0 * torch.tensor([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])[None, :, None]
    assert parts_loss(right, parts) < 1e-6 and parts_loss(right.flip(1), parts) > 10
    assert parts_loss(right, 0 * parts) == 0


def test_a_seam_is_where_two_instruments_meet():
    ids = torch.tensor([[[[0.0, 1, 1, 1, 1, 2, 2, 2, 0, 0, 3]]]])
    assert seams(ids, ids > 0).flatten().nonzero().flatten().tolist() == [3, 4, 5, 6]


def test_a_pixel_with_no_id_makes_no_seam():
    ids = torch.tensor([[[[0.0, 1, 1, 1, 0]]]])
    assert not seams(ids, ids >= 0).any()


def test_only_a_piece_that_enters_once_counts_as_one_instrument():
    mask = np.zeros((64, 64), np.uint8)
    mask[10:16, :30] = mask[30:36] = mask[45:50, 20:30] = 255
    ids = lone_instruments(mask)
    assert ids[10:16, :30].all() and not ids[16:].any()


def test_emphasis_draws_a_recording_more_often(tmp_path):
    recordings = [
        cached(write_folder(tmp_path / name, labelled=[frame]))
        for name, frame in (("rare", 1), ("often", 2))
    ]
    config = TrainingConfig(model={"size": (64, 64)}, augment=NO_CHANGE, emphasis={"often": 9})
    batches = ClipBatches(recordings, DEFAULT_LAYOUT, config, Stage(frames=1, batch_size=100), 1)
    assert 80 < (batches(np.random.default_rng(0)).frames[:, 0, 0, 0, 0] == 102).sum() < 100


def test_both_eyes_of_a_recording_stay_on_one_side_and_a_repeat_counts_once(tmp_path):
    first, second = (write_folder(tmp_path / name) for name in "ab")
    eyes = open_recordings([first, second, first], ReadOptions(side_by_side="both"))
    training, held_out = split(eyes, [], needs_labels=True, share=0.2)
    assert [each.name for each in training] == ["a (left)", "a (right)"]
    assert [each.name for each in held_out] == ["b (left)", "b (right)"]


def test_the_boundary_weight_is_the_difference_from_a_box_mean():
    target = torch.zeros(1, 1, 40, 40)
    target[..., 10:30, 10:30] = 1
    expected = 2 * abs(cv2.blur(target[0, 0].numpy(), (9, 9)) - target[0, 0].numpy())
    np.testing.assert_allclose(near_outline(target)[0, 0], expected, atol=1e-5)


def test_grey_background_is_left_out_where_labels_miss_tools(tmp_path):
    clip = doubt_colourless(recorded_clip(cached(write_folder(tmp_path)), [2], (64, 64)))
    assert clip.trusted[clip.masks > 0].all() and not clip.trusted[0, 40:].any()


@pytest.mark.parametrize("part", ["images", "ground_truth"])
def test_the_cache_notices_a_changed_file(tmp_path, part):
    folder = write_folder(tmp_path / "folder")
    before = cached(folder)
    assert cached(folder).fingerprint == before.fingerprint
    changed = np.full((64, 64), 0 if part == "ground_truth" else 100, np.uint8)
    changed[40:] = 255
    cv2.imwrite(str(folder / part / "2.png"), changed)
    after = cached(folder)
    read = after.pictures([2])[0, ..., 0] if part == "images" else after.label(2).mask
    assert np.array_equal(read, changed)


def test_the_cache_crops_black_bars_from_pictures_and_labels(tmp_path):
    plain, barred = write_folder(tmp_path / "plain"), write_folder(tmp_path / "barred")
    for path in barred.glob("*/*.png"):
        cv2.imwrite(str(path), np.pad(cv2.imread(str(path), 0), ((0, 0), (24, 24))))
    assert np.array_equal(cached(barred).pictures([2]), cached(plain).pictures([2]))
    assert np.array_equal(cached(barred).label(2), cached(plain).label(2))


def test_memory_is_flat_on_a_recording_ten_times_as_long(tmp_path):
    peaks = []
    for length in (20, 200):
        folder = write_folder(tmp_path / str(length), length, labelled=range(length))
        tracemalloc.start()
        batch_from(cached(folder, (320, 256)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 4 * 320 * 256 * 3


def test_cpc_sequences_are_consecutive_and_at_least_a_term_apart():
    track = np.arange(75, dtype=np.float32)[:, None]
    [pairs] = SequencePairs([track], term=10, batch_size=30)(np.random.default_rng(0))
    times = pairs.numpy().reshape(30, 2, 60)
    assert (np.diff(times) == 1).all()
    assert (times[:, 1, 0] - times[:, 0, 0] >= 10).all()


def test_dice_loss_is_the_textbook_one_on_trusted_pixels():
    guess, target = torch.zeros(2, 1, 2, 100, 100)
    guess[..., :50], target[..., 25:75] = 1, 1
    weight = torch.ones_like(guess)
    assert dice_loss(guess, target, weight).item() == pytest.approx(0.5, abs=0.002)
    weight[..., :25] = 0
    assert dice_loss(guess, target, weight).item() == pytest.approx(1 / 3, abs=0.002)


def test_a_cache_that_is_being_read_outlives_a_change_of_the_labels(tmp_path):
    folder = write_folder(tmp_path / "run")
    running = cached(folder)
    home = running._folder.parent
    (folder / "ground_truth/2.png").unlink()
    assert cached(folder).labelled == [5]
    assert running.pictures([3]).min() == 103 and running.label(2).mask.any()
    del running
    (folder / "ground_truth/5.png").unlink()
    assert [cached(folder).fingerprint] == [path.name for path in home.iterdir()]
