"""The record of where each mask in a label store came from.

It is a line of JSON for each change, and only grows. A line is written before its mask and names
the mask by digest, so an interruption at any point leaves each file with its true origin.
"""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from toolseg_ros.digests import digest_bytes
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels.provenance import MARK_BYTES, Label, Origin, pixel_digest, read_mark
from toolseg_ros.outputs import staged
from toolseg_ros.stream import decode_mask_file
from toolseg_ros.validation import describe

MANIFEST = "toolseg-labels.jsonl"

Line = TypeVar("Line", bound=BaseModel)


class Header(BaseModel):
    """The first line."""

    format: Literal["toolseg-labels"]
    version: Literal[1]
    view: str
    """Which pictures the masks fit: two eyes share their frames' names."""


class Entry(BaseModel):
    """One change. Without digests, it is about a label that the recording itself holds."""

    frame: str
    origin: Origin
    method: str = ""
    flag: str = ""
    rejected: bool = False
    recipe: str = ""
    file: str = ""
    pixels: str = ""

    def label(self, path: Path | None = None) -> Label:
        return Label(self.origin, self.method, self.flag, self.rejected, path, self.recipe)


class Manifest:
    """A folder's manifest, which is empty if the folder has none."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / MANIFEST
        self.view: str | None = None
        self.history: defaultdict[str, list[Entry]] = defaultdict(list)
        """By `frame_key`, the newest first."""
        self._bytes_read = 0
        self.refresh()

    def refresh(self) -> None:
        """Read what has been added since the last look, by this process or another."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            for line in map(bytes.strip, file):
                if self.view is None:
                    self.view = self._parse(Header, line).view
                elif line.endswith(b"}"):  # Any other was cut short, before its mask was written.
                    entry = self._parse(Entry, line)
                    self.history[entry.frame].insert(0, entry)
            self._bytes_read = file.tell()

    def append(self, entry: Entry, view: str) -> None:
        """Add a line, making the manifest for `view` if there is none."""
        if not self.path.exists():
            header = Header(format="toolseg-labels", version=1, view=view)
            with staged(self.path) as draft:
                draft.write_text(header.model_dump_json(), "utf-8")
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + entry.model_dump_json(exclude_defaults=True))
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    def label(self, frame: str, path: Path) -> Label:
        """Tell where the file that is now at `path` came from."""
        entries = [entry for entry in self.history.get(frame, ()) if entry.file]
        mark = None
        with suppress(OSError, ToolsegError), path.open("rb") as file:  # Reading reports damage.
            data = file.read(-1 if entries else MARK_BYTES)
            mark = read_mark(data)
            if entries:
                if entry := _entry_of(data, entries):
                    return entry.label(path)
                mark = mark or Label(Origin.PERSON, "edited")
        return replace(mark or Label(Origin.UNKNOWN), path=path)

    def rejects_own(self, frame: str) -> bool:
        """Tell whether the recording's own label of this frame is rejected."""
        return next((e.rejected for e in self.history.get(frame, ()) if not e.file), False)

    def _parse(self, kind: type[Line], line: bytes) -> Line:
        try:
            return kind.model_validate_json(line.decode("utf-8-sig", "replace"))
        except ValidationError as error:
            raise ToolsegError(
                f"{self.path} is damaged, or from a newer toolseg ({describe(error)})"
            ) from None


def _entry_of(data: bytes, entries: list[Entry]) -> Entry | None:
    """Find a file's entry by its bytes or, since a program may save it anew, by its pixels."""
    digest = digest_bytes(data)
    if entry := next((entry for entry in entries if entry.file == digest), None):
        return entry
    digest = pixel_digest(decode_mask_file(data))
    return next((entry for entry in entries if entry.pixels == digest), None)
