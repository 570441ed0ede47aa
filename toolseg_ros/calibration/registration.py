"""Reading an arm's pose from the dVRK's own files."""

import re
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from toolseg_ros.errors import ToolsegError
from toolseg_ros.robot import Pose, Rows
from toolseg_ros.validation import parse_json, read_small

# The `-dVRK.json` file is a fragment to paste, and a system file has comments: neither is JSON.
_MATRIX = re.compile(r'"(?:transform|measured_cp)"\s*:\s*(\[\s*\[.*?\]\s*\])', re.DOTALL)
_MOST_POSES = 12
_WHAT = "a dVRK registration"


def read_registration(path: Path) -> list[Pose]:
    """Return every pose in a file of `dvrk_camera_registration`, or in one it was pasted into."""
    matrices = _MATRIX.findall(read_small(path, _WHAT))
    if not matrices:
        raise ToolsegError(
            f'{path} is no dVRK registration: it has no "transform" or "measured_cp"'
        )
    try:
        return [
            np.array(TypeAdapter(Rows).validate_python(parse_json(m, path, _WHAT)))
            for m in matrices[:_MOST_POSES]
        ]
    except ValidationError as error:
        raise ToolsegError(
            f"{path} has a pose that is not a 4x4 rigid transform in metres"
        ) from error
