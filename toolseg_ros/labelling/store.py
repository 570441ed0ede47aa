"""Writing a recording's labels, into a folder beside it."""

import fcntl
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation.metrics import at_size_of
from toolseg_ros.outputs import staged
from toolseg_ros.recordings.labels import prevailing
from toolseg_ros.recordings.listing import entries, frame_key, images_by_frame
from toolseg_ros.recordings.manifest import Entry, Manifest
from toolseg_ros.recordings.opening import open_recording
from toolseg_ros.recordings.provenance import (
    Label,
    Origin,
    encode_mask,
    file_digest,
    pixel_digest,
)
from toolseg_ros.recordings.recording import ReadOptions
from toolseg_ros.recordings.store_place import is_store
from toolseg_ros.stream.frame import Frame
from toolseg_ros.stream.images import decode_mask_file

_DEFAULTS = ReadOptions()
_DRAFTS = "drafts"


class LabelStore:
    """NAME.png for each frame, and a manifest. Nothing is made until the first write.

    If `options.labels` is a folder, that is the store, and the recording's own labels play no
    part. Each write is whole or absent, and several processes may write at once.
    """

    def __init__(
        self, recording: Path, options: ReadOptions = _DEFAULTS, writing: bool = True
    ) -> None:
        chosen = None
        if options.labels is not None:
            bare = replace(options, labels=None, read_labels=False)
            if not open_recording(recording, bare).has_topic(options.labels):
                chosen = Path(options.labels).expanduser()
                options = options if images_by_frame(chosen) else bare
        self.recording = open_recording(recording, options)
        """Its frames carry the labels that there were when the store was opened."""
        place, labels = self.recording.store_place, self.recording.labels
        self._view = place.view
        self._own = {} if chosen else labels.own
        self.folder = chosen or (labels.store.path.parent if labels.store else place.free())
        self._manifest = Manifest(self.folder)
        self._paths = images_by_frame(self.folder)
        if writing:
            self._check_folder()
        elif chosen and not chosen.is_dir():
            raise ToolsegError(f"--labels {chosen}: no such topic or folder")

    def label(self, name: str) -> Label | None:
        """Describe the frame's label as it is now, even a rejected one."""
        self._manifest.refresh()
        path = self._path(name)
        return self._prevailing(frame_key(name), path if path.exists() else None)

    def labels(self) -> dict[str, Label]:
        """Describe every label, by `frame_key`."""
        self._manifest.refresh()
        self._paths = images_by_frame(self.folder)
        found = ((k, self._prevailing(k, self._paths.get(k))) for k in self._own | self._paths)
        return {key: label for key, label in found if label}

    def with_drafts(self) -> dict[str, Label]:
        """Describe every label and, for the frames that have none, every draft."""
        drafts = images_by_frame(self.folder / _DRAFTS)
        return {k: Label(Origin.DRAFT, path=path) for k, path in drafts.items()} | self.labels()

    def summary(self) -> str:
        """Count the labels by origin, in one line."""
        labels = self.with_drafts().values()
        counts = Counter("rejected" if label.rejected else str(label) for label in labels)
        counts["flagged"] = sum(bool(label.flag) and not label.rejected for label in labels)
        parts = ", ".join(f"{count} {kind}" for kind, count in (+counts).most_common())
        return f"Labels of {self.recording.name}: {parts or 'none'}"

    def mask_of(self, frame: Frame, label: Label | None = None) -> Mask | None:
        """Return a frame's label, or else the one described, at the picture's size."""
        label = label or self.label(frame.name)
        mask = frame.label  # Where there is one, it is cut to the chosen eye already.
        if label and label.path and (mask is None or not label.usable):
            with suppress(ToolsegError, OSError):
                mask = decode_mask_file(label.path.read_bytes())
        return None if mask is None else at_size_of(frame.rgb, mask)

    def check_apart(self, out: Path) -> None:
        """Refuse an output that would later be read as labels."""
        if out.resolve().is_relative_to(self.folder.resolve()):
            raise ToolsegError(f"{self.folder} is for the labels themselves: choose another --out")

    def read(self, name: str) -> Mask | None:
        """Decode the frame's label if it is a file. One on a topic comes with its frame."""
        label = self.label(name)
        return decode_mask_file(label.path.read_bytes()) if label and label.path else None

    def open_to_machines(self, name: str) -> bool:
        """Tell whether the frame has no label but a machine's, and none that was rejected."""
        label = self.label(name)
        return label is None or (label.origin.machine_made and not label.rejected)

    def put(
        self,
        name: str,
        mask: Mask,
        origin: Origin,
        method: str = "",
        flag: str = "",
        recipe: str = "",
    ) -> bool:
        """Store a label, with `flag` as a reason to look at it. False if a machine's gave way."""
        with self._locked():
            if origin.machine_made and not self.open_to_machines(name):
                return False
            path = self._path(name)
            self._write(
                name, mask, Label(origin, method, flag, recipe=recipe), path.with_suffix(".png")
            )
            if path.suffix != ".png":
                path.unlink(missing_ok=True)
            self._paths[frame_key(name)] = path.with_suffix(".png")
            return True

    def put_draft(self, name: str, mask: Mask) -> None:
        """Remember a mask that is handed out for correction, to know it if it comes back."""
        with self._locked():
            self._write(name, mask, Label(Origin.DRAFT), self._draft_path(name))

    def read_draft(self, name: str) -> Mask | None:
        """Decode the frame's latest draft, if it has one."""
        path = self._draft_path(name)
        return decode_mask_file(path.read_bytes()) if path.exists() else None

    def drop_draft(self, name: str) -> None:
        """Forget the frame's draft, but for its digest."""
        self._draft_path(name).unlink(missing_ok=True)

    def made_by_machine(self, name: str, mask: Mask) -> bool:
        """Tell whether this very mask has been a draft or a machine's label of the frame."""
        digest = pixel_digest(mask)
        history = self._manifest.history.get(frame_key(name), ())
        return any(entry.origin.machine_made and entry.pixels == digest for entry in history)

    def set_rejected(self, name: str, rejected: bool) -> None:
        """Reject the frame's label or take that back. No mask is deleted."""
        with self._locked():
            if label := self.label(name):
                path, data, mask = self._path(name), b"", None
                if label.path == path:
                    data = path.read_bytes()
                    with suppress(ToolsegError):  # A damaged file can be rejected too.
                        mask = decode_mask_file(data)
                self._record(name, replace(label, rejected=rejected), data, mask)

    def _prevailing(self, key: str, path: Path | None) -> Label | None:
        return prevailing(self._manifest, key, self._own.get(key), path)

    def _draft_path(self, name: str) -> Path:
        return self.folder / _DRAFTS / f"{frame_key(name)}.png"

    def _path(self, name: str) -> Path:
        return self._paths.get(frame_key(name), self.folder / f"{name}.png")

    def _write(self, name: str, mask: Mask, label: Label, path: Path) -> None:
        data = encode_mask(mask, label.origin, label.method)
        self._record(name, label, data, mask)
        with staged(path, overwrite=True) as draft:
            draft.write_bytes(data)

    def _record(self, name: str, label: Label, data: bytes, mask: Mask | None) -> None:
        entry = Entry(
            frame=frame_key(name),
            origin=label.origin,
            method=label.method,
            flag=label.flag,
            rejected=label.rejected,
            recipe=label.recipe,
            file=file_digest(data) if data else "",
            pixels="" if mask is None else pixel_digest(mask),
        )
        self._manifest.append(entry, self._view)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def _check_folder(self) -> None:
        if not self.folder.parent.is_dir():
            raise ToolsegError(f"--labels {self.folder}: no such topic, nor a place for a folder")
        if self._manifest.view not in (None, self._view):
            raise ToolsegError(f"{self.folder} labels {self._manifest.view}, not {self._view}")
        if not is_store(self.folder) and (self.folder.is_file() or entries(self.folder)):
            raise ToolsegError(
                f"--labels {self.folder} is not a label store, and will not be written into: "
                "name a new folder, and bring masks in with `toolseg label import`"
            )
