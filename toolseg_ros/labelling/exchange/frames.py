"""What every format takes in and gives out."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.labels import IGNORE, INSTRUMENT, PARTS, Annotation, Label
from toolseg_ros.stream import encode_png


class Outgoing(NamedTuple):
    """A frame to export."""

    name: str
    rgb: Rgb
    annotation: Annotation
    """Of the picture's size."""
    label: Label

    def by_class(self) -> Iterator[tuple[str, Mask]]:
        """Split it into the named classes that it has, which do not overlap."""
        found = self.annotation
        ignore = np.zeros_like(found.mask) if found.ignore is None else found.ignore
        parts = np.zeros_like(found.mask) if found.parts is None else found.parts
        for name, value in {INSTRUMENT: 0, **PARTS}.items():
            if (mask := found.mask & ~ignore & ((parts == value) * np.uint8(255))).any():
                yield name, mask
        if ignore.any():
            yield IGNORE, ignore


class Drawing(NamedTuple):
    """What a file says of one frame."""

    annotation: Annotation | None = None
    """None where the frame is listed, but nobody drew on it."""
    label: Label | None = None
    """Where it came from, if the file says."""
    exact: bool = False
    """False where its tool may have redrawn an outline that nobody touched."""


class Incoming(NamedTuple):
    """A frame to import, not yet decoded."""

    name: str
    """As the tool wrote it, perhaps with folders and suffixes."""
    read: Callable[[], Drawing] = Drawing


class Delivery(NamedTuple):
    """All that was handed in."""

    format: str
    items: list[Incoming]
    classes: Sequence[str] = ()
    """Those that it declares, but for the background."""


def write_file(path: Path, data: bytes) -> None:
    """Write a file, and make the folders that it needs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def write_image(path: Path, pixels: Rgb | Mask) -> None:
    """Write a PNG, so that the labeller sees what the model sees."""
    write_file(path, encode_png(pixels))
