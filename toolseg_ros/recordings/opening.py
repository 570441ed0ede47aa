"""Telling what kind of recording a path holds. Only that kind's libraries get imported."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labels import (
    IMAGE_SUFFIXES,
    LABEL_FOLDERS,
    entries,
    files_in,
    frame_key,
    has_suffix,
)
from toolseg_ros.outputs import is_store
from toolseg_ros.recordings.bag.parts import is_one_bag
from toolseg_ros.recordings.folder.recording import JOINT_FILES, FolderRecording
from toolseg_ros.recordings.kinds import find_named, holds_bag, is_recording, is_video
from toolseg_ros.recordings.recording import EYES, ReadOptions, Recording
from toolseg_ros.recordings.session.index import sidecars
from toolseg_ros.stream import JointLayout

_EXPECTED = "expected a ROS bag, a video, a dvrk_data session or a folder of images"
_FEW_IMAGES = 10  # Among more, it is not worth asking FFmpeg about each one's annotation file.
_DEFAULTS = ReadOptions()


def open_recording(path: Path | str, options: ReadOptions = _DEFAULTS) -> Recording:
    """Open a bag, a video, a dvrk_data session or a folder of images."""
    path = Path(path)
    if not path.exists():
        raise ToolsegError(f"{path} does not exist")
    if path.name in ("metadata.yaml", "index.json"):
        path = path.parent
    return _open_folder(path, options) if path.is_dir() else _open_file(path, options)


def open_recordings(paths: Iterable[Path], options: ReadOptions = _DEFAULTS) -> list[Recording]:
    """Open several, each once, passing over the label stores that `data/*` lists among them.

    With `side_by_side="both"`, each eye is a recording of its own.
    """
    paths = list({os.path.realpath(path): path for path in paths}.values())
    opened = [open_recording(p, options) for p in [p for p in paths if not is_store(p)] or paths]
    check_own_labels(opened)
    return [eye for recording in opened for eye in _each_eye(recording)]


def check_own_labels(recordings: Iterable[Recording]) -> None:
    """Refuse a `--labels` folder whose masks would go to two recordings by their names alone."""
    chosen = {r.path.resolve(): r for r in recordings if r.options.labels and r.labels.chosen}
    owners: dict[Path, Recording] = {}
    for recording in chosen.values() if len(chosen) > 1 else ():
        for mask in recording.labels.tied_by_name(recording.names):
            if (other := owners.setdefault(mask, recording)) is not recording:
                raise ToolsegError(
                    f"the masks in {recording.label_source} fit both {other.name} and "
                    f"{recording.name} by name: give each recording its own folder, such as "
                    f"{recording.path.resolve().stem}_masks, and leave out --labels"
                )


def _each_eye(whole: Recording) -> list[Recording]:
    if len(whole.eyes) == 1:
        return [whole]
    if own := whole.labels.own:  # Reading a labelled frame whole refuses masks of only one eye.
        next(whole.frames(JointLayout(()), lambda name: frame_key(name) in own), None)
    eyes = [open_recording(whole.path, replace(whole.options, side_by_side=eye)) for eye in EYES]
    for recording, eye in zip(eyes, EYES, strict=True):
        recording.name = f"{whole.name} ({eye})"
    return eyes


def _open_file(path: Path, options: ReadOptions) -> Recording:
    if holds_bag(path):
        return _open_bag(path, options)
    if is_video(path):
        return (_open_session if path in sidecars(path.parent) else _open_video)(path, options)
    if has_suffix(path, IMAGE_SUFFIXES):
        raise ToolsegError(f"{path} is a single image: name the folder that holds it")
    raise ToolsegError(f"{path} is not a recording: {_EXPECTED}")


def _open_folder(path: Path, options: ReadOptions) -> Recording:
    if is_store(path):
        raise ToolsegError(f"{path} holds labels: name the recording that they belong to")
    if files_in(path / "images", IMAGE_SUFFIXES):
        return FolderRecording(path, options)
    if sidecars(path):
        return _open_session(path, options)
    if is_one_bag(path):
        return _open_bag(path, options)
    images = len(files_in(path, IMAGE_SUFFIXES))
    inner = [entry for entry in entries(path) if is_recording(entry, by_name=images > _FEW_IMAGES)]
    # A plot or a screenshot among recordings does not make their folder a recording.
    if images > len(inner):
        return FolderRecording(path, options)
    if len(inner) == 1:
        return open_recording(inner[0], options)
    if not inner and find_named([path], JOINT_FILES):
        return FolderRecording(path, options)
    raise ToolsegError(_why_not(path, inner))


def _why_not(folder: Path, inner: list[Path]) -> str:
    inner = inner or [
        entry
        for entry in entries(folder)
        if entry.name not in LABEL_FOLDERS
        and not is_store(entry)
        and files_in(entry, IMAGE_SUFFIXES)
    ]
    if not inner:
        return f"{folder} holds no recording: {_EXPECTED}"
    if len(inner) == 1:
        return f"{folder} is not itself a recording: did you mean {shlex.quote(str(inner[0]))}?"
    return (
        f"{folder} holds {len(inner)} recordings ({some([entry.name for entry in inner])}): "
        f"name one, or all with {shlex.quote(str(folder))}/*"
    )


def _open_bag(path: Path, options: ReadOptions) -> Recording:
    from toolseg_ros.recordings.bag.recording import BagRecording

    return BagRecording(path, options)


def _open_video(path: Path, options: ReadOptions) -> Recording:
    from toolseg_ros.recordings.video.recording import VideoRecording

    return VideoRecording(path, options)


def _open_session(path: Path, options: ReadOptions) -> Recording:
    from toolseg_ros.recordings.session.recording import SessionRecording

    return SessionRecording(path, options)
