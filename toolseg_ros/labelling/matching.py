"""From the names that tools and people write to a recording's frames."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from natsort import natsorted, ns

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import IMAGE_SUFFIXES, frame_key
from toolseg_ros.wording import some


def spellings(written: str, numbered: bool = False) -> Iterator[str]:
    """Yield the `frame_key`s that a file's name may stand for, the most literal first.

    `numbered` is for a video, whose frame 12 CVAT calls `frame_000012`.
    """
    path = PurePosixPath(written.replace("\\", "/"))
    while path.suffix.lower() in IMAGE_SUFFIXES:
        path = path.with_suffix("")
        yield frame_key(path.name)
    yield frame_key(path.name)
    yield frame_key(re.sub(r"[_ .-]mask$", "", path.name))
    if numbered:
        yield frame_key(path.name.removeprefix("frame_"))


def pick_frames(typed: Iterable[str], known: Collection[str]) -> list[str]:
    """Find the keys in `known` that a user means by names, lists of them, and `FIRST..LAST`."""
    order = natsorted(known, alg=ns.IGNORECASE)
    places = {key: place for place, key in enumerate(order)}

    def find(name: str) -> int | None:
        return next((places[key] for key in spellings(name.strip()) if key in places), None)

    def span(name: str) -> list[str]:
        ends = [find(name)] if find(name) is not None else [find(n) for n in name.split("..", 1)]
        found = [end for end in ends if end is not None]
        return order[min(found) : max(found) + 1] if len(found) == len(ends) else []

    picked, unknown = [], []
    for text in typed:
        for part in [text] if span(text) else re.split(r"[,;\t]", text):
            for name in [part] if span(part) else part.split():
                picked += span(name)
                unknown += [] if span(name) else [name]
    if unknown:
        raise ToolsegError(f"nothing was changed: no label is named {some(unknown)}")
    return list(dict.fromkeys(picked))
