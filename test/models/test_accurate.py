import numpy as np
import pytest
import torch
from support.networks import random_network, random_stream, tiny_transformer

from toolseg_ros import Segmenter, ToolsegError
from toolseg_ros.models import OUTPUTS, accurate
from toolseg_ros.models.network import PARTNER_SHARE, Network

pytestmark = pytest.mark.slow


@pytest.fixture
def head(monkeypatch):
    monkeypatch.setattr(accurate, "load_transformer", tiny_transformer)
    return random_network(network="accurate", outputs=OUTPUTS, image_cpc=False, kinematic_cpc=False)


@torch.no_grad()
def test_a_partners_logits_are_mixed_in_where_it_has_them(head):
    partner = random_network()
    both = Network.from_file(head.to_file().with_partner(partner.to_file()))
    frames, joints = (torch.tensor(x) for x in random_stream(1))
    own, mixed = (network(frames[None], joints[None])[:, 0] for network in (head, both))
    torch.testing.assert_close(mixed[:, 1:], own[:, 1:])
    torch.testing.assert_close(mixed[:, :1], own[:, :1].lerp(partner.still(frames), PARTNER_SHARE))


def test_a_file_with_a_partner_segments_with_parts(head, tmp_path):
    head.to_file().with_partner(random_network().to_file()).write(tmp_path / "model")
    prediction = Segmenter.load(tmp_path / "model", "cpu").predict(random_stream(1)[0][0])
    assert prediction.mask.any() and np.array_equal(prediction.parts > 0, prediction.mask > 0)


def test_a_folder_with_other_weights_is_refused(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"another model")
    monkeypatch.setenv(accurate.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(ToolsegError, match="is not the one from facebook/dinov2-base"):
        accurate.Dinov2((64, 64))


def test_the_published_weights_give_the_publishers_features():
    transformers = pytest.importorskip("transformers")
    try:
        reference = transformers.AutoModel.from_pretrained(
            accurate.REPOSITORY, revision=accurate.REVISION, local_files_only=True
        )
    except OSError:
        pytest.skip(f"{accurate.REPOSITORY} has not been downloaded")
    images = torch.tensor(random_stream(1, size=(518, 518))[0]).permute(0, 3, 1, 2) / 64 - 2
    with torch.no_grad():
        expected = reference(images).last_hidden_state[0, 1:]
    # At the size that it was trained on, where neither side resamples the positions.
    last_layer = accurate.Dinov2((592, 592))(images)[0, -768:].flatten(1).T
    torch.testing.assert_close(last_layer, expected, atol=1e-2, rtol=0)
