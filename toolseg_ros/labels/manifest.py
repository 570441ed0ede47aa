"""The record of where each mask in a label store or an export came from.

It is a line of JSON for each change, and only grows. A line is written before its mask and names
the mask by digest, so an interruption at any point leaves each file with its true origin.
"""

import os
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from toolseg_ros.arrays import Mask
from toolseg_ros.cache import digest_bytes
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels.annotation import LAYERS
from toolseg_ros.labels.listing import IMAGE_SUFFIXES, files_in, frame_key, has_suffix
from toolseg_ros.labels.masks import decode_mask
from toolseg_ros.labels.names import spellings
from toolseg_ros.labels.origins import EDITED, MARK_BYTES, Label, Origin, pixel_digest, read_mark
from toolseg_ros.outputs import STORE_MANIFEST, staged
from toolseg_ros.validation import MIB, check_size, describe

EXPORT_MANIFEST = "toolseg-export.jsonl"
LABEL_FOLDERS = ("ground_truth", "masks", "labels")
LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")

_LONGEST_LINE, _LARGEST_EXPORT = MIB, 64 * MIB

Line = TypeVar("Line", bound=BaseModel)
_Digest = Annotated[str, Field(pattern="^[0-9a-f]*$")]


class _Header(BaseModel):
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
    parts: _Digest = ""
    ignore: _Digest = ""
    instruments: _Digest = ""
    picture: Annotated[str, Field(pattern="^([A-Za-z0-9+/]{400})?$")] = ""


class Manifest:
    """What is known of the masks in a folder. Without a manifest, that is what they say."""

    def __init__(self, folder: Path, name: str = STORE_MANIFEST) -> None:
        self.folder, self.path = folder, folder / name
        self._home = folder.parent if folder.name in LABEL_FOLDERS else folder
        exported = self._home / EXPORT_MANIFEST
        if self._home != folder and exported.exists() and not self.path.exists():
            self.path = exported
        if self.path == exported and exported.exists():  # A store's own must always open.
            check_size(exported.stat().st_size, exported, "an export's manifest", _LARGEST_EXPORT)
        self.view: str | None = None
        self.history: defaultdict[str, list[Entry]] = defaultdict(list)
        """By `frame_key`, the oldest first."""
        self.changes = 0
        self._bytes_read = 0
        self.refresh()

    def refresh(self) -> None:
        """Read what has been added since the last look, by this process or another."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            for line in iter(partial(file.readline, _LONGEST_LINE + 1), b""):
                check_size(len(line), f"a line of {self.path}", "a label's record", _LONGEST_LINE)
                if self.view is None:
                    self.view = self._parse(_Header, line).view
                elif line.rstrip().endswith(b"}"):
                    entry = self._parse(Entry, line)
                    self.history[entry.frame].append(entry)
                    self.changes += 1
                else:  # It is being written, or was cut short before its mask was.
                    continue
                self._bytes_read = file.tell()

    def begin(self, view: str) -> None:
        """Make the manifest, if there is none."""
        if not self.path.exists():
            header = _Header(format="toolseg-labels", version=1, view=view)
            with staged(self.path) as draft:
                draft.write_text(header.model_dump_json(), "utf-8")
        self.refresh()

    def record(self, name: str, label: Label, data: bytes, mask: Mask | None) -> None:
        """Add a line about the file `data`, or about the recording's own label if that is empty."""
        kept = {k: v.stem for k, v in label.layers.items() if v == self.layer_path(v.stem)}
        entry = Entry(
            frame=frame_key(name),
            origin=label.origin,
            method=label.method,
            flag=label.flag,
            rejected=label.rejected,
            recipe=label.recipe,
            file=digest_bytes(data) if data else "",
            pixels="" if mask is None else pixel_digest(mask),
            picture=b64encode(label.picture).decode(),
            **kept,
        )
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + entry.model_dump_json(exclude_defaults=True))
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    def label(self, frame: str, path: Path) -> Label:
        """Describe the file that is now at `path`."""
        entries = self.files_of(frame)
        label = None
        with suppress(OSError, ToolsegError), path.open("rb") as file:  # Reading reports damage.
            data = file.read(-1 if entries else MARK_BYTES)
            label = read_mark(data)
            if entries:
                label = self._recorded(data, entries) or label or self._edited(path, entries)
        label = label or Label(Origin.UNKNOWN)
        return replace(label, path=path, layers=label.layers or self._layers_beside(path, label))

    def files_of(self, frame: str) -> list[Entry]:
        """List the entries of the masks and drafts that a frame has had, the newest first."""
        return [entry for entry in reversed(self.history.get(frame, ())) if entry.file]

    def picture_of(self, frame: str) -> bytes:
        """Return the fingerprint that goes with the frame's latest mask, or none."""
        return next((b64decode(entry.picture) for entry in self.files_of(frame)), b"")

    def rejects_own(self, frame: str) -> bool:
        """Tell whether the recording's own label of this frame is rejected."""
        entries = reversed(self.history.get(frame, ()))
        return next((entry.rejected for entry in entries if not entry.file), False)

    def layer_path(self, digest: str) -> Path:
        """Name a layer by its content, so that it changes at one stroke with its mask."""
        return self.folder / "layers" / f"{digest}.png"

    def _recorded(self, data: bytes, entries: list[Entry]) -> Label | None:
        """Find a file's entry by its bytes or, since a program may save it anew, by its pixels."""
        digest = digest_bytes(data)
        entry = next((entry for entry in entries if entry.file == digest), None)
        if entry is None:
            digest = pixel_digest(decode_mask(data))
            entry = next((entry for entry in entries if entry.pixels == digest), None)
        return self._described(entry) if entry else None

    def _edited(self, path: Path, entries: list[Entry]) -> Label:
        last = next((each for each in entries if each.origin is not Origin.DRAFT), entries[0])
        was = self._described(last)
        lossy = self.path.name == EXPORT_MANIFEST and has_suffix(path, LOSSY_SUFFIXES)
        if lossy and was.origin.machine_made:
            return replace(was, as_written=False)  # Saving alone changes such a file's pixels.
        return Label(Origin.PERSON, EDITED, picture=was.picture, layers=was.layers)

    def _described(self, entry: Entry) -> Label:
        layers = {k: self.layer_path(digest) for k in LAYERS if (digest := getattr(entry, k))}
        said = entry.origin, entry.method, entry.flag, entry.rejected, None, entry.recipe
        return Label(*said, b64decode(entry.picture), layers, as_written=True)

    def _layers_beside(self, mask: Path, label: Label) -> dict[str, Path]:
        """Find a mask's layers. Those that a model wrote go only with a machine's mask."""
        found = {}
        for layer, files in self._layer_files.items():
            if key := next((key for key in spellings(mask.name) if key in files), None):
                found[layer] = files[key]
        return {k: v for k, v in found.items() if label.origin.machine_made or not _is_marked(v)}

    @cached_property
    def _layer_files(self) -> Mapping[str, Mapping[str, Path]]:
        listed = {layer: files_in(self._home / layer, IMAGE_SUFFIXES) for layer in LAYERS}
        return {
            layer: {key: file for file in files for key in spellings(file.name)}
            | {frame_key(file.stem): file for file in files}
            for layer, files in listed.items()
            if files
        }

    def _parse(self, kind: type[Line], line: bytes) -> Line:
        try:
            return kind.model_validate_json(line.decode("utf-8-sig", "replace"))
        except ValidationError as error:
            raise ToolsegError(
                f"{self.path} is damaged, or from a newer toolseg ({describe(error)})"
            ) from None


def _is_marked(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # Reading reports damage.
        return read_mark(file.read(MARK_BYTES)) is not None
    return False
