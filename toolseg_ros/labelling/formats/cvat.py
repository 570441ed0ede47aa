"""CVAT's "Segmentation mask 1.1": a colour for each class, which `labelmap.txt` names."""

import io
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.formats.bundle import Bundle
from toolseg_ros.labelling.formats.exchange import (
    INSTRUMENT,
    Annotation,
    Delivery,
    Incoming,
    Outgoing,
    write_file,
    write_picture,
)
from toolseg_ros.stream import COLOUR, decode_file

LABEL_MAP = "labelmap.txt"

_CLASSES = "SegmentationClass"
_FIRST_OBJECT = (128, 0, 0)  # In Pascal VOC's palette.
_LINE = re.compile(r"([^:]+):\s*(?:(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*)?(?::.*)?")


def write_cvat(folder: Path, frames: Iterable[Outgoing]) -> None:
    """Write a data set that CVAT takes whole, or as the annotations of a task."""
    names = []
    for name, rgb, mask, _ in frames:
        names.append(f"{name}\n")
        write_picture(folder / "JPEGImages" / f"{name}.png", rgb)
        # Without the objects, CVAT would make a shape of the background too.
        for kind, colour in ((_CLASSES, COLOUR), ("SegmentationObject", _FIRST_OBJECT)):
            painted = mask[..., None] & np.array(colour, np.uint8)
            write_picture(folder / kind / f"{name}.png", painted)
    write_file(folder / "ImageSets/Segmentation/default.txt", "".join(names).encode())
    instrument = f"{INSTRUMENT}:{','.join(map(str, COLOUR))}::"
    lines = f"# label:color_rgb:parts:actions\nbackground:0,0,0::\n{instrument}\n"
    write_file(folder / LABEL_MAP, lines.encode())


def read_cvat(bundle: Bundle, label_map: PurePosixPath) -> Delivery:
    """Read the class masks. A frame that is listed and has none was not drawn on."""
    classes, root = _LabelMap(bundle.text(label_map)), label_map.parent
    masks = {
        str(file.relative_to(root / _CLASSES).with_suffix("")): file
        for file in bundle.files([".png"])
        if file.is_relative_to(root / _CLASSES)
    }
    lists = (file for file in bundle.files([".txt"]) if file.parent.name == "Segmentation")
    listed = dict.fromkeys(line.strip() for file in lists for line in bundle.text(file).split("\n"))
    items = [Incoming(f"{n}.png", partial(classes.read, bundle, file)) for n, file in masks.items()]
    items += [Incoming(name, Annotation) for name in listed if name and name not in masks]
    return Delivery("cvat", [name for name in classes.names if name != classes.background], items)


class _LabelMap:
    def __init__(self, text: str) -> None:
        self.names: list[str] = []
        self._by_colour: dict[int, str] = {}
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if line and not line.startswith("#"):
                self._add(number, line)
        named = (name for name in self.names if name.strip("_").lower() == "background")
        self.background = next(named, None) or self._by_colour.get(0, "")
        if not self.background:
            self._by_colour[0] = ""

    def read(self, bundle: Bundle, file: PurePosixPath) -> Annotation:
        codes, names = self._codes(bundle.read(file))
        used = np.unique(codes).tolist()
        if strays := [code for code in used if code not in names]:
            colour = ",".join(map(str, strays[0].to_bytes(3, "big")))
            raise ToolsegError(f"its colour {colour} is not in {LABEL_MAP}")
        drawn = (code for code in used if names[code] not in ("", self.background))
        return Annotation({names[code]: (codes == code) * np.uint8(255) for code in drawn})

    def _codes(self, data: bytes) -> tuple[NDArray[np.int32], dict[int, str]]:
        """Return a number for each pixel, and the class of each number."""
        rgb = decode_file(data)
        colours = (rgb[..., 0].astype(np.int32) << 16) | (rgb[..., 1].astype(np.int32) << 8)
        colours |= rgb[..., 2]
        with Image.open(io.BytesIO(data)) as image:
            # With one channel, a pixel is a line of the map; a palette's colours come first.
            if image.mode in ("L", "P"):
                lines = np.asarray(image).astype(np.int32)
                coloured = image.mode == "P" and np.isin(colours, list(self._by_colour)).all()
                if not coloured and lines.max() < len(self.names):
                    return lines, dict(enumerate(self.names)) | ({} if self.background else {0: ""})
        return colours, self._by_colour

    def _add(self, number: int, line: str) -> None:
        match = _LINE.fullmatch(line)
        levels = [int(level) for level in match.groups()[1:] if level] if match else []
        if not match or max(levels, default=0) > 255:
            raise ToolsegError(f"{LABEL_MAP}, line {number}: expected NAME:R,G,B::, not {line!r}")
        name = match[1].strip()
        self.names.append(name)
        if levels:
            other = self._by_colour.setdefault(int.from_bytes(bytes(levels), "big"), name)
            if other != name:
                raise ToolsegError(f"{LABEL_MAP} gives {other} and {name} the same colour")
