"""Each back end against the network itself, and the graphs that spare a start from torch."""

import os
import subprocess
import sys
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from support.fast_paths import needs_cuda
from support.networks import random_network, random_stream

from toolseg_ros import Segmenter, ToolsegError
from toolseg_ros.inference.backends import Input, onnx_export, onnx_graphs, open_backend, pytorch
from toolseg_ros.inference.backends.cuda_graph import CudaGraphBackend
from toolseg_ros.inference.backends.onnx_runtime import OnnxBackend
from toolseg_ros.inference.backends.pytorch import TorchBackend
from toolseg_ros.inference.concurrency import Workers
from toolseg_ros.models import PRIOR, Architecture, ModelFile, ModelSpec
from toolseg_ros.models.network import Network
from toolseg_ros.models.spec import OUTPUTS
from toolseg_ros.simulation import Scene

STALE = "the shipped graphs are stale: run python -m toolseg_ros.inference.backends.onnx_export"


@torch.no_grad()
def assert_gives_the_networks_logits(backend, network, length=15):
    frames, joints = random_stream(length, seed=1, size=network.spec.architecture.size)
    joints[3:6, 7:] = np.nan
    inputs = [Input(frames[n], joints[n], n in (0, 12)) for n in range(length)]
    with Workers() as workers:
        ahead = list(backend.step_all(inputs, workers))
    stepped = list(map(backend.step, inputs))  # Read only afterwards: later steps change nothing.
    for time in range(length):
        window = slice(max(0 if time < 12 else 12, time - 9), time + 1)
        expected = network(*(torch.tensor(x[window])[None] for x in (frames, joints)))[0, -1]
        for logits in (stepped[time], ahead[time]):
            planes = [logits[index] for index in range(len(network.spec.outputs))]
            np.testing.assert_allclose(planes, expected, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "architecture",
    [
        {"outputs": OUTPUTS, "detail": 4},
        {"network": "unet3d", "widths": (4, 8)},
        {"network": "ternaus", "widths": (4,) * 5, "image_cpc": False, "kinematic_cpc": False},
    ],
    ids=["live", "unet3d", "ternaus"],
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_each_back_end_gives_the_networks_own_logits(architecture, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setitem(pytorch.BATCH_SIZES, "cuda", 4)
    network = random_network(**architecture)
    file = network.to_file()
    backends = [CudaGraphBackend(file, device), TorchBackend(file, device, 1, bfloat16=False)]
    for backend in [*backends, OnnxBackend(file, 1)] if device == "cpu" else backends:
        assert_gives_the_networks_logits(backend, network)


def test_the_shipped_graphs_are_those_of_the_shipped_models():
    files = ModelFile.read(None), Network(ModelSpec()).to_file(), ModelFile.read(PRIOR, "prior")
    assert set(onnx_graphs.SHIPPED.iterdir()) == set(map(onnx_graphs.shipped_path, files)), STALE
    for path in onnx_graphs.SHIPPED.iterdir():
        with ZipFile(path) as archive:
            graphs = b"".join(map(archive.read, archive.namelist()))
        assert len(graphs) < 300_000 and b".py" not in graphs  # No weights, and no stack traces.


@pytest.mark.slow
def test_the_shipped_graph_is_the_starters_network_whatever_its_weights(monkeypatch):
    monkeypatch.setattr(onnx_export, "weightless_graphs", lambda _: pytest.fail(STALE))
    starter, rng = ModelFile.read(None), np.random.default_rng(0)
    weights = {
        name: np.asarray(w * rng.uniform(0.98, 1.02, w.shape), w.dtype)
        for name, w in starter.weights.items()
    }
    tuned = replace(starter, weights=weights)
    try:
        assert_gives_the_networks_logits(OnnxBackend(tuned, 1), Network.from_file(tuned), 10)
    except AssertionError as error:
        raise AssertionError(STALE) from error


def start(model, cache):
    """Load a model in a new process, and list the costly libraries that it imported."""
    script = (
        "import os, sys, toolseg_ros; toolseg_ros.Segmenter.load(sys.argv[1], 'cpu');"
        "from toolseg_ros.inference.calibrated_arms import Branch; Branch();"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1';"
        "print(*{'torch', 'onnx', 'onnxscript'} & set(sys.modules))"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0", "XDG_CACHE_HOME": str(cache)}
    return subprocess.check_output([sys.executable, "-c", script, model], env=environment).split()


@pytest.mark.slow
def test_the_starter_its_descendants_and_the_prior_start_cold_without_torch(tmp_path):
    starter = ModelFile.read(None)
    spec = starter.spec.model_copy(update={"provenance": {"steps": 1}, "trained_on": ("a",)})
    weights = {n: w.astype("f4") if w.dtype == "f2" else w for n, w in starter.weights.items()}
    ModelFile(spec, weights).write(tmp_path / "tuned")
    assert start("starter", tmp_path) == start(tmp_path / "tuned", tmp_path) == []
    assert not (tmp_path / "toolseg").exists()


@pytest.mark.slow
def test_another_architecture_is_exported_once_for_all_weights(tiny_model, tmp_path):
    Segmenter.load(tiny_model, "cpu")
    random_network(seed=1).to_file().write(tmp_path / "other")
    assert start(tmp_path / "other", os.environ["XDG_CACHE_HOME"]) == []


@pytest.mark.slow
def test_a_damaged_or_unwritable_cache_does_no_harm(tiny_model, tmp_path, monkeypatch):
    file = ModelFile.read(tiny_model)
    graphs, exports = onnx_graphs.graphs_for(file), []
    monkeypatch.setattr(onnx_export, "weightless_graphs", lambda _: exports.append(1) or graphs)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    onnx_graphs.graphs_for(file)
    (cached,) = (tmp_path / "toolseg" / "graphs").iterdir()
    whole = cached.read_bytes()
    for damaged in (whole[:-100], whole[:3000] + bytes(50) + whole[3050:], whole):
        cached.write_bytes(damaged)
        assert onnx_graphs.graphs_for(file) == graphs
    assert len(exports) == 3
    monkeypatch.setenv("XDG_CACHE_HOME", str(cached))  # a file, so nothing can be made under it
    assert onnx_graphs.graphs_for(file) == graphs


@pytest.mark.slow
def test_weights_that_do_not_fit_their_network_are_refused(tiny_model):
    file = ModelFile.read(tiny_model)
    with pytest.raises(ToolsegError, match="do not fit"):
        open_backend(replace(file, weights=dict(list(file.weights.items())[1:])), "cpu")


@pytest.mark.slow
def test_the_accurate_model_runs_in_torch_on_its_threads_with_no_warm_up(
    monkeypatch, torch_threads
):
    """A tiny network takes DINOv2's place."""
    network, calls = random_network(), []
    network.backbone.encoder.register_forward_hook(
        lambda _, given, __: calls.append((len(given[0]), torch_threads[-1]))
    )
    accurate = Architecture(network="accurate", size=(64, 64), image_cpc=False, kinematic_cpc=False)
    monkeypatch.setattr(
        ModelFile, "read", lambda _: ModelFile(ModelSpec(architecture=accurate), {})
    )
    monkeypatch.setattr(Network, "from_file", lambda _: network)
    segmenter = Segmenter.load("accurate", "cpu", threads=7)
    assert "PyTorch" in segmenter.device and not calls
    segmenter.step(random_stream(1)[0][0])
    assert calls == [(1, 7)] and torch_threads == [7, torch.get_num_threads()]


@pytest.mark.slow
def test_bfloat16_gives_nearly_the_same_masks():
    starter = ModelFile.read(None)
    frame = Input(Scene(4, starter.spec.architecture.size).render(0).rgb, np.zeros(18, "f4"), True)
    exact, quick = (TorchBackend(starter, "cpu", 1, half).step(frame)[0] for half in (False, True))
    assert quick.dtype == np.float32 and not np.array_equal(exact, quick)
    assert ((exact > 0) & (quick > 0)).sum() > 0.98 * ((exact > 0) | (quick > 0)).sum() > 0
