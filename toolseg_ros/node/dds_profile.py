"""When to use the Fast DDS profile that ships in `config/`."""

import os
import shutil
import sys
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
PROFILE_NAME = "fastdds.xml"

_USER_VARIABLES = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
_USER_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SHARED_MEMORY = Path("/dev/shm")
_ROOM = 256 << 20  # Bytes for the segments of the node and RViz, and as much again to spare.


def use_shipped_profile() -> None:
    """Give this process the profile, unless there is a reason not to. Call it before rclpy starts.

    A 1080p mask is four times the default segment, so without it pieces are lost and resent.
    """
    if not reason_to_skip_profile() and (path := profile_path()).is_file():
        os.environ[PROFILE_VARIABLE] = str(path)


def profile_path() -> Path:
    """Find the profile where colcon or pip installed it, or else in the checkout."""
    in_checkout = Path(__file__).parents[2] / "config" / PROFILE_NAME
    return installed(f"share/toolseg/config/{PROFILE_NAME}") or in_checkout


def installed(path: str) -> Path | None:
    """Find a file under one of ROS's prefixes, or under Python's."""
    prefixes = [*os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep), sys.prefix]
    return next((p for prefix in prefixes if prefix and (p := Path(prefix, path)).exists()), None)


def reason_to_skip_profile() -> str | None:
    """Say why the shipped profile is not to be used here, or return None if it is."""
    middleware = os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
    if "fastrtps" not in middleware:
        return f"the middleware is {middleware}"
    for name in _USER_VARIABLES:
        if os.environ.get(name):
            return f"{name} is {os.environ[name]}"
    for name in _USER_FILES:
        if Path(name).exists():
            return f"this folder holds {name}"
    if not _SHARED_MEMORY.is_dir() or shutil.disk_usage(_SHARED_MEMORY).free < _ROOM:
        return f"{_SHARED_MEMORY} has under {_ROOM >> 20} MB free (in Docker, pass --ipc=host)"
    return None
