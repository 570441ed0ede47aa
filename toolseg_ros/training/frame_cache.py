"""Recordings decoded once, at the network's size, and read back a frame at a time."""

import json
import shutil
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
from filelock import FileLock

from toolseg_ros import __version__
from toolseg_ros.arrays import Joints, Mask, Rgb, Size
from toolseg_ros.cache import cache_folder
from toolseg_ros.digests import digest_value
from toolseg_ros.inference import Intake
from toolseg_ros.outputs import staged
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import JointLayout, shrink

FORMAT_VERSION = 2


class CachedRecording:
    """Pictures and labels stay on disk, so memory does not grow with the recording."""

    def __init__(self, recording: Recording, layout: JointLayout, size: Size) -> None:
        self.name = recording.name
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
        self._label_slots = {frame: slot for slot, frame in enumerate(self.labelled)}

    def __len__(self) -> int:
        return len(self.joints)

    def window(self, last: int, length: int, spacing: int = 1) -> list[int]:
        """List the frames of a window. The first of its run stands in for missing ones."""
        first = next(run.start for run in self.runs if last in run)
        return [max(first, last - back * spacing) for back in reversed(range(length))]

    def pictures(self, frames: Iterable[int]) -> Rgb:
        return np.stack([self._read("pictures", frame, (*self.size[::-1], 3)) for frame in frames])

    def label(self, frame: int) -> Mask | None:
        """Return each pixel's coverage by an instrument, 0 to 255, if the frame is labelled."""
        slot = self._label_slots.get(frame)
        return None if slot is None else self._read("labels", slot, self.size[::-1])

    def _read(self, name: str, slot: int, shape: tuple[int, ...]) -> Rgb:
        count = int(np.prod(shape))
        return np.fromfile(self._folder / name, np.uint8, count, offset=slot * count).reshape(shape)


def _decode(recording: Recording, layout: JointLayout, size: Size, folder: Path) -> None:
    folder.mkdir()
    index: dict[str, list[int]] = {"starts": [], "labelled": [], "model_labelled": []}
    intake = Intake(layout)
    frames = track(recording.frames(layout), f"Decoding {recording.name}", recording.frame_count)
    with (
        (folder / "pictures").open("wb") as pictures,
        (folder / "labels").open("wb") as labels,
        (folder / "joints").open("wb") as joints,
    ):
        for number, frame in enumerate(frames):
            taken = intake.take(frame.rgb, frame.joints, frame.starts_window)
            if taken.reset:
                index["starts"].append(number)
            (height, width), picture = taken.canvas
            pictures.write(shrink(frame.rgb[picture], size).tobytes())
            joints.write(taken.joints.tobytes())
            if frame.label is not None:
                index["labelled"].append(number)
                index["model_labelled"] += [number] * frame.model_labelled
                label = shrink(frame.label, (width, height))
                labels.write(shrink(label[picture], size).tobytes())
    (folder / "index.json").write_text(json.dumps(index))
