"""A recording together with its label store: what every `toolseg label` command works on."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import (
    Annotation,
    Label,
    LabelError,
    LabelStore,
    Manifest,
    MaskFolder,
    check_picture,
    entries,
    frame_key,
    images_by_frame,
    inside,
)
from toolseg_ros.outputs import check_outputs, is_store
from toolseg_ros.recordings import ReadOptions, Recording, open_recording
from toolseg_ros.stream import Frame, JointLayout

Item = TypeVar("Item")

_DEFAULTS = ReadOptions()
_PICTURES_CHECKED = 12

logger = logging.getLogger(__name__)


class LabelledRecording:
    """Gives each frame's label as it is now, whether or not it would count in a score.

    If `options.labels` is a folder, that is the store, and the recording's own labels play no part.
    """

    def __init__(self, path: Path, options: ReadOptions = _DEFAULTS, writes: bool = True) -> None:
        chosen = None
        if options.labels is not None:
            bare = replace(options, labels=None, read_labels=False)
            if not open_recording(path, bare).has_topic(options.labels):
                chosen = Path(options.labels).expanduser()
                _check_folder(chosen, writes)
                options = options if any(map(images_by_frame, [chosen, *inside(chosen)])) else bare
        self.recording = open_recording(path, options)
        self._inputs = [path, *self.recording.files()]
        self.labels, place = self.recording.labels, self.recording.store_place
        manifest = Manifest(chosen) if chosen else self.labels.store or Manifest(place.free())
        own = {} if chosen and is_store(chosen) else self.labels.own
        self.store = LabelStore(manifest, own, place.view)
        if writes:
            self.store.check_view()
        # Files are read as they are at the time, so frames need carry only a topic's masks.
        self.recording.labels = replace(self.labels, folder=MaskFolder(), store=None)

    def frames(self, keys: Collection[str]) -> Iterator[Frame]:
        """Yield the frames with these `frame_key`s in order, and decode no others."""
        return self.recording.frames(JointLayout(()), lambda name: frame_key(name) in keys)

    def in_range(self, by_key: dict[str, Item]) -> dict[str, Item]:
        """Leave out what belongs to the frames that `--frames` leaves out."""
        return in_range(self.recording, by_key)

    def annotation(self, frame: Frame, label: Label) -> Annotation | None:
        """Decode a label of this frame, at the label's own size. None if it is damaged."""
        if label.path is None:
            return Annotation.of(frame)
        try:
            return self.labels.read_file(label, frame.rgb)
        except LabelError:
            if label.rejected:
                return None
            raise
        except (ToolsegError, OSError) as fault:
            logger.warning(f"{label.path} is unreadable ({fault})")
            return None

    def check_pictures(self) -> None:
        """Refuse to add to the store of another recording, such as an earlier one of this name."""
        tied = [each for each in self.store.labels().items() if each[1].picture and each[1].usable]
        sample = dict(spaced(tied, _PICTURES_CHECKED))
        for frame in islice(self.frames(sample), len(sample)):
            check_picture(sample[frame_key(frame.name)], frame)

    def check_output(self, out: Path | None, *inputs: Path | None) -> None:
        """Refuse an output that would replace an input, or later be read as labels."""
        check_outputs([out], [*self._inputs, *inputs], closed=[self.store.folder])

    def summary(self) -> str:
        """Count the labels by origin, in one line."""
        labels = self.store.with_drafts().values()
        counts = Counter("rejected" if label.rejected else str(label) for label in labels)
        counts["flagged"] = sum(label.flagged for label in labels)
        parts = ", ".join(f"{count} {kind}" for kind, count in (+counts).most_common())
        kept = f"What was replaced is kept in {self.store.replaced}\n" * bool(self.store.replaced)
        return f"{kept}Labels of {self.recording.name}: {parts or 'none'}"


def in_range(recording: Recording, by_key: dict[str, Item]) -> dict[str, Item]:
    """Keep what belongs to the frames that a recording reads."""
    if recording.options.frames is None or not by_key:
        return by_key
    return {key: by_key[key] for key in map(frame_key, recording.names) if key in by_key}


def spaced(items: Sequence[Item], count: int) -> list[Item]:
    """Take up to `count`, evenly spaced."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    return [items[place] for place in places]


def _check_folder(folder: Path, writes: bool) -> None:
    if not (folder.parent if writes else folder).is_dir():
        hint = ", nor a place for a folder" if writes else " or folder"
        raise ToolsegError(f"--labels {folder}: no such topic{hint}")
    if writes and (folder.is_file() or entries(folder)) and not is_store(folder):
        raise ToolsegError(
            f"--labels {folder} is not a label store, and will not be written into: "
            "name a new folder, and bring masks in with `toolseg label import`"
        )
