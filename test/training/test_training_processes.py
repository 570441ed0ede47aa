"""Training as real processes: under torchrun, and killed."""

import os
import socket
import subprocess
import sys
import time

import pytest
import torch
from support.training import write_config, write_folder

from toolseg_ros.models import ModelFile

pytestmark = pytest.mark.slow

ON_CPU = {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
RANK_SCRIPT = """
import os, sys
from pathlib import Path
from toolseg_ros.recordings.opening import open_recording
from toolseg_ros.training.config import load_config
from toolseg_ros.training.train import TrainingRequest
from toolseg_ros.training.train import train

bag, val, config, out = sys.argv[1:]
job = TrainingRequest([open_recording(bag)], Path(out), load_config(config), [open_recording(val)])
train(job).to_file().halved().write(Path(out + os.environ["RANK"]))
"""


def test_two_processes_learn_and_hold_the_same_weights(bags, tmp_path):
    stages = [
        {"steps": 60, "batch_size": 3, "frames": 1, "learning_rate": 0.02},
        {"steps": 2, "batch_size": 1, "frames": 3, "learning_rate": 1e-4, "encoder_rate": 0},
    ]
    augment = {"colour": 0, "degrade": 0, "transplant": 0}
    config = write_config(tmp_path / "config.yaml", stages=stages, augment=augment)
    (tmp_path / "rank.py").write_text(RANK_SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address]
    command = [*torchrun, tmp_path / "rank.py", *bags, config, tmp_path / "model"]
    subprocess.run(command, check=True, timeout=280, env=os.environ | ON_CPU)
    written, first, second = (ModelFile.read(tmp_path / f"model{rank}") for rank in ("", 0, 1))
    assert written.checksum() == first.checksum() == second.checksum()
    assert written.spec.provenance["best_held_out_iou"] > 30


def test_a_killed_run_leaves_no_model_and_resumes(toolseg, bags, tmp_path):
    config = write_config(tmp_path / "config.yaml", steps=15)
    arguments = ["train", bags[0], "--config", config, "--out", tmp_path / "model"]
    with subprocess.Popen([sys.executable, "-m", "toolseg_ros", *arguments]) as process:
        deadline = time.monotonic() + 120
        while not (tmp_path / "model.run/checkpoint.pt").exists() and time.monotonic() < deadline:
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "model").exists()
    assert "Resuming" in toolseg(*arguments).err
    assert ModelFile.read(tmp_path / "model").spec.provenance["steps"] == 2 + 2 + 15


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_trains_in_mixed_precision(tmp_path):
    folders = [write_folder(tmp_path / name, frames=70, scene=n) for n, name in enumerate("ab")]
    config = write_config(tmp_path / "config.yaml", steps=20, simulation=0.3, consistency=1)
    arguments = [
        "train",
        *folders,
        "--config",
        config,
        "--device",
        "cuda",
        "--out",
        tmp_path / "model",
    ]
    subprocess.run([sys.executable, "-m", "toolseg_ros", *arguments], check=True, timeout=280)
    model = ModelFile.read(tmp_path / "model")
    assert model.spec.provenance["precision"] in ("bf16", "fp16")
    assert model.spec.provenance["best_held_out_iou"] > 0
