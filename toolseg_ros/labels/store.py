"""The label store: a folder beside a recording, with a mask for each frame and a manifest."""

import fcntl
import logging
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.cache import digest_bytes
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels.annotation import Annotation
from toolseg_ros.labels.listing import entries, frame_key, images_by_frame
from toolseg_ros.labels.manifest import Manifest
from toolseg_ros.labels.masks import decode_mask
from toolseg_ros.labels.origins import Label, Origin, encode_mask, pixel_digest
from toolseg_ros.outputs import is_store, staged
from toolseg_ros.stream import at_size_of, encode_png

logger = logging.getLogger(__name__)


class StorePlace:
    """Where a recording's store is, such as `run_labels`. Each view has its own."""

    def __init__(self, recording: Path, camera: str, half: str | None) -> None:
        path = Path(os.path.abspath(recording))  # noqa: PTH100 (beside a link, not its target)
        self._first = path.parent / f"{path.name if path.is_dir() else path.stem}_labels"
        self.view = camera + (f", {half} half" if half else "")

    def existing(self) -> Manifest | None:
        """Return the manifest of this view's store, if there is one."""
        manifests = [Manifest(folder) for folder in self._stores]
        own = [each for each in manifests if each.view == self.view]
        if manifests and not own:
            other = manifests[0]
            logger.info(f"not using {other.folder}: it labels {other.view}, not {self.view}")
        for other in own[1:]:
            logger.warning(f"not using {other.folder}: `toolseg label import` adds it to the first")
        return next(iter(own), None)

    def free(self) -> Path:
        """Name a new store. A folder that someone else made is never taken over."""
        names = (Path(f"{self._first}_{n}") if n > 1 else self._first for n in count(1))
        # Another command may be making the store just now. Its manifest is the first file.
        return next(
            path
            for path in names
            if not (path.is_file() or entries(path))
            or (is_store(path) and Manifest(path).view == self.view)
        )

    def others(self, folders: Iterable[Path]) -> list[Path]:
        """Leave out the folders that are this recording's stores."""
        return [each for each in folders if each.resolve() not in map(Path.resolve, self._stores)]

    def neighbours(self) -> list[Path]:
        """List all stores in the recording's folder."""
        return list(filter(is_store, sorted(self._first.parent.glob("*_labels*"))))

    @cached_property
    def _stores(self) -> list[Path]:
        name = re.compile(re.escape(self._first.name) + r"(_\d+)?")
        return [each for each in self.neighbours() if name.fullmatch(each.name)]


class LabelStore:
    """The store's labels as they are now, laid over those that the recording `own`s.

    Nothing is made until the first write. Each write is whole or absent, several processes may
    write at once, and no write deletes anything that a person made.
    """

    def __init__(
        self, manifest: Manifest, own: Mapping[str, Label] | None = None, view: str = ""
    ) -> None:
        """`view` names the camera and the eye, and is needed only to write."""
        self.manifest, self.folder = manifest, manifest.folder
        self._own, self._view = own or {}, view
        self.replaced: Path | None = None
        """The folder that holds the labels which this object has replaced, if any."""
        self._paths: dict[str, Path] = {}
        self._revisions: dict[str, tuple[int, bytes]] = {}
        self._listed_at = -1
        self._is_locked = False

    def label(self, name: str) -> Label | None:
        """Describe the frame's label, even a rejected one. A machine's gives way to any other."""
        key, path = frame_key(name), self._path(name)
        own = self._own.get(key)
        if own and self.manifest.rejects_own(key):
            own = replace(own, rejected=True)
        stored = self.manifest.label(key, path) if path.exists() and is_store(self.folder) else None
        if stored is None or (own and stored.origin.machine_made and not own.origin.machine_made):
            return own
        return stored

    def labels(self) -> dict[str, Label]:
        """Describe every label, by `frame_key`."""
        self._list()
        found = ((key, self.label(key)) for key in {**self._own, **self._paths})
        return {key: label for key, label in found if label}

    def with_drafts(self) -> dict[str, Label]:
        """Describe every label and, for the frames that have none, every draft."""
        labels = self.labels()
        drafts = {
            k: self.draft(k) for k in images_by_frame(self.folder / "drafts") if k not in labels
        }
        return labels | {key: draft for key, draft in drafts.items() if draft}

    def draft(self, name: str) -> Label | None:
        """Describe the frame's draft, which stays when the frame gets a label."""
        key, path = frame_key(name), self.draft_path(name)
        if not path.exists():
            return None
        self.manifest.refresh()
        picture, layers = self.manifest.picture_of(key), self.manifest.label(key, path).layers
        return Label(Origin.DRAFT, path=path, picture=picture, layers=layers, as_written=True)

    def open_to_machines(self, name: str) -> bool:
        """Tell whether the frame has no label but a machine's, and none that was rejected."""
        label = self.label(name)
        return label is None or (label.replaceable and not label.rejected)

    def machine_made(self, name: str, mask: Mask, exact: bool) -> bool:
        """Tell whether `mask` is a draft or a machine's label of this frame, and nobody's work.

        Unless it is `exact`, it may have been through polygons or JPEG: those move an outline by
        up to two pixels, and some fill holes.
        """
        key, digest = frame_key(name), pixel_digest(mask)
        made = [entry for entry in self.manifest.files_of(key) if entry.origin.machine_made]
        if not made or any(entry.pixels == digest for entry in made):
            return bool(made)
        stored = self.manifest.label(key, self._path(name))
        for path in [self.draft_path(name), *[self._path(name)] * stored.origin.machine_made]:
            with suppress(ToolsegError, OSError):
                original = decode_mask(path.read_bytes())
                if (not exact or original.shape != mask.shape) and _retraces(mask, original):
                    return True
        return False

    def put(self, name: str, annotation: Annotation, label: Label) -> bool:
        """Store a label. Return False if it is a machine's, and gave way."""
        with self.locked():
            if label.origin.machine_made and not self.open_to_machines(name):
                return False
            self._keep(name, self._path(name))
            self._write_label(name, annotation, label)
            return True

    def revise(self, name: str, new: tuple[Annotation, Label] | None) -> None:
        """Replace the frame's label at a person's wish, or with None take it out of the store.

        The label that was there is kept, unless it is only this object's own last revision.
        """
        with self.locked():
            key, path = frame_key(name), self._path(name)
            if self._revisions.pop(key, None) != self._identity(key):
                self._keep(name, path)
            if new is None:
                path.unlink(missing_ok=True)
            else:
                self._write_label(name, *new)
                self._revisions[key] = self._identity(key)

    def put_draft(self, name: str, mask: Mask, picture: bytes, parts: Mask | None = None) -> None:
        """Remember a mask that is handed out for correction, to know it if it comes back."""
        with self.locked():
            path, label = self.draft_path(name), Label(Origin.DRAFT, picture=picture)
            self._keep(name, path)
            self._write(name, Annotation(mask, parts), label, path, path)

    def drop_draft(self, name: str) -> None:
        """Forget the frame's draft, but for its digest."""
        with self.locked():
            self._keep(name, self.draft_path(name))
            self.draft_path(name).unlink(missing_ok=True)

    def set_rejected(self, name: str, rejected: bool) -> None:
        """Reject the frame's label or take that back. No mask is deleted."""
        with self.locked():
            if label := self.label(name):
                path, data, mask = self._path(name), b"", None
                if label.path == path:
                    data = path.read_bytes()
                    with suppress(ToolsegError):  # A damaged file can be rejected too.
                        mask = decode_mask(data)
                self._record(name, replace(label, rejected=rejected), data, mask)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, so that what is looked at here still holds when it is changed."""
        if self._is_locked:
            yield
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            self._is_locked = True
            self.manifest.begin(self._view)
            self.check_view()
            yield
        finally:
            self._is_locked = False
            os.close(folder)

    def check_view(self) -> None:
        """Refuse the store of another camera or eye."""
        if self.manifest.view not in (None, self._view):
            raise ToolsegError(f"{self.folder} labels {self.manifest.view}, not {self._view}")

    def _identity(self, key: str) -> tuple[int, bytes]:
        """Return what changes whenever any program writes the frame's label."""
        path = self._path(key)
        return len(self.manifest.files_of(key)), path.read_bytes() if path.exists() else b""

    def _write_label(self, name: str, new: Annotation, label: Label) -> None:
        old = self._path(name)
        self._write(name, new, label, old, old.with_suffix(".png"))
        self._paths[frame_key(name)] = old.with_suffix(".png")

    def _write(self, name: str, new: Annotation, label: Label, old: Path, path: Path) -> None:
        images = {layer: encode_png(values) for layer, values in new.layers.items()}
        layers = {k: self.manifest.layer_path(digest_bytes(png)) for k, png in images.items()}
        data = encode_mask(new.mask, label.origin, label.method)
        for layer, png in images.items():
            _write_file(layers[layer], png)
        self._record(name, replace(label, layers=layers), data, new.mask)
        if old != path:  # Two files of one frame would be refused.
            old.unlink()
        _write_file(path, data)

    def _keep(self, name: str, path: Path) -> None:
        """Copy a mask into `replaced/`, unless it is to the byte what a machine wrote."""
        if not path.exists():
            return
        key, data = frame_key(name), path.read_bytes()
        files = self.manifest.files_of(key)
        machines = {e.file for e in files if Label(e.origin, e.method).replaceable}
        if digest_bytes(data) in machines:
            return
        if self.replaced is None or (self.replaced / path.name).exists():
            (home := self.folder / "replaced").mkdir(exist_ok=True)
            self.replaced = Path(tempfile.mkdtemp(prefix=time.strftime("%F_%H%M%S_"), dir=home))
            shutil.copymode(home, self.replaced)
        for layer, file in self.manifest.label(key, path).layers.items():
            with suppress(FileNotFoundError):
                _write_file(self.replaced / layer / f"{path.stem}.png", file.read_bytes())
        _write_file(self.replaced / path.name, data)

    def _record(self, name: str, label: Label, data: bytes, mask: Mask | None) -> None:
        self.manifest.record(name, label, data, mask)
        self._listed_at = self.manifest.changes

    def _path(self, name: str) -> Path:
        """Name the frame's file, under the spelling that any process has given it."""
        self.manifest.refresh()
        if self._listed_at != self.manifest.changes:
            self._list()
        return self._paths.get(frame_key(name), self.folder / f"{name}.png")

    def draft_path(self, name: str) -> Path:
        """Name the file of the frame's last draft, which stays when the frame gets a label."""
        return self.folder / "drafts" / f"{frame_key(name)}.png"

    def _list(self) -> None:
        self.manifest.refresh()
        self._paths = images_by_frame(self.folder) if is_store(self.folder) else {}
        self._listed_at = self.manifest.changes


def _write_file(path: Path, data: bytes) -> None:
    with staged(path, overwrite=True) as draft:
        draft.write_bytes(data)


def _retraces(mask: Mask, original: Mask) -> bool:
    original = at_size_of(mask, original)
    outlines, _ = cv2.findContours(original, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for form in (original, cv2.drawContours(original.copy(), outlines, -1, (255,), cv2.FILLED)):
        near = cv2.morphologyEx(form, cv2.MORPH_GRADIENT, np.ones((5, 5)), borderValue=(0,))
        if not ((mask != form) & (near == 0)).any():
            return True
    return False
