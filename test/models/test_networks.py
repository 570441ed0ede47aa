"""The contract that every network passes."""

import numpy as np
import pytest
import torch
from support.networks import random_network, random_stream

from toolseg_ros.models.file import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.models.spec import OUTPUTS, Architecture, ModelSpec
from toolseg_ros.models.streaming import StreamingStep

NO_CPC = {"image_cpc": False, "kinematic_cpc": False}
VARIANTS = {
    "live": {},
    "live, averaged": {"fusion": "average"},
    "live, with parts": {"outputs": OUTPUTS, "detail": 4},
    "live, no CPC": NO_CPC,
    "3D U-Net": {"network": "unet3d", "widths": (4, 8), **NO_CPC},
    "3D U-Net, both CPC": {"network": "unet3d", "widths": (4, 8)},
    "3D U-Net, joints averaged": {
        "network": "unet3d",
        "widths": (4, 8),
        "image_cpc": False,
        "fusion": "average",
    },
    "ternaus": {"network": "ternaus", "widths": (4, 4, 8, 8, 8), **NO_CPC},
}


@pytest.fixture(scope="module", params=VARIANTS.values(), ids=VARIANTS)
def network(request):
    return random_network(**request.param)


@torch.no_grad()
def from_scratch(network, frames, joints):
    return network(torch.tensor(frames)[None], torch.tensor(joints)[None])[0]


@torch.no_grad()
def streamed(network, frames, joints):
    step = StreamingStep(network)
    state, outputs = step.blank_inputs()[3:], []
    for time, inputs in enumerate(zip(frames, joints, strict=True)):
        logits, *state = step(*(torch.tensor(x)[None] for x in (*inputs, time == 0)), *state)
        outputs.append(logits[0])
    return torch.stack(outputs)


def test_a_step_equals_its_window_run_from_scratch(network):
    frames, joints = random_stream(13, seed=1)
    joints[4:7, :7] = np.nan
    for time, logits in enumerate(streamed(network, frames, joints)):
        window = [max(0, earlier) for earlier in range(time - 9, time + 1)]
        expected = from_scratch(network, frames[window], joints[window])[-1]
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)


def test_a_later_frame_never_changes_an_earlier_mask(network):
    frames, joints = random_stream(6, seed=1)
    before = streamed(network, frames, joints)
    frames[4:], joints[4:] = random_stream(2, seed=2)
    after = streamed(network, frames, joints)
    assert torch.equal(before[:4], after[:4])
    assert not torch.equal(before[4], after[4])


def test_a_still_is_a_window_of_ten_copies(network):
    frames, joints = random_stream(1)
    copies = from_scratch(network, frames.repeat(10, 0), joints.repeat(10, 0))
    torch.testing.assert_close(from_scratch(network, frames, joints), copies, atol=1e-4, rtol=0)


def test_a_saved_network_gives_the_same_logits(network, tmp_path):
    network.to_file().write(tmp_path / "model")
    loaded = Network.from_file(ModelFile.read(tmp_path / "model"))
    stream = random_stream(10)
    assert loaded.spec == network.spec
    assert torch.equal(from_scratch(loaded, *stream), from_scratch(network, *stream))


@pytest.mark.parametrize("variant", ["live", "live, no CPC", "3D U-Net, both CPC"])
def test_a_mask_depends_on_exactly_ten_frames(variant):
    network = random_network(**VARIANTS[variant])
    frames, joints = random_stream(12, seed=1)
    reference = streamed(network, frames, joints)[-1]

    def changes_the_last_mask(time):
        other_frames, other_joints = frames.copy(), joints.copy()
        other_frames[time], other_joints[time] = 255 - frames[time], -joints[time]
        return not torch.equal(streamed(network, other_frames, other_joints)[-1], reference)

    assert [changes_the_last_mask(time) for time in (0, 1, 2)] == [False, False, True]


@pytest.mark.parametrize("variant", ["live", "live, averaged", "3D U-Net, both CPC"])
def test_both_cpc_codes_reach_the_mask(variant):
    network = random_network(**VARIANTS[variant])
    frames, joints = random_stream(10)
    reference = from_scratch(network, frames, joints)
    assert not torch.allclose(from_scratch(network, frames, -joints), reference)
    network.image_cpc.code[-1].bias.data += 1
    assert not torch.allclose(from_scratch(network, frames, joints), reference)


def test_the_papers_network_gives_ten_masks_at_full_size():
    network = random_network(**VARIANTS["3D U-Net"])
    assert from_scratch(network, *random_stream(10)).shape == (10, 1, 64, 64)


def test_ternausnet_is_the_published_size():
    widths = (64, 128, 256, 512, 512)
    with torch.device("meta"):
        architecture = Architecture(network="ternaus", widths=widths, **NO_CPC)
        backbone = Network(ModelSpec(architecture=architecture)).backbone
        vgg = pytest.importorskip("torchvision").models.vgg11().features
    assert [p.shape for p in backbone.encoder.parameters()] == [p.shape for p in vgg.parameters()]
    # Each decoder block of the paper's figure: channels in, in the middle, and out.
    blocks = [(512, 512, 256), (768, 512, 256), (768, 512, 128), (384, 256, 64), (192, 128, 32)]
    found = [(b[0].in_channels, b[0].out_channels, b[2].out_channels) for b in backbone.decoder]
    assert found == blocks
