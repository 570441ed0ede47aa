"""The files that were handed in: a folder, a single file, or a zip archive within limits."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from natsort import natsorted

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import IMAGE_SUFFIXES, LARGEST_IMAGE, has_suffix
from toolseg_ros.outputs import room_for
from toolseg_ros.validation import MIB, check_size

LARGEST_TEXT = 64 * MIB
"""For all of the JSON and text files together."""

_TEXT_SUFFIXES = (".json", ".jsonl", ".txt")
_MOST_FILES = 200_000
_FREE_BYTES, _MOST_GROWTH = 1024 * MIB, 20  # Pictures hardly shrink in an archive.


class Files(NamedTuple):
    """The images and text files under `root`, less what is hidden or what macOS adds."""

    root: Path
    paths: list[Path]

    def ending(self, *suffixes: str) -> list[Path]:
        """List the files of one kind."""
        return [path for path in self.paths if has_suffix(path, suffixes)]

    def name(self, path: Path) -> PurePosixPath:
        """Name a file as the user knows it."""
        return PurePosixPath(path.relative_to(self.root))


@contextmanager
def open_files(source: Path) -> Iterator[Files]:
    """List a folder or a single file, or unpack an archive for the time being."""
    if not source.exists():
        raise ToolsegError(f"{source} does not exist")
    if source.is_dir() or not has_suffix(source, [".zip"]):
        yield _listed(source, source)
        return
    with tempfile.TemporaryDirectory() as folder:
        with room_for(f"the files of {source} in {folder}"):
            _unpack(source, Path(folder))
        try:
            yield _listed(Path(folder), source)
        except ToolsegError as fault:
            raise ToolsegError(str(fault).replace(folder, str(source))) from None


def _listed(path: Path, source: Path) -> Files:
    root, found = (path, path.rglob("*")) if path.is_dir() else (path.parent, [path])
    wanted = (file for file in found if _is_wanted(file.relative_to(root)) and file.is_file())
    files = Files(root, natsorted(wanted, key=str))
    _check_text(sum(file.stat().st_size for file in files.ending(*_TEXT_SUFFIXES)), source)
    return files


def _unpack(source: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            if len(archive.infolist()) > _MOST_FILES:
                raise ToolsegError(f"{source} is over the limit of {_MOST_FILES:,} files")
            for member in archive.infolist():
                member.filename = member.filename.replace("\\", "/")
            members = [each for each in archive.infolist() if _is_wanted(Path(each.filename))]
            _check_members(members, source)
            archive.extractall(folder, members)
    except zipfile.BadZipFile:
        raise ToolsegError(f"{source} is not a whole zip archive") from None
    except (zlib.error, RuntimeError, EOFError) as fault:
        raise ToolsegError(f"{source} cannot be unpacked: {fault}") from None


def _check_members(members: list[zipfile.ZipInfo], source: Path) -> None:
    """Go by the stated sizes: `zipfile` unpacks no more than those, a piece at a time."""
    texts = (each for each in members if each.filename.lower().endswith(_TEXT_SUFFIXES))
    _check_text(sum(each.file_size for each in texts), source)
    names = set()
    for member in members:
        check_size(member.file_size, f"{member.filename} in {source}", "an image", LARGEST_IMAGE)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ToolsegError(f"{source} uses an unusual compression: unpack it first")
        if member.filename in names:
            raise ToolsegError(f"{source} holds two files named {member.filename}")
        names.add(member.filename)
    largest = _FREE_BYTES + _MOST_GROWTH * source.stat().st_size
    if sum(member.file_size for member in members) > largest:
        raise ToolsegError(f"{source} unpacks to over {largest // MIB} MiB: unpack it first")


def _check_text(size: int, source: Path) -> None:
    check_size(size, f"the JSON and text in {source}", "labels", LARGEST_TEXT)


def _is_wanted(path: Path) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    return not hidden and has_suffix(path, IMAGE_SUFFIXES + _TEXT_SUFFIXES)
