"""What every format takes in and gives out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.labels import Label
from toolseg_ros.stream import encode_png

INSTRUMENT = "instrument"
"""The one class of an export."""


class Outgoing(NamedTuple):
    """A frame to export."""

    name: str
    rgb: Rgb
    mask: Mask
    """Of the picture's size."""
    label: Label


@dataclass(frozen=True)
class Annotation:
    """What a file says of one frame."""

    masks: dict[str, Mask] = field(default_factory=dict)
    """By class. With none, the frame is listed but nobody drew on it."""
    label: Label | None = None
    """Where it came from, if the file says."""
    exact: bool = False
    """False where its tool may have redrawn an outline that nobody touched."""


class Incoming(NamedTuple):
    """A frame to import, not yet decoded."""

    name: str
    """As the tool wrote it, perhaps with folders and suffixes."""
    read: Callable[[], Annotation]


class Delivery(NamedTuple):
    """All that was handed in."""

    format: str
    classes: list[str]
    """Those declared, but for the background."""
    items: list[Incoming]


def write_file(path: Path, data: bytes) -> None:
    """Write a file, and make the folders that it needs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def write_picture(path: Path, rgb: Rgb) -> None:
    """Write a PNG, so that the labeller sees what the model sees."""
    write_file(path, encode_png(rgb))
