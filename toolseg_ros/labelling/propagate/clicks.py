"""Clicks on instruments, as people type them or a spreadsheet saves them."""

import csv
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import INSTRUMENT, id_of, spellings
from toolseg_ros.validation import read_small

_COLUMNS = ("frame", "x", "y", "what")
_WHAT = ("what", "instrument", "tool", "arm", "object", "label", "name")
_BACKGROUND = ("background", "bg", "tissue", "not", "no", "false", "negative", "-", "0", "-1")
_FORM = "write FRAME,X,Y, and then perhaps an instrument's name or 'background'"


class Click(NamedTuple):
    """A point in pixels from the top left of a frame."""

    frame: str
    x: float
    y: float
    instrument: str | None
    """None is background. An empty name is an instrument of its own."""
    place: str
    """Where it was typed, for messages."""
    id: int = 0
    """Of a named instrument, and the same in every frame. Otherwise 0."""


def read_clicks(typed: Iterable[str], file: Path | None) -> dict[str, list[Click]]:
    """Gather the clicks of options and of a file, by `frame_key`."""
    clicks = [_click(_cells(text), _COLUMNS, f"--click {text}") for text in typed]
    if file is not None:
        clicks += _file_clicks(file)
    by_frame, ids = defaultdict(list), _ids(click.instrument for click in clicks)
    for click in clicks:
        by_frame[click.frame].append(click._replace(id=ids.get(click.instrument or "", 0)))
    for group in by_frame.values():
        if not by_instrument(group):
            raise ToolsegError(f"{group[0].place}: that frame has no click on an instrument")
    return dict(by_frame)


def by_instrument(clicks: Sequence[Click]) -> list[list[Click]]:
    """Split one frame's clicks. Those on the background go with every instrument."""
    groups: dict[str | int, list[Click]] = defaultdict(list)
    for number, click in enumerate(clicks):
        if click.instrument is not None:
            groups[click.instrument or number].append(click)
    background = [click for click in clicks if click.instrument is None]
    return [group + background for group in groups.values()]


def _ids(names: Iterable[str | None]) -> dict[str, int]:
    """Number the names in order, but for those like `2` and `instrument_2`, which say their ids."""
    given = dict.fromkeys(filter(None, names))
    ids = {name: id_of(name) or id_of(f"{INSTRUMENT}_{name}") for name in given}
    free = [number for number in range(1, 256) if number not in ids.values()]
    unnumbered = [name for name, number in ids.items() if not number]
    if len(unnumbered) > len(free):
        raise ToolsegError("the clicks name over 255 instruments: use one name for each instrument")
    return ids | dict(zip(unnumbered, free, strict=False))


def _file_clicks(path: Path) -> list[Click]:
    lines = read_small(path, "a file of clicks").splitlines()
    clicks = list(_rows([_cells(line) for line in lines], path))
    if not clicks:
        raise ToolsegError(f"{path} holds no clicks: on each line, {_FORM}")
    return clicks


def _rows(rows: list[list[str]], path: Path) -> Iterator[Click]:
    headers = {n: names for n, row in enumerate(rows) if (names := _header(row))}
    start = min(headers, default=0)  # Above a header is a title.
    for n, cells in enumerate(rows[start:], start):
        if any(cells) and n not in headers:
            yield _click(cells, headers.get(start, _COLUMNS), f"{path}, line {n + 1}")


def _header(cells: list[str]) -> list[str] | None:
    names = [re.split(r"[\s_(\[]", cell.lower())[0] for cell in cells]
    names = ["what" if name in _WHAT else name for name in names]
    return names if {"frame", "x", "y"} <= set(names) else None


def _cells(line: str) -> list[str]:
    line = re.sub(r"(^|\s)#.*", "", line.replace("\N{NO-BREAK SPACE}", " "))
    for delimiter in ";\t|,":
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        if len(cells) >= 3 and not re.match(r"\d+:?\s+\(?\d", cells[0]):
            return [cell.strip(' \t"') for cell in cells]
    return re.findall(r"[^\s,;:()]+", line)


def _click(cells: list[str], columns: Sequence[str], place: str) -> Click:
    row = defaultdict(str, zip(columns, cells, strict=False))
    what = _plain(unicodedata.normalize("NFKC", row["what"])).lower().rstrip(".")
    # A second pair of numbers, or decimal commas, would otherwise pass for a name.
    if any(cells[len(columns) :]) or re.match(r"\d\d", what) or not all(row[c] for c in "xy"):
        raise ToolsegError(f"{place} is not one click: {_FORM}")
    x, y = (_pixels(row[axis], place) for axis in "xy")
    frame = next(spellings(_plain(row["frame"])))
    return Click(frame, x, y, None if what in _BACKGROUND else what, place)


def _plain(cell: str) -> str:
    """Undo what spreadsheets do to a whole number: `'007`, `7.0`."""
    return re.sub(r"^'?(-?\d+)([.,]00?)?$", r"\1", cell)


def _pixels(cell: str, place: str) -> float:
    try:
        value = float(cell.removesuffix("px").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or 0 < value < 1 or re.fullmatch(r"\d[.,]\d{3}", cell):
        raise ToolsegError(f"{place}: '{cell}' is not a position in pixels, such as 310")
    return value
