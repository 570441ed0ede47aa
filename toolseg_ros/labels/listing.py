"""Finding files in folders as people save them."""

import unicodedata
from collections.abc import Collection
from pathlib import Path

from natsort import natsorted, ns

from toolseg_ros.errors import ToolsegError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv")
ROS1_SUFFIXES = (".bag", ".bag.active")
ROS2_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
BAG_SUFFIXES = ROS1_SUFFIXES + ROS2_SUFFIXES


def has_suffix(path: Path, suffixes: Collection[str]) -> bool:
    """Tell whether the name ends in one of `suffixes`, in either case."""
    return path.name.lower().endswith(tuple(suffixes))


def entries(folder: Path) -> list[Path]:
    """List what is not hidden, with `frame2` before `frame10`. A missing folder holds nothing."""
    if not folder.is_dir():
        return []
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return natsorted(sorted(visible), key=lambda path: path.stem, alg=ns.IGNORECASE)


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """List the files of one kind, in natural order."""
    return [path for path in entries(folder) if has_suffix(path, suffixes) and not path.is_dir()]


def frame_key(name: str) -> str:
    """Reduce a frame's name to what pairs it with a mask or a row: `007` and `7` are one frame."""
    return str(int(name)) if name.isdecimal() else unicodedata.normalize("NFC", name)


def images_by_frame(folder: Path) -> dict[str, Path]:
    """Map `frame_key` to image file, in natural order."""
    images: dict[str, Path] = {}
    for path in files_in(folder, IMAGE_SUFFIXES):
        first = images.setdefault(frame_key(path.stem), path)
        if first != path:
            raise ToolsegError(
                f"{first.name} and {path.name} in {folder} name the same frame: keep one of them"
            )
    return images


def holds_bag(path: Path) -> bool:
    """Tell, from names alone, whether `path` is a bag's file or folder."""
    return bool(files_in(path, BAG_SUFFIXES)) if path.is_dir() else has_suffix(path, BAG_SUFFIXES)


def is_recording(path: Path) -> bool:
    """Tell, from names alone, whether `path` is a bag, a video or a folder with `images/`."""
    if not path.is_dir():
        return has_suffix(path, BAG_SUFFIXES + VIDEO_SUFFIXES)
    return (path / "images").is_dir() or bool(files_in(path, BAG_SUFFIXES + VIDEO_SUFFIXES))
