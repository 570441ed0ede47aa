"""Writing a recording's labels, into a folder beside it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from toolseg_ros.arrays import Mask
from toolseg_ros.digests import digest_bytes
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.view import LabelView
from toolseg_ros.labels import (
    Entry,
    Label,
    Origin,
    encode_mask,
    entries,
    frame_key,
    is_store,
    pixel_digest,
)
from toolseg_ros.outputs import staged
from toolseg_ros.stream import decode_mask_file


class LabelStore(LabelView):
    """NAME.png for each frame, and a manifest. Nothing is made until the first write.

    Each write is whole or absent, and several processes may write at once.
    """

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

    def drop_draft(self, name: str) -> None:
        """Forget the frame's draft, but for its digest."""
        self._draft_path(name).unlink(missing_ok=True)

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
            file=digest_bytes(data) if data else "",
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

    def _check_folder(self, chosen: bool) -> None:
        if not self.folder.parent.is_dir():
            raise ToolsegError(f"--labels {self.folder}: no such topic, nor a place for a folder")
        if self._manifest.view not in (None, self._view):
            raise ToolsegError(f"{self.folder} labels {self._manifest.view}, not {self._view}")
        if not is_store(self.folder) and (self.folder.is_file() or entries(self.folder)):
            raise ToolsegError(
                f"--labels {self.folder} is not a label store, and will not be written into: "
                "name a new folder, and bring masks in with `toolseg label import`"
            )
