import json

import numpy as np
import pytest
import safetensors.numpy
from safetensors import safe_open

from toolseg_ros import Segmenter, ToolsegError
from toolseg_ros.models.file import STARTER, ModelFile
from toolseg_ros.models.network import Network


def rewrite(source, target, **changes):
    with safe_open(source, "np") as file:
        metadata = file.metadata() | changes
    safetensors.numpy.save_file(safetensors.numpy.load_file(source), target, metadata)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-5000] + bytes(4000) + data[-1000:],
        lambda data: b"version https://git-lfs.github.com/spec/v1\n",
    ],
    ids=["empty", "cut short", "zeros inside", "text"],
)
def test_a_damaged_file_is_refused_by_name(tiny_model, tmp_path, damage):
    (tmp_path / "bad").write_bytes(damage(tiny_model.read_bytes()))
    with pytest.raises(ToolsegError, match=r"bad is damaged"):
        ModelFile.read(tmp_path / "bad")


def test_a_missing_file_is_refused_by_name(tmp_path):
    with pytest.raises(ToolsegError, match=r"no model file at .*nowhere"):
        ModelFile.read(tmp_path / "nowhere")


def test_another_projects_weights_are_refused(tmp_path):
    safetensors.numpy.save_file({"weight": np.zeros(3)}, tmp_path / "other")
    with pytest.raises(ToolsegError, match="not a toolseg model"):
        ModelFile.read(tmp_path / "other")


def test_a_later_format_asks_for_an_upgrade(tiny_model, tmp_path):
    rewrite(tiny_model, tmp_path / "later", format_version="3")
    with pytest.raises(ToolsegError, match=r"version 3.*upgrade"):
        ModelFile.read(tmp_path / "later")


def test_a_file_cannot_name_an_encoder_to_download(tiny_model, tmp_path):
    rewrite(tiny_model, tmp_path / "remote", spec='{"architecture": {"encoder": "hf-hub:a/b"}}')
    with pytest.raises(ToolsegError, match=r"architecture\.encoder"):
        ModelFile.read(tmp_path / "remote")


@pytest.mark.parametrize(
    "architecture",
    [
        {"encoder": "convnext_xxlarge"},
        {"network": "unet3d", "size": [2048, 2048], "widths": [1024, 1024]},
    ],
)
def test_a_huge_network_is_refused_before_it_is_built(tiny_model, tmp_path, architecture):
    rewrite(tiny_model, tmp_path / "huge", spec=json.dumps({"architecture": architecture}))
    with pytest.raises(ToolsegError, match=r"the limit is|too large"):
        Segmenter.load(tmp_path / "huge")


def test_a_model_of_version_1_opens_and_has_no_parts(tiny_model, tmp_path):
    # As 0.3.0 described it.
    spec = (
        '{"architecture":{"network":"live","size":[64,64],"widths":[8,8,8,8],'
        '"encoder":"mobilenetv4_conv_small_035","spans":[2,3,5,10],"image_cpc":true,'
        '"kinematic_cpc":true,"fusion":"convolution"},"provenance":{"toolseg":"0.3.0"}}'
    )
    rewrite(tiny_model, tmp_path / "released", spec=spec, format_version="1")
    old, new = ModelFile.read(tmp_path / "released"), ModelFile.read(tiny_model)
    assert old.spec.architecture == new.spec.architecture and old.spec.outputs == ("mask",)
    assert Network.from_file(old).to_file().checksum() == new.checksum()


def test_weights_that_do_not_fit_the_description_are_refused(tiny_model, tmp_path):
    rewrite(tiny_model, tmp_path / "mixed", spec="{}")
    with pytest.raises(ToolsegError, match="do not fit"):
        Segmenter.load(tmp_path / "mixed")


def test_writing_does_not_replace_a_file_unless_told_to(tiny_model, tmp_path):
    (tmp_path / "model").write_text("a week of training")
    with pytest.raises(ToolsegError, match="--overwrite"):
        ModelFile.read(tiny_model).write(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "a week of training"


def test_the_starter_model_is_small_and_has_both_encoders_pre_trained():
    spec = ModelFile.read(None).spec
    assert STARTER.stat().st_size <= 12e6
    assert spec.architecture.image_cpc and spec.architecture.kinematic_cpc
    runs = [spec.provenance]
    while "fine_tuned_from" in runs[-1]:
        runs.append(runs[-1]["fine_tuned_from"])
    assert {"image CPC", "kinematic CPC"} <= set(runs[-1]["held_out_scores"])
    trained_on = {name for run in runs for name in run["recordings"]}
    assert not trained_on & {"endovis_5", "grey_1", "grey_2"}
