"""Telling recordings from other files, without loading a library where the name says enough."""

from collections.abc import Iterable
from pathlib import Path

from toolseg_ros.labels import IMAGE_SUFFIXES, entries, files_in, has_suffix

ROS1_SUFFIXES = (".bag", ".bag.active")
ROS2_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
BAG_SUFFIXES = ROS1_SUFFIXES + ROS2_SUFFIXES
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv")
"""Such a file is meant as a video even if it does not open. Any other is asked of FFmpeg."""
_NO_VIDEO = (*IMAGE_SUFFIXES, *BAG_SUFFIXES, ".csv", ".json", ".mat", ".md", ".txt", ".yaml")


def is_video(path: Path, by_name: bool = False) -> bool:
    """Tell whether `path` is a video file."""
    if has_suffix(path, _NO_VIDEO) or not path.is_file():
        return False
    if (is_named := has_suffix(path, VIDEO_SUFFIXES)) or by_name:
        return is_named
    from toolseg_ros.recordings.video.container import holds_video

    return holds_video(path)


def holds_bag(path: Path) -> bool:
    """Tell whether `path` is a bag's file or folder."""
    return bool(files_in(path, BAG_SUFFIXES)) if path.is_dir() else has_suffix(path, BAG_SUFFIXES)


def is_recording(path: Path, by_name: bool = False) -> bool:
    """Tell whether `path` is a bag, a video, or a folder with one of those or with `images/`."""
    if not path.is_dir():
        return holds_bag(path) or is_video(path, by_name)
    # Names alone, since a folder nearby may hold any number of unrelated files.
    return (path / "images").is_dir() or bool(files_in(path, BAG_SUFFIXES + VIDEO_SUFFIXES))


def find_named(folders: Iterable[Path], names: Iterable[str]) -> Path | None:
    """Return the first of `names` that one of `folders` holds, in either case."""
    found = {path.name.lower(): path for folder in folders for path in entries(folder)}
    return next((found[name] for name in map(str.lower, names) if name in found), None)
