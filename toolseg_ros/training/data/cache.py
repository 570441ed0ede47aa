"""Recordings decoded once, at the network's size, and read back a frame at a time."""

import json
import math
import shutil
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock

from toolseg_ros import __version__
from toolseg_ros.arrays import Joints, Mask, Rgb, Size
from toolseg_ros.cache import cache_folder, digest_value
from toolseg_ros.inference import Preprocessor
from toolseg_ros.labels import fingerprint
from toolseg_ros.models import frame_digests
from toolseg_ros.outputs import staged
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import Canvas, JointLayout, resize_classes, shrink

FORMAT_VERSION = 3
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

    def resized(self, size: Size) -> "Target":
        return Target(shrink(self.mask, size), *(resize_classes(x, size) for x in self[1:]))


class ScoredLabel(NamedTuple):
    """A label at its own size, as `evaluate` scores it."""

    canvas: Canvas
    mask: Mask
    ignore: Mask


class CachedRecording:
    """Pictures and labels stay on disk, so memory does not grow with the recording."""

    def __init__(self, recording: Recording, layout: JointLayout, size: Size) -> None:
        self.name, self.path = recording.name, recording.path
        self.size = size
        wanted = recording.path.resolve(), recording.options, layout, size
        home = cache_folder("frames") / digest_value(wanted)
        stamps = [(path, path.stat()) for path in recording.files()]
        changes = [(path.name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stamps]
        self.fingerprint = digest_value((FORMAT_VERSION, __version__, home.name, changes))
        self._folder = home / self.fingerprint
        home.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(home.with_suffix(".lock")):  # the processes of one machine share the work
            if not self._folder.exists():
                shutil.rmtree(home, ignore_errors=True)  # an earlier state of the source
                with staged(self._folder) as draft:
                    _decode(recording, layout, size, draft)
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
        slot = self._label_slots.get(frame)
        return None if slot is None else Target(*self._read("labels", slot, (3, *self.size[::-1])))

    def scored_label(self, frame: int) -> ScoredLabel:
        with np.load(self._folder / f"{frame}.npz") as file:
            height, width, top, bottom, left, right = file["canvas"].tolist()
            canvas = Canvas((height, width), np.s_[top:bottom, left:right])
            return ScoredLabel(canvas, file["mask"], file["ignore"])

    def looks(self) -> list[bytes]:
        """Return each frame's `fingerprint`, by which a copy of it is known."""
        rows = np.fromfile(self._folder / "looks", np.uint8).reshape(len(self), -1)
        return [row.tobytes() for row in rows]

    def _read(self, name: str, slot: int, shape: tuple[int, ...]) -> Rgb:
        count = int(np.prod(shape))
        return np.fromfile(self._folder / name, np.uint8, count, offset=slot * count).reshape(shape)


def _decode(recording: Recording, layout: JointLayout, size: Size, folder: Path) -> None:
    folder.mkdir()
    index: dict[str, list[object]] = {
        name: [] for name in ("starts", "labelled", "model_labelled", "digests", "scored")
    }
    spacing = math.ceil(recording.label_count / SCORED_FRAMES) or 1
    preprocessor = Preprocessor(layout)
    frames = track(recording.frames(layout), f"Decoding {recording.name}", recording.frame_count)
    with (
        (folder / "pictures").open("wb") as pictures,
        (folder / "labels").open("wb") as labels,
        (folder / "joints").open("wb") as joints,
        (folder / "looks").open("wb") as looks,
    ):
        for number, frame in enumerate(frames):
            prepared = preprocessor.prepare(frame.rgb, frame.joints, frame.starts_window)
            shape, (rows, columns) = prepared.canvas
            index["starts"] += [number] * prepared.reset
            pictures.write(shrink(frame.rgb[rows, columns], size).tobytes())
            joints.write(prepared.joints.tobytes())
            looks.write(fingerprint(frame.rgb))
            if frame.label is None:
                continue
            blank = np.zeros_like(frame.label)
            ignore, parts = (blank if x is None else x for x in (frame.ignore, frame.parts))
            whole = Target(frame.label, ~ignore, parts).resized((shape[1], shape[0]))
            labels.writelines(
                x.tobytes() for x in Target(*(x[rows, columns] for x in whole)).resized(size)
            )
            if len(index["labelled"]) % spacing == 0:
                index["scored"].append(number)
                canvas = [*shape, rows.start, rows.stop, columns.start, columns.stop]
                np.savez_compressed(
                    folder / str(number), canvas=canvas, mask=frame.label, ignore=ignore
                )
            index["labelled"].append(number)
            index["model_labelled"] += [number] * frame.model_labelled
            index["digests"].append(frame_digests(frame))
    (folder / "index.json").write_text(json.dumps(index))
