"""Recordings decoded once, at the network's size, and read back a frame at a time."""

import fcntl
import json
import math
import os
import shutil
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from filelock import FileLock

from toolseg_ros import __version__
from toolseg_ros.arrays import Joints, Mask, Rgb, Size
from toolseg_ros.cache import cache_folder, digest_value
from toolseg_ros.inference import Preprocessor
from toolseg_ros.labels import LabelStore, decode_mask, fingerprint
from toolseg_ros.models import frame_digests
from toolseg_ros.outputs import staged
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import Canvas, Frame, JointLayout, at_size_of, resize_classes, shrink

FORMAT_VERSION = 4
SCORED_FRAMES = 24
"""Of a recording's labelled frames, evenly spaced: enough to rank weights, and quick on a CPU."""


class Target(NamedTuple):
    """What a frame is to teach, as images of its size."""

    mask: Mask
    """Coverage by an instrument, 0 to 255."""
    trusted: Mask
    """255 where `mask` is to be learnt, and 0 elsewhere."""
    parts: Mask
    """A `Part`, or 0 where there is none or it is not known."""
    ids: Mask
    """A number for each instrument, or 0 likewise."""

    def resized(self, size: Size) -> "Target":
        return Target(shrink(self.mask, size), *(resize_classes(x, size) for x in self[1:]))


class ScoredLabel(NamedTuple):
    """A label at its own size, as `evaluate` scores it."""

    canvas: Canvas
    mask: Mask
    ignore: Mask
    parts: Mask
    draft: Mask | None
    """The model's mask that a person made the label from."""


class Example(NamedTuple):
    """A frame to cache, with what must be known of the original if it is made smaller."""

    frame: Frame
    digests: list[str]
    draft: Path | None


class Excerpt(NamedTuple):
    """Some frames of a recording, to be cached in a new `folder` that the caller deletes."""

    recording: Recording
    examples: Sequence[Example]
    folder: Path


class CachedRecording:
    """Pictures and labels stay on disk, so memory does not grow with the recording."""

    def __init__(self, source: Recording | Excerpt, layout: JointLayout, size: Size) -> None:
        if isinstance(source, Excerpt):
            recording, examples, self._folder = source
            labels = sum(example.frame.label is not None for example in examples)
            _write(examples, labels, layout, size, self._folder)
        else:
            recording, self._folder = source, self._decoded(source, layout, size)
        self.name, self.path = recording.name, recording.path
        self.size, self.fingerprint = size, self._folder.name
        index = json.loads((self._folder / "index.json").read_bytes())
        self.joints: Joints = np.fromfile(self._folder / "joints", np.float32).reshape(
            -1, len(layout)
        )
        self.runs = [range(*ends) for ends in pairwise([*index["starts"], len(self.joints)])]
        """Stretches of frames with no seam or gap inside."""
        self.labelled: list[int] = index["labelled"]
        self.model_labelled: list[int] = index["model_labelled"]
        """Those of `labelled` whose label is a machine's."""
        self.otherwise_labelled = sorted(set(self.labelled) - set(self.model_labelled))
        self.digests: list[list[str]] = index["digests"]
        """The `frame_digests` of each of `labelled`."""
        self.scored: list[int] = index["scored"]
        """Those of `labelled` that validation scores."""
        self.partless: list[int] = index["partless"]
        """Those of `labelled` whose label shows an instrument, but not its parts."""
        self.guessed_parts: dict[int, Mask] = {}
        """By frame, a model's parts for such a label."""
        self._label_slots = {frame: slot for slot, frame in enumerate(self.labelled)}

    def __len__(self) -> int:
        return len(self.joints)

    def window(self, last: int, length: int, spacing: int = 1) -> list[int]:
        """List the frames of a window. The first of its run stands in for missing ones."""
        first = next(run.start for run in self.runs if last in run)
        return [max(first, last - back * spacing) for back in reversed(range(length))]

    def pictures(self, frames: Iterable[int]) -> Rgb:
        return np.stack([self._read("pictures", frame, (*self.size[::-1], 3)) for frame in frames])

    def label(self, frame: int) -> Target | None:
        if (slot := self._label_slots.get(frame)) is None:
            return None
        target = Target(*self._read("labels", slot, (4, *self.size[::-1])))
        if frame in self.guessed_parts:
            unknown = (target.parts == 0) & (target.mask > 127)
            target.parts[unknown] = self.guessed_parts[frame][unknown]
        return target

    def scored_label(self, frame: int) -> ScoredLabel:
        with np.load(self._folder / f"{frame}.npz") as file:
            height, width, top, bottom, left, right = file["canvas"].tolist()
            canvas = Canvas((height, width), np.s_[top:bottom, left:right])
            return ScoredLabel(
                canvas, file["mask"], file["ignore"], file["parts"], file.get("draft")
            )

    def looks(self) -> list[bytes]:
        """Return each frame's `fingerprint`, by which a copy of it is known."""
        rows = np.fromfile(self._folder / "looks", np.uint8).reshape(len(self), -1)
        return [row.tobytes() for row in rows]

    def _decoded(self, recording: Recording, layout: JointLayout, size: Size) -> Path:
        """Find the recording's folder in the user's cache, and fill it if that is out of date."""
        wanted = recording.path.resolve(), recording.options, layout, size
        home = cache_folder("frames") / digest_value(wanted)
        stamps = [(path, path.stat()) for path in recording.files()]
        changes = [(path.name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stamps]
        folder = home / digest_value((FORMAT_VERSION, __version__, home.name, changes))
        home.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(home.with_suffix(".lock")):  # the processes of one machine share the work
            if not folder.exists():
                for earlier in home.glob("[!.]*"):
                    _delete_unless_read(earlier)
                title = f"Decoding {recording.name}"
                frames = track(recording.frames(layout), title, recording.frame_count)
                examples = (_example(frame, recording) for frame in frames)
                with staged(folder) as draft:
                    _write(examples, recording.label_count, layout, size, draft)
            handle = os.open(folder, os.O_RDONLY)
            weakref.finalize(self, os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_SH)
        return folder

    def _read(self, name: str, slot: int, shape: tuple[int, ...]) -> Rgb:
        count = int(np.prod(shape))
        return np.fromfile(self._folder / name, np.uint8, count, offset=slot * count).reshape(shape)


def draft_file(frame: Frame, recording: Recording) -> Path | None:
    """Find the draft that a frame's label was made from."""
    store = recording.labels.store
    if store is None or frame.label is None:
        return None
    return path if (path := LabelStore(store).draft_path(frame.name)).exists() else None


def _example(frame: Frame, recording: Recording) -> Example:
    digests = [] if frame.label is None else frame_digests(frame)
    return Example(frame, digests, draft_file(frame, recording))


def _delete_unless_read(folder: Path) -> None:
    """Delete an earlier state of a recording, unless a training run holds its lock."""
    handle = os.open(folder, os.O_RDONLY)
    with suppress(BlockingIOError):
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder, ignore_errors=True)
    os.close(handle)


def _write(
    examples: Iterable[Example], label_count: int, layout: JointLayout, size: Size, folder: Path
) -> None:
    folder.mkdir()
    index: dict[str, list[object]] = {
        name: []
        for name in ("starts", "labelled", "model_labelled", "partless", "digests", "scored")
    }
    spacing = math.ceil(label_count / SCORED_FRAMES) or 1
    preprocessor = Preprocessor(layout)
    with (
        (folder / "pictures").open("wb") as pictures,
        (folder / "labels").open("wb") as labels,
        (folder / "joints").open("wb") as joints,
        (folder / "looks").open("wb") as looks,
    ):
        for number, (frame, digests, draft) in enumerate(examples):
            prepared = preprocessor.prepare(frame.rgb, frame.joints, frame.starts_window)
            shape, (rows, columns) = prepared.canvas
            index["starts"] += [number] * prepared.reset
            pictures.write(shrink(frame.rgb[rows, columns], size).tobytes())
            joints.write(prepared.joints.tobytes())
            looks.write(fingerprint(frame.rgb))
            if frame.label is None:
                continue
            blank = np.zeros_like(frame.label)
            known = frame.ignore, frame.parts, frame.instruments
            ignore, parts, ids = (blank if x is None else x for x in known)
            whole = Target(frame.label, ~ignore, parts, ids).resized((shape[1], shape[0]))
            labels.writelines(
                x.tobytes() for x in Target(*(x[rows, columns] for x in whole)).resized(size)
            )
            if len(index["labelled"]) % spacing == 0:
                index["scored"].append(number)
                canvas = [*shape, rows.start, rows.stop, columns.start, columns.stop]
                layers: dict[str, Any] = {"mask": frame.label, "ignore": ignore, "parts": parts}
                if draft:
                    layers["draft"] = at_size_of(frame.label, decode_mask(draft.read_bytes()))
                np.savez_compressed(folder / str(number), canvas=canvas, **layers)
            index["labelled"].append(number)
            index["model_labelled"] += [number] * frame.model_labelled
            index["digests"].append(digests)
            index["partless"] += [number] * (
                2 * cv2.countNonZero(parts) < cv2.countNonZero(frame.label)
            )
    (folder / "index.json").write_text(json.dumps(index))
