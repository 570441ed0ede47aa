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

    def by_class(self) -> Iterator[tuple[str, int, Mask]]:
        """Split it into a shape for each named class and id, or 0. Shapes do not overlap."""
        found, blank = self.annotation, np.zeros_like(self.annotation.mask)
        ignore, parts, ids = (found.layers.get(k, blank) for k in (IGNORE, "parts", "instruments"))
        for name, value in {INSTRUMENT: 0, **PARTS}.items():
            whole = ((found.mask & ~ignore) > 0) & (parts == value)
            for number in np.unique(ids[whole]).tolist():
                yield name, number, (whole & (ids == number)) * np.uint8(255)
        if ignore.any():
            yield IGNORE, 0, ignore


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
