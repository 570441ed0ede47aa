"""What every program starts through: the check of its libraries, and the process's settings.

It imports only the standard library, so that it can tell a bare interpreter what to do.
"""

import ctypes
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from toolseg_ros.errors import ToolsegError

# Looked for in advance: Ubuntu has old releases of the other libraries, which fail obscurely.
_LIBRARIES = ("onnxruntime", "safetensors")
_ROS_MODULE = re.compile(r"rclpy|message_filters|ament_\w+|\w+_(msgs|srvs|interfaces)")


# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


@contextmanager
def libraries(*also: str) -> Iterator[None]:
    """Run a block that needs toolseg's libraries, and the modules named. Trouble with importing
    any of them becomes an error that gives the remedy."""
    for name in (*_LIBRARIES, *also):
        if find_spec(name) is None:
            raise ToolsegError(_cannot_import(name))
    try:
        yield
    except ImportError as error:
        name = (error.name or "").partition(".")[0]
        if name == "toolseg_ros":
            raise  # A bug, which no installing cures.
        raise ToolsegError(_cannot_import(name or f"a library ({error})")) from error


def _install_command() -> str:
    """Return one shell line that gives this copy of toolseg its libraries."""
    here = Path(__file__).absolute()
    # colcon marks its build and install folders.
    built = [folder for folder in here.parents if (folder / "COLCON_IGNORE").exists()]
    if not built:
        clone = here.parents[1] if (here.parents[1] / "setup.py").exists() else "PATH_OF_THE_CLONE"
        return shlex.join([sys.executable, "-m", "pip", "install", str(clone)])
    workspace = built[0].parent
    marks = sorted(workspace.glob("src/**/resource/toolseg"))
    source = marks[0].parents[1].relative_to(workspace) if marks else Path("src/toolseg")
    steps: list[list[object]] = [
        ["cd", workspace],
        ["python3", "-m", "venv", "--system-site-packages", ".venv"],
        ["source", ".venv/bin/activate"],
        ["pip", "install", "--upgrade", "pip"],
        ["pip", "install", "-r", source / "requirements/robot.txt", "-e", source],
        ["python", "-m", "colcon", "build", "--symlink-install", "--packages-select", "toolseg"],
        ["source", "install/setup.bash"],
    ]
    return " && ".join(shlex.join(map(str, step)) for step in steps)


def _cannot_import(name: str) -> str:
    trouble = " ".join(f"{sys.executable} cannot import {name}".split())
    if _ROS_MODULE.fullmatch(name):
        return (
            f"{trouble}: source ROS 2 first (/opt/ros/DISTRO/setup.bash), "
            "and make the venv with ROS's own python3"
        )
    return f"{trouble}. To install toolseg's libraries, run: {_install_command()}"


def keep_large_buffers() -> None:
    """Have the allocator reuse frame-sized buffers.

    By default glibc hands each one back to the system, and the next frame pays for a page fault
    every 4 kB: several times the cost of receiving it.
    """
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def cap_library_threads() -> None:
    """Keep BLAS and OpenMP from starting a thread a core: the control loop may need those cores.

    The network's own threads are set by the `threads` parameter.
    """
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
