"""Claiming a command's outputs before its work, so that a bad path fails at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.outputs import staged


@contextmanager
def claimed(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Stage an output and, on failure, also take back the folders that were made for it."""
    new_folders = [folder for folder in path.parents if not folder.exists()]
    try:
        with staged(path, overwrite) as draft:
            yield draft
    except BaseException:
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def claimed_file(
    path: Path | None, overwrite: bool, inputs: Iterable[Path]
) -> Iterator[Path | None]:
    """Claim a file, if one is asked for. Not even `overwrite` lets it replace one of `inputs`."""
    if path is None:
        yield None
        return
    if path.is_dir():
        raise ToolsegError(f"{path} is a folder: name a file")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ToolsegError(f"{path} is an input of this command: choose another name")
    with claimed(path, overwrite) as draft:
        yield draft
