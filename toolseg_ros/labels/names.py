"""From the names that tools and people give masks to the frames that they are for."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from toolseg_ros.labels.listing import IMAGE_SUFFIXES, frame_key

_WORD = r"mask|gt|label|seg|segmentation|annotation|ground_?truth"
_DECORATIONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"[_ .-]({_WORD})s?$",
        rf"^({_WORD})s?[_ .-]",
        r"^[0-9a-f]{8}-",  # Label Studio's uploads.
        r"_(png|jpe?g|bmp)\.rf\.[0-9a-z]+$",  # Roboflow's exports.
    )
]


def spellings(written: str, numbered: bool = False) -> Iterator[str]:
    """Yield the `frame_key`s that a file's name may stand for, the most literal first.

    `numbered` is for frames that count from 0, where CVAT calls frame 12 `frame_000012`.
    """
    name = PurePosixPath(written.replace("\\", "/")).name
    names = [*_without_suffixes(name), name]
    for decoration in _DECORATIONS:
        bare = [decoration.sub("", each) for each in names if decoration.search(each)]
        names += [each for name in bare for each in (*_without_suffixes(name), name)]
    if numbered:
        names += [name.removeprefix("frame_") for name in names]
    return map(frame_key, names)


def frame_of(written: str, is_frame: Callable[[str], object]) -> str | None:
    """Return the key of the frame that a file's name stands for, if there is one."""
    return next(filter(is_frame, spellings(written, numbered=bool(is_frame("0")))), None)


def _without_suffixes(name: str) -> Iterator[str]:
    while name.lower().endswith(IMAGE_SUFFIXES):
        name = name.rpartition(".")[0]
        yield name
