"""CVAT's "Segmentation mask 1.1": a colour for each class, which `labelmap.txt` names."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.exchange.archives import Files
from toolseg_ros.labelling.exchange.frames import (
    Delivery,
    Drawing,
    Incoming,
    Outgoing,
    write_file,
    write_image,
)
from toolseg_ros.labels import IGNORE, INSTRUMENT, ClassChoice, ClassMap, read_image
from toolseg_ros.stream import COLOUR, decode_file, open_image
from toolseg_ros.validation import MIB, read_small

LABEL_MAP = "labelmap.txt"

_CLASSES = "SegmentationClass"
_COLOURS = {
    INSTRUMENT: COLOUR,
    "shaft": (0, 114, 178),
    "wrist": (230, 159, 0),
    "jaws": (213, 94, 0),
    IGNORE: (120, 120, 120),
}
_MOST_CLASSES = 255
_LINE = re.compile(r"([^:]+):\s*(?:(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*)?(?::.*)?")


def write_cvat(folder: Path, frames: Iterable[Outgoing]) -> None:
    """Write a data set that CVAT takes whole, or as the annotations of a task.

    An id goes into its class's name, as in `jaws_2`, because CVAT numbers objects anew.
    """
    names, colours = [], {INSTRUMENT: COLOUR}
    for frame in frames:
        names.append(f"{frame.name}\n")
        # Without the objects, CVAT would make a shape of the background too.
        classes, objects = np.zeros_like(frame.rgb), np.zeros_like(frame.rgb)
        for index, (kind, number, mask) in enumerate(frame.by_class(), 1):
            name = f"{kind}_{number}" if number else kind
            colour = colours.setdefault(name, _COLOURS.get(name) or _voc_colour(len(colours)))
            classes[mask > 0], objects[mask > 0] = colour, _voc_colour(index)
        if len(colours) >= _MOST_CLASSES:
            raise ToolsegError(
                f"these parts and ids need over {_MOST_CLASSES} classes, which is the limit of "
                "this format: choose --format png or coco"
            )
        images = {"JPEGImages": frame.rgb, _CLASSES: classes, "SegmentationObject": objects}
        for kind, pixels in images.items():
            write_image(folder / kind / f"{frame.name}.png", pixels)
    write_file(folder / "ImageSets/Segmentation/default.txt", "".join(names).encode())
    lines = [f"{k}:{','.join(map(str, rgb))}::\n" for k, rgb in sorted(colours.items())]
    text = "# label:color_rgb:parts:actions\nbackground:0,0,0::\n" + "".join(lines)
    write_file(folder / LABEL_MAP, text.encode())


def _voc_colour(index: int) -> tuple[int, int, int]:
    """Pascal VOC's palette: the index's bits go to red, green and blue in turn, brightest first."""
    red, green, blue = (
        sum((index >> (3 * turn + channel) & 1) << (7 - turn) for turn in range(3))
        for channel in range(3)
    )
    return red, green, blue


def read_cvat(files: Files, label_map: Path, classes: Sequence[str]) -> Delivery:
    """Read the class masks. A frame that is listed and has none was not drawn on."""
    named, folder = _LabelMap(read_small(label_map, "a label map")), label_map.parent
    masks = {
        file.relative_to(folder / _CLASSES).with_suffix("").as_posix(): file
        for file in files.ending(".png")
        if file.is_relative_to(folder / _CLASSES)
    }
    choice = ClassChoice(classes, lambda: map(named.decode, masks.values()), lambda: named.classes)

    def read(file: Path) -> Drawing:
        found = named.decode(file)
        return Drawing(choice.annotation(found) if found.names else None)

    lists = (file for file in files.ending(".txt") if file.parent.name == "Segmentation")
    lines = (read_small(file, "a list of frames", 8 * MIB).splitlines() for file in lists)
    listed = dict.fromkeys(line.strip() for each in lines for line in each)
    items = [Incoming(f"{name}.png", partial(read, file)) for name, file in masks.items()]
    items += [Incoming(name) for name in listed if name and name not in masks]
    return Delivery("cvat", items, named.classes)


class _LabelMap:
    def __init__(self, text: str) -> None:
        self._names: list[str] = []
        self._by_colour: dict[int, str] = {}
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if line and not line.startswith("#"):
                self._add(number, line)
        named = (name for name in self._names if name.strip("_").lower() == "background")
        self._background = next(named, None) or self._by_colour.get(0, "")
        if not self._background:
            self._by_colour[0] = ""
        self.classes = [name for name in self._names if name != self._background]

    def decode(self, file: Path) -> ClassMap:
        codes, names = self._codes(read_image(file))
        used = np.unique(codes).tolist()
        if strays := [code for code in used if code not in names]:
            colour = ",".join(map(str, strays[0].to_bytes(3, "big")))
            raise ToolsegError(f"its colour {colour} is not in {LABEL_MAP}")
        drawn = [code for code in used if names[code] not in ("", self._background)]
        numbers = np.zeros(codes.shape, np.uint8)
        for number, code in enumerate(drawn, 1):
            numbers[codes == code] = number
        return ClassMap(numbers, [names[code] for code in drawn])

    def _codes(self, data: bytes) -> tuple[NDArray[np.int32], dict[int, str]]:
        """Return a number for each pixel, and the class of each number."""
        rgb = decode_file(data)
        colours = (rgb[..., 0].astype(np.int32) << 16) | (rgb[..., 1].astype(np.int32) << 8)
        colours |= rgb[..., 2]
        with open_image(data) as image:
            # With one channel, a pixel is a line of the map; a palette's colours come first.
            if image.mode in ("L", "P"):
                lines = np.asarray(image).astype(np.int32)
                coloured = image.mode == "P" and np.isin(colours, list(self._by_colour)).all()
                if not coloured and lines.max() < len(self._names):
                    names = dict(enumerate(self._names))
                    return lines, names | ({} if self._background else {0: ""})
        return colours, self._by_colour

    def _add(self, number: int, line: str) -> None:
        match = _LINE.fullmatch(line)
        levels = [int(level) for level in match.groups()[1:] if level] if match else []
        if not match or max(levels, default=0) > 255:
            raise ToolsegError(f"{LABEL_MAP}, line {number}: expected NAME:R,G,B::, not {line!r}")
        if len(self._names) == _MOST_CLASSES:
            raise ToolsegError(f"{LABEL_MAP} is over the limit of {_MOST_CLASSES} classes")
        name = match[1].strip()
        self._names.append(name)
        if levels:
            other = self._by_colour.setdefault(int.from_bytes(bytes(levels), "big"), name)
            if other != name:
                raise ToolsegError(f"{LABEL_MAP} gives {other} and {name} the same colour")
