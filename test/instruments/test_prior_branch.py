"""The shipped branch, and its recipe."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from support.painted_arms import calibration, iou

from toolseg_ros import Segmenter
from toolseg_ros.inference.calibrated_arms import Branch, stack_planes
from toolseg_ros.models import PRIOR, ModelFile
from toolseg_ros.models.prior import PriorBranch
from toolseg_ros.simulation import Occluder, Scene, blood, smoke
from toolseg_ros.training.prior import __main__ as prior
from toolseg_ros.training.prior import clips


def test_the_compiled_branch_equals_torch_and_acts_only_near_arms():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 10, (112, 144)).astype(np.float32)
    rgb, arms = (
        rng.integers(256, size=(224, 288, 3), dtype=np.uint8),
        np.zeros((3, 112, 144), np.uint8),
    )
    arms[:, 3:-3] = rng.integers(1, 256, (3, 106, 144))
    branch = PriorBranch().eval()
    branch.load_state_dict(
        {k: torch.tensor(w) for k, w in ModelFile.read(PRIOR, "prior").weights.items()}
    )
    expected = branch(torch.tensor(logits)[None, None], torch.tensor(stack_planes(arms, rgb))[None])
    mended = Branch().mend(logits, arms, rgb)
    np.testing.assert_allclose(mended, expected.detach()[0, 0], atol=1e-2)
    assert np.array_equal((mended != logits).any(axis=1), arms[2].any(axis=1))


@pytest.mark.slow
def test_once_compiled_it_needs_no_torch():
    Branch()
    code = "import sys; from toolseg_ros.inference.calibrated_arms import Branch; Branch(); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


@pytest.mark.slow
def test_it_mends_the_starter_models_masks_of_spoilt_pictures():
    scene, alone = Scene(12, (320, 240)), Segmenter.load(device="cpu")
    helped, errors = alone.calibrated(calibration()), []
    for index in range(30):
        time = index / 15
        shot = scene.render(time)
        rgb = Occluder.over(shot.mask, np.random.default_rng(index // 3)).apply(shot.rgb, shot.mask)
        rgb = smoke(blood(rgb, 0, time), 0, time)
        errors.append(
            [100 - iou(s.step(rgb, scene.joints(time)), shot.mask) for s in (alone, helped)]
        )
    before, after = np.mean(errors, axis=0)
    assert after < 0.85 * before


@pytest.mark.slow
def test_the_recipe_writes_a_branch_that_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(clips, "_FRAMES", 4)
    prior.main(tmp_path / "prior.safetensors", scenes=3, steps=2)
    logits, arms = np.zeros((112, 144), np.float32), np.full((3, 112, 144), 255, np.uint8)
    mended = Branch(tmp_path / "prior.safetensors").mend(
        logits, arms, np.zeros((224, 288, 3), np.uint8)
    )
    assert mended.min() > 0  # Even two steps teach it that a drawn arm is an instrument.
