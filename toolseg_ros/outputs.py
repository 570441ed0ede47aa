"""Outputs that appear whole or not at all, and never at the cost of an input."""

import errno
import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import permutations
from pathlib import Path

from toolseg_ros.errors import ToolsegError

STORE_MANIFEST = "toolseg-labels.jsonl"

_LOCK = ".toolseg-lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NAME_IN_A_RECORDING = re.compile(
    r"images|ground_truth|masks|labels|parts|ignore|instruments|metadata\.yaml|index\.json"
    r"|.*\.(png|jpe?g|bmp|tiff?|webp|mp4|mkv|avi|mov|mcap|db3|bag|zstd|csv|mat)",
    re.IGNORECASE,
)


def check_outputs(
    outputs: Iterable[Path | None],
    inputs: Iterable[Path | None],
    closed: Collection[Path] = (),
) -> None:
    """Refuse outputs that would replace or spoil an input, or each other, under any name.

    `inputs` are the files and folders that the command reads. Such a folder takes no output
    that could be read as a part of it, and a label store takes none at all. `closed` names
    stores that do not exist yet.
    """
    written = [path for path in outputs if path]
    _check_distinct(written)
    read = [path for path in inputs if path]
    folders = {_real(each): each for path in read for each in _folders_of(path)}
    # A link is lost with the folder that it is in, and with the folder that it points into.
    holders = {_real(folder) for folder in {path.parent for path in read}}
    holders |= {_real(path).parent for path in read if path.is_symlink()}
    for path in written:
        place, parent = _real(path), _real(path.parent)
        if (same := _identity(place)) and any(same & _identity(source) for source in read):
            raise ToolsegError(f"{path} is an input of this command: choose another name")
        if any(holder.is_relative_to(place) for holder in holders):
            raise ToolsegError(f"{path} holds an input of this command: choose another place")
        stores = [store for store in closed if place.is_relative_to(_real(store))]
        if stores := stores + list(filter(is_store, (parent, *parent.parents))):
            raise ToolsegError(f"{stores[0]} is for the labels themselves: choose another place")
        for real in filter(parent.is_relative_to, folders):
            # Its name in that folder, and its own name where it would lie beside inputs.
            names = (*parent.relative_to(real).parts, path.name)[0], path.name * (parent in holders)
            if any(map(_NAME_IN_A_RECORDING.fullmatch, names)):
                raise ToolsegError(
                    f"{path} would become a part of {folders[real]}, which is an input of this "
                    "command: choose a place outside it"
                )


def is_store(folder: Path) -> bool:
    """Tell whether `toolseg label` keeps labels in this folder."""
    return (folder / STORE_MANIFEST).is_file()


def check_free(path: Path, overwrite: bool | None = None) -> None:
    """Refuse a path that holds something. Only a file can be overwritten, never a full folder.

    `overwrite` is None where the command has no such option.
    """
    if path.is_dir():
        clear_partials(path)
        if any(path.iterdir()):
            raise ToolsegError(f"{path} is a folder that is not empty: choose another place")
    elif path.exists() and not path.is_file():
        raise ToolsegError(f"{path} is a device or a pipe: name a file")
    elif path.exists() and not overwrite:
        hint = "" if overwrite is None else ", or pass --overwrite"
        raise ToolsegError(f"{path} exists: choose another name{hint}")


@contextmanager
def staged(
    path: Path, overwrite: bool | None = None, owns: Callable[[Path], bool] | None = None
) -> Iterator[Path]:
    """Yield a place to write a file or a folder, and move it to `path` if the block succeeds.

    The place has the same name as `path`, inside a hidden `.partial` folder beside it, so a
    kill or a full disk leaves nothing that looks finished. A failure also takes back the
    folders that were made for it.

    With `overwrite` and `owns`, a folder may be full: the files that `owns` accepts make way
    for the new ones, and all others stay.
    """
    owns = owns if overwrite and path.is_dir() else None
    if owns is None:
        check_free(path, overwrite)
    target = _real(path) if path.is_dir() else path
    new_folders = [folder for folder in target.parents if not folder.exists()]
    try:
        with room_for(path), _partial_folder(target.parent) as hidden:
            draft = hidden / target.name
            yield draft
            if owns is None:
                check_free(path, overwrite)
                draft.replace(target)
            else:
                _replace_own(path, draft, owns)
    except BaseException:
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def staged_file(
    path: Path | None, overwrite: bool, inputs: Iterable[Path | None] = ()
) -> Iterator[Path | None]:
    """Stage a file, if one is asked for. Not even `overwrite` lets it replace one of `inputs`."""
    if path is None:
        yield None
        return
    if path.is_dir():
        raise ToolsegError(f"{path} is a folder: name a file")
    check_outputs([path], inputs)
    with staged(path, overwrite) as draft:
        yield draft


def clear_partials(folder: Path) -> None:
    """Delete the drafts that killed runs left in `folder`. A live run holds a lock on its own."""
    for partial in folder.glob(".*.partial"):
        if not partial.is_symlink():
            with suppress(OSError), (partial / _LOCK).open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(partial)


@contextmanager
def room_for(what: object) -> Iterator[None]:
    """Report a full disk in one line, whichever error a library has wrapped around it."""
    try:
        yield
    except ToolsegError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause and getattr(cause, "errno", None) not in _NO_ROOM:
            cause = cause.__context__
        if not isinstance(cause, OSError):
            raise
        raise ToolsegError(f"there is no room for {what}: {cause.strerror}") from error


def _folders_of(path: Path) -> list[Path]:
    """List the folders that an input stands for: `clip/images` means `clip` too."""
    is_bag_part = path.suffix in (".mcap", ".db3") and path.with_name("metadata.yaml").exists()
    return [path] * path.is_dir() + [path.parent] * (path.name == "images" or is_bag_part)


def _check_distinct(outputs: list[Path]) -> None:
    for one, other in permutations(outputs, 2):
        if _real(one) == _real(other) or _identity(one) & _identity(other):
            raise ToolsegError(f"two outputs both name {one}: give each its own name")
        if _real(one).is_relative_to(_real(other)):
            raise ToolsegError(f"{one} is inside {other}, another output: put it elsewhere")


@contextmanager
def _partial_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    clear_partials(parent)
    hidden = Path(tempfile.mkdtemp(prefix=".", dir=parent))
    try:
        with (hidden / _LOCK).open("w") as lock:
            with suppress(OSError):  # Where a file system has no locks, nothing is cleared.
                fcntl.flock(lock, fcntl.LOCK_EX)
            # Only now, so that no other run ever sees it unlocked.
            hidden = hidden.rename(f"{hidden}.partial")
            yield hidden
    finally:
        shutil.rmtree(hidden, ignore_errors=True)


def _replace_own(folder: Path, draft: Path, owns: Callable[[Path], bool]) -> None:
    own = {path for path in folder.iterdir() if path.is_file() and owns(path)}
    new = {folder / path.name: path for path in draft.iterdir()}
    if foreign := sorted(path for path in new.keys() - own if os.path.lexists(path)):
        raise ToolsegError(f"{foreign[0]} is not as toolseg wrote it: choose another place")
    for path in own:
        path.unlink()
    for path, drafted in new.items():
        drafted.replace(path)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, this lets a loop of links pass.


def _identity(path: Path) -> set[tuple[int, int]]:
    """What all names of one file share. Empty if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return set()
    return {(status.st_dev, status.st_ino)}
