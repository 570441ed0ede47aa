"""Joint values that come ready aligned, one row a frame, and the CSV files that hold them."""

import csv
import logging
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from toolseg_ros.arrays import ArmJoints, Floats, Joints
from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labels import IMAGE_SUFFIXES, frame_key, has_suffix
from toolseg_ros.robot import check_units
from toolseg_ros.stream import JointLayout, source_channels
from toolseg_ros.validation import MIB, read_small

_CHANNEL = re.compile(r"/?(psm\d|ecm)\s*/\s*(?:outer_)?(\w[\w ]*(?:/velocity)?)", re.IGNORECASE)
_LARGEST_CSV = 256 * MIB  # Four hours of three arms at 60 Hz, with ten digits a value.
_ABSENT = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JointTable:
    """Rows by `frame_key`. The default table has no channel and no row."""

    layout: JointLayout = field(default_factory=lambda: JointLayout(()))
    rows: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of_file(cls, path: Path, columns: list[str], rows: Mapping[str, Floats]) -> "JointTable":
        """Keep the columns that are joint channels, warn of the others, and check the units."""
        kept = [index for index, column in enumerate(columns) if _is_channel(column)]
        if others := [column for index, column in enumerate(columns) if index not in kept]:
            logger.warning(f"{path}: leaving out {some(others)}, which no dVRK arm has as a joint")
        layout = JointLayout(tuple(columns[index] for index in kept))
        values = np.reshape([*rows.values()], (len(rows), len(columns)))[:, kept]
        try:
            check_units(layout, values)
        except ToolsegError as fault:
            raise ToolsegError(f"{path}: {fault}") from None
        return cls(layout, dict(zip(rows, values, strict=True)))

    def joints(self, name: str, layout: JointLayout) -> Joints:
        """Return the values for the frame `name` in `layout`, with NaN for what is absent."""
        row = self.rows.get(frame_key(name))
        values = {} if row is None else dict(zip(self.layout.channels, row, strict=True))
        sources = source_channels(self.layout.arms, layout)
        return np.array([values.get(channel, np.nan) for channel in sources], np.float32)

    def arm_joints(self, name: str) -> ArmJoints:
        """Return the values for the frame `name`, under each arm's own name."""
        row = self.rows.get(frame_key(name))
        return {} if row is None else self.layout.by_arm(row)

    def delayed(self, lag: float) -> "JointTable":
        """Give each frame of a video the values from `lag` frames before it."""
        whole, part = int(lag), np.float32(lag % 1)
        rows = {}
        for number in map(int, filter(str.isdecimal, self.rows)):
            if (row := self.rows.get(str(number - whole))) is not None:
                earlier = self.rows.get(str(number - whole - 1), row) if part else row
                rows[str(number)] = row + part * (earlier - row)
        return JointTable(self.layout, rows)


def _is_channel(name: str) -> bool:
    try:
        return bool(JointLayout((name,)))
    except ToolsegError:
        return False


def read_joints_csv(path: Path, frames: Collection[str]) -> JointTable:
    """Read a table headed `frame,PSM1/yaw,...`, in radians and metres. Other columns are left.

    `frames` are the `frame_key`s of the recording.
    """
    lines = re.split(r"\r\n?|\n", read_small(path, "a table of joint values", _LARGEST_CSV))
    start, delimiter = _find_header(lines, path)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    header = [cell.strip() for cell in next(reader)]
    key_column = [cell.lower() for cell in header].index("frame")
    channels = _channels(header, path)
    rows: dict[str, Floats] = {}
    known = {_plain(frame): frame for frame in frames} | {frame: frame for frame in frames}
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
        name = _frame_name(cells[key_column])
        earlier = rows.setdefault(known.get(name) or known.get(_plain(name), name), values)
        if not np.array_equal(earlier, values, equal_nan=True):
            raise ToolsegError(f"{place} gives frame '{cells[key_column]}' a second set of values")
    table = JointTable.of_file(path, list(channels.values()), rows)
    _check_frames(table, frames, path)
    return table


def _check_frames(table: JointTable, frames: Collection[str], path: Path) -> None:
    missing = [frame for frame in frames if frame not in table.rows]
    strays = table.rows.keys() - frames
    if missing and strays and len(missing) == len(frames):
        raise ToolsegError(
            f"{path} names none of the frames ({some(frames)}): its own are {some(table.rows)}"
        )
    if missing == ["0"] and strays == {str(len(frames))}:
        raise ToolsegError(f"{path} counts the frames from 1, but the first is 0: subtract 1")
    if missing:
        logger.warning(
            f"{path} has no values for {len(missing)} of {len(frames)} frames "
            f"({some(missing)}): their joints are absent"
        )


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


def _frame_name(cell: str) -> str:
    """Undo what spreadsheets and scripts add to a frame's name: `'007`, `007.png`."""
    name = Path(cell).stem if has_suffix(Path(cell), IMAGE_SUFFIXES) else cell
    return frame_key(name.removeprefix("'"))


def _plain(name: str) -> str:
    """Spell a number one way, since spreadsheets add and drop zeros: `7.0`, `101,10`."""
    number = re.fullmatch(r"(\d+)[.,](\d*?)0*", name)
    return f"{frame_key(number[1])}.{number[2]}".removesuffix(".") if number else name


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
