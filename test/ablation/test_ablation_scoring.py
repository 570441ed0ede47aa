import hashlib

import numpy as np
import pytest
import torch
from support.labelled_folders import LABEL
from support.networks import random_network, random_stream

from toolseg_ros.ablation import data
from toolseg_ros.ablation.plan import Simulation
from toolseg_ros.ablation.scoring import block_masks
from toolseg_ros.evaluation import make_condition
from toolseg_ros.recordings import open_recording
from toolseg_ros.simulation import Scene, write_bag
from toolseg_ros.stream import DEFAULT_LAYOUT, Frame, write_mask
from toolseg_ros.training.data.cache import CachedRecording

SIMULATION = Simulation(size=(64, 48), training=1, scored=1, frames=6)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return data.simulate(SIMULATION, tmp_path_factory.mktemp("simulation"))


def test_a_simulated_folder_holds_its_scene_and_scoring_has_scenes_of_its_own(folders):
    for [folder], seed in zip(folders, (1000, 2000), strict=True):
        frame, scene = list(open_recording(folder).frames(DEFAULT_LAYOUT))[5], Scene(seed, (64, 48))
        shot = scene.render(5 / data.RATE)
        assert np.array_equal(frame.rgb, shot.rgb)
        assert np.array_equal(frame.label, shot.mask)
        assert np.array_equal(frame.joints, scene.joints(5 / data.RATE))


def test_the_calibration_is_off_by_the_stated_error():
    joints = Scene(2000, (64, 48)).joints(0)
    exact = SIMULATION.model_copy(update={"registration_error_mm": 0})
    true, off = (
        data.simulated_calibrations(each, seed=1)[0].skeletons(joints)["PSM1"].links[1, :3, 3]
        for each in (exact, SIMULATION)
    )
    assert np.linalg.norm(true - off) == pytest.approx(0.005, abs=1e-5)


def test_a_bag_is_known_by_its_messages_as_it_was_in_released_results(tmp_path):
    write_bag(tmp_path / "bag", 2, 0, (64, 48))
    [messages] = tmp_path.glob("bag/*.mcap")
    expected = hashlib.sha256(messages.read_bytes()).hexdigest()[:16]
    assert data.Source.of(open_recording(tmp_path / "bag")).digest == expected


def test_shuffling_moves_only_the_joints_and_reaches_training(folders):
    recording = open_recording(folders[0][0])
    true, shuffled = (
        CachedRecording(each, DEFAULT_LAYOUT, (32, 32))
        for each in (recording, data.shuffled(recording))
    )
    assert np.array_equal(shuffled.joints, np.roll(true.joints, 3, axis=0))
    assert (shuffled.joints != true.joints).any(axis=1).all()
    assert np.array_equal(shuffled.pictures(range(6)), true.pictures(range(6)))
    assert shuffled.labelled == true.labelled == list(range(6))


def test_blocks_are_ten_frames_run_together_and_end_at_a_seam():
    network = random_network(network="unet3d", size=(32, 32), widths=(4, 8))
    pictures, joints = random_stream(16, size=(32, 32))
    frames = [Frame(str(i), pictures[i], joints[i], i in (0, 13), LABEL) for i in range(16)]
    occlusion = make_condition("occlusion")
    occluded = np.stack([occlusion(frame, i) for i, frame in enumerate(frames)])
    masks = np.stack([masks for _, masks in block_masks(network, frames)])

    # A short block is filled up with its first frame.
    blocks = [list(range(10)), [10] * 8 + [11, 12], [13] * 8 + [14, 15]]
    for condition, seen in enumerate((pictures, occluded)):
        with torch.no_grad():
            logits = network(torch.tensor(seen[blocks]), torch.tensor(joints[blocks]))[
                :, :, 0
            ].numpy()
        expected = np.empty((16, 32, 32), np.uint8)
        for plane, mask in zip([*logits[0], *logits[1, 7:], *logits[2, 7:]], expected, strict=True):
            write_mask(plane, mask)
        assert (masks[:, condition] != expected).mean() < 0.001
    assert (masks[:, 0] != masks[:, 1]).mean() > 0.01
