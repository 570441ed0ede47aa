"""`kinematic.mat` of the UCL dVRK data set: arrays of channels x samples, five samples a frame."""

import re
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from toolseg_ros.arrays import Floats
from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.joint_table import JointTable
from toolseg_ros.stream import ECM_JOINTS, PSM_JOINTS

SAMPLES_PER_FRAME = 5


def read_kinematic_mat(path: Path, frames: list[str]) -> JointTable:
    """Give each of `frames`, which are `frame_key`s in order, the last of its five samples."""
    arrays = _value_arrays(path)
    columns: dict[str, Floats] = {}
    # By arm, and the jaw last, as in every other layout.
    for key in sorted(arrays, key=lambda key: (_arm(key), "jaw" in key.lower(), key)):
        samples = arrays[key][:, SAMPLES_PER_FRAME - 1 :: SAMPLES_PER_FRAME]
        if samples.shape[1] < len(frames):
            raise ToolsegError(
                f"{path}: {key} is {' x '.join(map(str, arrays[key].shape))}, but {len(frames)} "
                f"frames need channels x {SAMPLES_PER_FRAME * len(frames)} samples"
            )
        has_jaw = any("jaw" in other.lower() and _arm(other) == _arm(key) for other in arrays)
        columns.update(zip(_channels(key, len(samples), has_jaw), samples, strict=True))
    length = min(map(len, columns.values()))
    table = np.stack([column[:length] for column in columns.values()], axis=1)
    # Numbers, where the files have them, keep the rows in step when images have been deleted.
    numbered = all(name.isdecimal() and int(name) < length for name in frames)
    rows = {name: table[int(name) if numbered else row] for row, name in enumerate(frames)}
    return JointTable.of_file(path, list(columns), rows)


def _value_arrays(path: Path) -> dict[str, Floats]:
    try:
        with path.open("rb") as file:
            contents = loadmat(file)
        arrays = {
            key: np.asarray(array, np.float32).reshape(len(array), -1)
            for key, array in contents.items()
            if "value" in key.lower() and np.size(array)
        }
    except NotImplementedError:
        raise ToolsegError(f"{path} is a MATLAB 7.3 file: save it again with -v7") from None
    except Exception as fault:  # SciPy has no one error for a damaged file.
        raise ToolsegError(f"{path} is not a readable MATLAB file ({fault})") from fault
    if not arrays:
        found = ", ".join(key for key in contents if not key.startswith("__")) or "nothing"
        raise ToolsegError(f"{path} has no array with 'value' in its name; it holds {found}")
    # MATLAB users save a single channel as a row or as a column.
    return {key: array.T if array.shape[1] == 1 else array for key, array in arrays.items()}


def _arm(key: str) -> str:
    if "ecm" in key.lower():
        return "ECM"
    number = re.search(r"\d+", key)
    return f"PSM{number[0] if number else 1}"


def _channels(key: str, count: int, separate_jaw: bool) -> list[str]:
    """Name the rows of one array. Those that no dVRK joint accounts for are named by position."""
    arm = _arm(key)
    kind = re.sub(r"values?|psm|ecm|[\d_]", "", key.lower()) or "joint"
    joints = ECM_JOINTS if arm == "ECM" else PSM_JOINTS[:-1] if separate_jaw else PSM_JOINTS
    known = {"joint": joints, "jaw": ("jaw",)}.get(kind, ())
    names = [*known, *(f"{kind}_{row + 1}" for row in range(len(known), count))]
    return [f"{arm}/{name}" for name in names[:count]]
