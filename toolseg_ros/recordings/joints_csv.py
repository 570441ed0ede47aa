"""`joints.csv`: a row for each frame and a column for each joint, as spreadsheets save it."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from toolseg_ros.arrays import Floats
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import IMAGE_SUFFIXES, frame_key, has_suffix
from toolseg_ros.recordings.joint_table import JointTable

_CHANNEL = re.compile(r"/?(psm\d|ecm)\s*/\s*(?:outer_)?(\w[\w ]*(?:/velocity)?)", re.IGNORECASE)
_ABSENT = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}


def read_joints_csv(path: Path) -> JointTable:
    """Read a table headed `frame,PSM1/yaw,...`, in radians and metres. Other columns are left."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    start, delimiter = _find_header(lines, path)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    header = [cell.strip() for cell in next(reader)]
    key_column = [cell.lower() for cell in header].index("frame")
    channels = _channels(header, path)
    rows: dict[str, Floats] = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells == header or cells[0].startswith("#"):
            continue
        place = f"{path}, line {start + reader.line_num}"
        if any(cells[len(header) :]):
            raise ToolsegError(f"{place} has more cells than the header: are decimals written 0,5?")
        cells += [""] * (len(header) - len(cells))
        if all(cells[column].lower() in _ABSENT for column in channels):
            continue
        values = np.array([_number(cells[column], place) for column in channels], np.float32)
        earlier = rows.setdefault(_key(cells[key_column]), values)
        if not np.array_equal(earlier, values, equal_nan=True):
            raise ToolsegError(f"{place} gives frame '{cells[key_column]}' a second set of values")
    return JointTable.of_file(path, list(channels.values()), rows)


def _find_header(lines: list[str], path: Path) -> tuple[int, str]:
    """Return the header's line number, below any title, and the delimiter that it uses."""
    for number, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            cells = [cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)]
            if "frame" in cells and any(map(_CHANNEL.match, cells)):
                return number, delimiter
    raise ToolsegError(
        f"{path} has no header such as 'frame,PSM1/yaw,PSM1/pitch': add one, and save as CSV UTF-8"
    )


def _channels(header: list[str], path: Path) -> dict[int, str]:
    """Map column number to channel."""
    channels: dict[int, str] = {}
    for column, cell in enumerate(header):
        if not _CHANNEL.match(cell):
            continue
        match = _CHANNEL.fullmatch(re.sub(r"\s*[(\[](rad|m)(/s)?[)\]]$", "", cell))
        if match is None:
            raise ToolsegError(f"{path}: name the column '{cell}' ARM/joint, in radians or metres")
        channel = f"{match[1].upper()}/{match[2].lower().replace(' ', '_')}"
        if channel in channels.values():
            raise ToolsegError(f"{path} has two columns for {channel}")
        channels[column] = channel
    return channels


def _key(cell: str) -> str:
    """Undo what spreadsheets and scripts do to a frame's name: `'007`, `7.0`, `007.png`."""
    name = Path(cell).stem if has_suffix(Path(cell), IMAGE_SUFFIXES) else cell
    number = re.fullmatch(r"'?(\d+)([.,]00?)?", name)
    return frame_key(number[1] if number else name)


def _number(cell: str, place: str) -> float:
    if cell.lower() in _ABSENT:
        return math.nan
    try:
        # No joint value comes near a thousand, so a comma can only be a decimal mark.
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.inf
    if math.isinf(value):
        raise ToolsegError(f"{place}: '{cell}' is not a number; leave absent values empty")
    return value
