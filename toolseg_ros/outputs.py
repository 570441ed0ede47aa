"""Outputs that appear whole or not at all."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from toolseg_ros.errors import ToolsegError


def check_free(path: Path, overwrite: bool = False) -> None:
    """Refuse a path that holds something. Only a file can be overwritten, never a full folder."""
    if path.is_dir():
        if any(path.iterdir()):
            raise ToolsegError(f"{path} is a folder that is not empty: choose another place")
    elif path.exists() and not overwrite:
        raise ToolsegError(f"{path} exists: choose another name, or pass --overwrite")


@contextmanager
def staged(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a place to write a file or a folder, and move it to `path` if the block succeeds.

    The place has the same name as `path`, inside a hidden `.partial` folder beside it, so a
    kill or a full disk leaves nothing that looks finished. A failure also takes back the
    folders that were made for it.
    """
    check_free(path, overwrite)
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=path.parent) as hidden:
            draft = Path(hidden, path.name)
            yield draft
            check_free(path, overwrite)
            draft.replace(path)
    except BaseException:
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def staged_file(
    path: Path | None, overwrite: bool, inputs: Iterable[Path]
) -> Iterator[Path | None]:
    """Stage a file, if one is asked for. Not even `overwrite` lets it replace one of `inputs`."""
    if path is None:
        yield None
        return
    if path.is_dir():
        raise ToolsegError(f"{path} is a folder: name a file")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ToolsegError(f"{path} is an input of this command: choose another name")
    with staged(path, overwrite) as draft:
        yield draft
