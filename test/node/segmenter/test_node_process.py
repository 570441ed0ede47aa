"""`segment_node` as a program: how it starts, fails and ends."""

import signal
import sys
from pathlib import Path

import psutil
import pytest
from support.ros import SEGMENT_NODE, child, require_ros, wait_until

require_ros()
# ruff: noqa: E402

from support.live_rig import empty_rig, picture, raw

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rig(compiled):
    with empty_rig() as shared:
        yield shared


def node_command(model, *parameters):
    words = [word for p in (f"model:={model}", "device:=cpu", *parameters) for word in ("-p", p)]
    return [*SEGMENT_NODE, "--ros-args", *words]


def mapped(process):
    return Path(f"/proc/{process.pid}/maps").read_text()


def test_it_masks_without_torch_or_a_clock_and_leaves_nothing_behind(rig, tiny_model):
    with child(node_command(tiny_model, "use_sim_time:=true", "video_delay:=0")) as node:
        wait_until(lambda: "waiting for /image" in node.output, "the reason for silence", node)
        rig.says("no /clock")
        assert rig.mask(raw(picture(0), 5)).any()
        assert "libtorch" not in mapped(node)
        maps = psutil.Process(node.pid).memory_maps()
        (segment,) = [m.path for m in maps if "/dev/shm/fast" in m.path and m.size > 64 << 20]
        assert node.stop(signal.SIGINT) == 0
        assert "Traceback" not in node.output
    assert not Path(segment).exists()


def test_it_says_that_it_is_loading_and_can_be_stopped_then(rig, tiny_model, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    rig.advertise("/scope/depth", heard=False)
    with child(node_command(tiny_model)) as node:
        status = rig.says(f"no masks: loading {tiny_model}")
        assert "/image" in status.message
        wait_until(lambda: "/scope/depth" in node.output, "the image topics in the log", node)
        assert node.stop(signal.SIGTERM) == 0
        assert "Traceback" not in node.output


@pytest.mark.parametrize("library", ["_ctypes", "_rclpy_pybind11", "cv2", "libfastcdr"])
def test_signals_at_any_moment_of_the_start_exit_0(rig, tiny_model, library):
    with child(node_command(tiny_model)) as node:
        wait_until(lambda: library in mapped(node) and catches_sigterm(node), library, node)
        # The terminal and ros2 launch each send their own, so signals keep coming to the end.
        wait_until(lambda: node.send_signal(signal.SIGINT) or node.terminate() or exited(node))
        assert (node.returncode, "Traceback" in node.output) == (0, False)


def catches_sigterm(process):
    caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(caught, 16) >> (signal.SIGTERM - 1) & 1


def exited(process):
    return process.poll() is not None


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        ("treads:=2", "unknown parameter treads: choose from model, calibration, device"),
        ("threads:=0", "parameter threads cannot be 0"),
        ("device:=gpu", "unknown device 'gpu'"),
        ("model:=/no/such.safetensors", "no model file at /no/such.safetensors"),
        (f"model:={__file__}", "is damaged, or is not a model file"),
    ],
    ids=["unknown", "bounds", "device", "missing", "damaged"],
)
def test_a_bad_start_gives_one_line(rig, tiny_model, parameter, words):
    with child(node_command(tiny_model, parameter)) as node:
        assert node.wait() == 1
        (line,) = node.output.splitlines()
    assert words in line


def test_without_rclpy_it_says_so():
    code = f"import sys; sys.modules['rclpy'] = None; {SEGMENT_NODE[-1]}"
    with child([sys.executable, "-c", code]) as node:
        assert node.wait() == 1
        (line,) = node.output.splitlines()
    assert "cannot import rclpy: source ROS 2" in line
