"""Checks of what the node needs from this machine. None of them needs ROS."""

import importlib.util
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from toolseg_ros import __version__
from toolseg_ros.errors import ToolsegError
from toolseg_ros.models import ModelFile
from toolseg_ros.node.dds_profile import (
    PROFILE_VARIABLES,
    installed,
    profile_environment,
    reason_to_skip_profile,
)

_TORCH = """import torch
gpus = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
print(torch.__version__)
lack = "no GPU" if torch.version.cuda else "not in this build of torch"
print(", ".join(gpus) or f"{lack}: the CPU is used")
"""
_CV_BRIDGE = """import cv_bridge, numpy
bridge = cv_bridge.CvBridge()
bridge.imgmsg_to_cv2(bridge.cv2_to_imgmsg(numpy.zeros((2, 2, 3), "uint8"), "rgb8"), "bgr8")
"""


def check_installation() -> dict[str, list[str]]:
    """Return lines under headings. A line that starts with PROBLEM calls for action."""
    return {
        "toolseg": [__version__],
        "Python": [f"{platform.python_version()}, {sys.executable}", *_node_interpreter()],
        **_torch(),
        "NumPy": [f"{np.__version__}, with OpenCV {cv2.__version__}"],
        "cv_bridge": [_cv_bridge()],
        "Model": [_starter_model()],
        "DDS profile": _profile(),
    }


def why_no_ros() -> str | None:
    """Say what keeps this interpreter from using ROS, or return None if nothing does."""
    if importlib.util.find_spec("rclpy") is None:
        return "not found. Only the node needs it: source /opt/ros/DISTRO/setup.bash"
    try:
        _try("import rclpy.node, sensor_msgs.msg, diagnostic_msgs.msg")
    except ToolsegError as error:
        return f"PROBLEM: it does not import ({error}). Make the venv with ROS's own python3"
    return None


def _try(code: str, python: str = sys.executable) -> list[str]:
    """Run code in another process, as a library built for another NumPy may crash its own."""
    result = subprocess.run([python, "-c", code], capture_output=True, text=True, check=False)
    if result.returncode:
        raise ToolsegError(result.stderr.strip().rpartition("\n")[2] or "it crashed")
    return result.stdout.splitlines()


def _node_interpreter() -> list[str]:
    """Check the interpreter that colcon wrote into the node's script, which is colcon's own."""
    script = installed("lib/toolseg/segment_node")
    if script is None:
        return ["ros2 launch needs a colcon build of toolseg, and its install/setup.bash sourced"]
    python = script.read_text().partition("\n")[0].removeprefix("#!")
    if python in (sys.executable, "/bin/sh"):  # The shell only starts a Python at an odd path.
        return []
    try:
        _try("import torch, onnxruntime", python)
    except (ToolsegError, OSError) as error:
        rebuild = "python -m colcon build --symlink-install --packages-select toolseg"
        return [f"PROBLEM: the node runs on {python} ({error}). With the venv active: {rebuild}"]
    return []


def _torch() -> dict[str, list[str]]:
    try:
        *_, version, cuda = _try(_TORCH)
    except ToolsegError as error:
        return {"torch": [f"PROBLEM: {error}"]}
    return {"torch": [version], "CUDA": [cuda]}


def _cv_bridge() -> str:
    if importlib.util.find_spec("cv_bridge") is None:
        return "not installed. The node does not need it"
    try:
        _try(_CV_BRIDGE)
    except ToolsegError as error:
        return f"PROBLEM: it fails ({error}). It needs NumPy 1: install requirements/robot.txt"
    return "works"


def _starter_model() -> str:
    try:
        layout = ModelFile.read(None).spec.layout
    except ToolsegError as error:
        return f"PROBLEM: {error}"
    return f"the starter model is whole, and takes {', '.join(layout.arms)}"


def _profile() -> list[str]:
    for name in PROFILE_VARIABLES:
        if (own := os.environ.get(name)) and not Path(own).is_file():
            return [f"PROBLEM: {name} is {own}, which does not exist"]
    if reason := reason_to_skip_profile():
        return [f"the node adds none, as {reason}"]
    return [
        "the node takes 64 MB of shared memory. For the camera's terminal:",
        shlex.join(["export", *map("=".join, profile_environment().items())]),
    ]
