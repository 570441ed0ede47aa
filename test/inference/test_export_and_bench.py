"""`toolseg export`, `toolseg bench` and the benchmarks. None of these asserts a time."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from support.networks import random_network, random_stream
from support.training import write_folder

from toolseg_ros.inference.backends.onnx_runtime import onnxruntime
from toolseg_ros.models.spec import OUTPUTS


@pytest.mark.slow
def test_export_describes_fixed_ports_and_replaces_only_when_told(toolseg, tiny_model, tmp_path):
    (out := tmp_path / "model.onnx").write_text("mine")
    command = ("export", "--model", tiny_model, "--out", out)
    assert "--overwrite" in toolseg(*command).err and out.read_text() == "mine"
    result = toolseg(*command, "--overwrite")
    model = onnx.load(out)
    onnx.checker.check_model(model, full_check=True)
    types = {port.name: port.type for port in (*model.graph.input, *model.graph.output)}
    assert all(types[f"state_{n}"] == types[f"next_state_{n}"] for n in range(6))
    assert all(name in result.out for name in types) and "[1, 64, 64, 3]" in result.out
    spec = json.loads({each.key: each.value for each in model.metadata_props}["spec"])
    assert spec["channels"][0] == "PSM1/yaw"
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(("name", "message"), [("a.safetensors", ".onnx"), ("a.onnx", "damaged")])
def test_a_refused_export_writes_nothing(toolseg, tmp_path, name, message):
    (model := tmp_path / "model").write_text("not a model")
    result = toolseg("export", "--model", model, "--out", tmp_path / name)
    assert result.code == 1 and message in result.err
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.slow
def test_bench_prints_a_row_for_each_size(toolseg, tiny_model):
    sizes = ("--size", "80x60", "--size", "33X17")
    result = toolseg("bench", "--model", tiny_model, *sizes, "--seconds", 0.01)
    rows = [line.split() for line in result.out.splitlines()[-2:]]
    assert [row[0] for row in rows] == ["80x60", "33x17"] and "live at 64x64" in result.out
    assert all(0 < float(row[1]) <= float(row[2]) for row in rows)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--size", "HD", "1920x1080"), ("--size", "99999x9", "99999"), ("--seconds", "nan", "posit")],
)
def test_bench_names_a_bad_option(toolseg, option, value, message):
    result = toolseg("bench", option, value)
    assert result.code == 1 and message in result.err


@pytest.mark.slow
def test_segment_reads_no_labels(toolseg, tiny_model, tmp_path):
    folder = write_folder(tmp_path / "clip")
    (folder / "ground_truth" / "2.png").write_text("damaged")
    result = toolseg("segment", folder, "--model", tiny_model, "--out", tmp_path / "out")
    assert result.code == 0 and "unreadable" not in result.err


@pytest.mark.slow
def test_the_openvino_peer_loads_no_telemetry():
    if not importlib.util.find_spec("openvino"):  # Importing it to see would send a report.
        pytest.skip("needs the bench extra")
    script = (
        "import sys, benchmarks.vino; benchmarks.vino.openvino.Core();"
        "print([name for name in sys.modules if name.startswith('openvino_telemetry')])"
    )
    checkout = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=checkout).strip() == b"[]"


@pytest.mark.slow
def test_a_model_with_parts_gains_one_port_after_the_others(toolseg, tmp_path):
    network = random_network(outputs=OUTPUTS, image_cpc=False, kinematic_cpc=False, spans=(1,) * 4)
    network.to_file().write(tmp_path / "model")
    assert toolseg("export", "--model", tmp_path / "model", "--out", tmp_path / "m.onnx").code == 0
    assert (
        b"toolseg_ros" not in (tmp_path / "m.onnx").read_bytes()
    )  # No trace of this machine's paths.
    session, (frames, joints) = onnxruntime.InferenceSession(tmp_path / "m.onnx"), random_stream(1)
    ports = [port.name for port in (*session.get_inputs(), *session.get_outputs())]
    assert ports == ["frame", "logits", "parts"]
    expected = network(torch.tensor(frames)[None], torch.tensor(joints)[None])[:, -1].detach()
    logits, parts = session.run(None, {"frame": frames})
    np.testing.assert_allclose(logits, expected[:, 0], atol=1e-3)
    np.testing.assert_allclose(parts, expected[:, 1:4], atol=1e-3)


def test_an_export_never_replaces_its_model(toolseg, tiny_model, tmp_path):
    (model := tmp_path / "m.onnx").write_bytes(tiny_model.read_bytes())
    assert "is an input" in toolseg("export", "--model", model, "--out", model, "--overwrite").err
    assert model.read_bytes() == tiny_model.read_bytes()
