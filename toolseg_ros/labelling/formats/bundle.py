"""The files of a folder or of a zip archive, which is never unpacked."""

import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from natsort import natsorted

from toolseg_ros.errors import ToolsegError

_LARGEST_MEMBER = 2**29  # Bytes.


class Bundle(NamedTuple):
    """Files by their paths inside `path`."""

    path: Path
    readers: dict[str, Callable[[], bytes]]

    def files(self, suffixes: Collection[str]) -> list[PurePosixPath]:
        """List the files of one kind, less what is hidden and what macOS adds to an archive."""
        paths = (PurePosixPath(name) for name in natsorted(self.readers))
        return [
            path
            for path in paths
            if path.suffix.lower() in suffixes
            and not any(part.startswith((".", "__MACOSX")) for part in path.parts)
        ]

    def read(self, file: PurePosixPath) -> bytes:
        return self.readers[str(file)]()

    def text(self, file: PurePosixPath) -> str:
        return self.read(file).decode("utf-8-sig", "replace")


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """Open a folder, a zip archive or a single file."""
    if not path.exists():
        raise ToolsegError(f"{path} does not exist")
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        yield Bundle(path, {file.relative_to(path).as_posix(): file.read_bytes for file in files})
    elif path.suffix.lower() == ".zip":
        try:
            archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise ToolsegError(f"{path} is not a whole zip archive") from None
        with archive:
            members = (member for member in archive.infolist() if not member.is_dir())
            yield Bundle(path, {_name(member): _reader(archive, member) for member in members})
    else:
        yield Bundle(path, {path.name: path.read_bytes})


def _name(member: zipfile.ZipInfo) -> str:
    return str(PurePosixPath(member.filename.replace("\\", "/")))


def _reader(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Callable[[], bytes]:
    def read() -> bytes:
        if member.file_size > _LARGEST_MEMBER:
            raise ToolsegError(
                f"{member.filename} is over the limit of {_LARGEST_MEMBER >> 20} MiB"
            )
        try:
            return archive.read(member)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as fault:
            raise ToolsegError(f"{member.filename} cannot be unpacked: {fault}") from None

    return read
