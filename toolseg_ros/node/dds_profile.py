"""When to use the Fast DDS profile that ships in `config/`."""

import os
import shutil
import sys
from pathlib import Path

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
"""For Fast DDS 2, until Jazzy, and for Fast DDS 3, with which ROS warns of the first."""
PROFILE_NAME = "fastdds.xml"

_USER_VARIABLES = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")
_USER_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SHARED_MEMORY = Path("/dev/shm")
_ROOM = 256 << 20  # Bytes for the segments of the node and RViz, and as much again to spare.


def profile_environment() -> dict[str, str]:
    """Return the variable that gives a process the profile, or none if there is a reason not to.

    A 1080p mask is four times the default segment, so without it pieces are lost and resent.
    """
    in_checkout = Path(__file__).parents[2] / "config" / PROFILE_NAME
    path = installed(f"share/toolseg/config/{PROFILE_NAME}") or in_checkout
    if reason_to_skip_profile() or not path.is_file():
        return {}
    return {PROFILE_VARIABLES[bool(installed("lib/libfastdds.so*"))]: str(path)}


def installed(pattern: str) -> Path | None:
    """Find a file under one of ROS's prefixes, or under Python's."""
    prefixes = [*os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep), sys.prefix]
    return next(
        (path for prefix in prefixes if prefix for path in Path(prefix).glob(pattern)), None
    )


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
