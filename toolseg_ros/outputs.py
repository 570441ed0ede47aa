"""Outputs that appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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
    kill or a full disk leaves nothing that looks finished.
    """
    check_free(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        check_free(path, overwrite)
        draft.replace(path)
