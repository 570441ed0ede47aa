"""Looking at a recording's labels, with their origins and drafts."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import (
    Label,
    Manifest,
    Origin,
    frame_key,
    images_by_frame,
    pixel_digest,
    prevailing,
)
from toolseg_ros.recordings import ReadOptions, open_recording
from toolseg_ros.stream import Frame, at_size_of, decode_mask_file

_DEFAULTS = ReadOptions()
_DRAFTS = "drafts"


class LabelView:
    """A recording and its label store, as they are now.

    If `options.labels` is a folder, that is the store, and the recording's own labels play no part.
    """

    def __init__(self, recording: Path, options: ReadOptions = _DEFAULTS) -> None:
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
        self._check_folder(chosen is not None)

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

    def read_draft(self, name: str) -> Mask | None:
        """Decode the frame's latest draft, if it has one."""
        path = self._draft_path(name)
        return decode_mask_file(path.read_bytes()) if path.exists() else None

    def made_by_machine(self, name: str, mask: Mask) -> bool:
        """Tell whether this very mask has been a draft or a machine's label of the frame."""
        digest = pixel_digest(mask)
        history = self._manifest.history.get(frame_key(name), ())
        return any(entry.origin.machine_made and entry.pixels == digest for entry in history)

    def _prevailing(self, key: str, path: Path | None) -> Label | None:
        return prevailing(self._manifest, key, self._own.get(key), path)

    def _draft_path(self, name: str) -> Path:
        return self.folder / _DRAFTS / f"{frame_key(name)}.png"

    def _path(self, name: str) -> Path:
        return self._paths.get(frame_key(name), self.folder / f"{name}.png")

    def _check_folder(self, chosen: bool) -> None:
        if chosen and not self.folder.is_dir():
            raise ToolsegError(f"--labels {self.folder}: no such topic or folder")
