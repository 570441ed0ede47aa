"""Labels drawn over their frames, many to a page or to a picture."""

import io
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.exchange.frames import Outgoing
from toolseg_ros.labels import Label
from toolseg_ros.stream import at_size_of, draw_overlay, encode_jpeg, thumbnail
from toolseg_ros.templating import templates

SUFFIXES = (".html", ".png", ".jpg")

_FIRST_LINE = b"<!DOCTYPE html><!-- toolseg contact sheet -->"
_SIDE, _LINE, _GAP = 384, 18, 8  # Pixels.


class _Tile(NamedTuple):
    name: str
    label: Label
    jpeg: bytes


def write_sheet(path: Path, frames: Iterable[Outgoing], title: str, command: list[str]) -> int:
    """Write a sheet with the flagged frames first, and count them all.

    On a page, ticking a frame adds a verdict to `command`.
    """
    tiles = sorted(map(_tile, frames), key=lambda tile: not tile.label.flagged)
    if not tiles:
        raise ToolsegError(f"{title} has no readable label for any frame")
    if path.suffix.lower() == ".html":
        path.write_text(_page(tiles, title, command), "utf-8", errors="replace")
    else:
        _picture(tiles).save(path, quality=90, compress_level=1)
    return len(tiles)


def is_sheet(path: Path) -> bool:
    """Tell whether the file is a page that `write_sheet` wrote, which holds nobody's work."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_FIRST_LINE)) == _FIRST_LINE


def _tile(frame: Outgoing) -> _Tile:
    picture = thumbnail(frame.rgb, _SIDE)
    overlay = draw_overlay(picture, at_size_of(picture, frame.annotation.mask))
    return _Tile(frame.name, frame.label, encode_jpeg(overlay))


def _page(tiles: list[_Tile], title: str, command: list[str]) -> str:
    page = templates("toolseg_ros.labelling", shell=shlex.quote).get_template("sheet.html")
    return _FIRST_LINE.decode() + page.render(tiles=tiles, title=title, command=shlex.join(command))


def _picture(tiles: list[_Tile]) -> Image.Image:
    images = [Image.open(io.BytesIO(tile.jpeg)) for tile in tiles]
    columns = int(np.ceil(np.sqrt(len(tiles))))
    width, height = _SIDE + _GAP, max(image.height for image in images) + 2 * _LINE + _GAP
    sheet = Image.new("RGB", (columns * width, -(-len(tiles) // columns) * height))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(_LINE - 4)
    for place, (tile, image) in enumerate(zip(tiles, images, strict=True)):
        left, top = place % columns * width, place // columns * height
        sheet.paste(image, (left, top))
        note = ": ".join(filter(None, (str(tile.label), tile.label.flag)))
        colour = "tomato" if tile.label.rejected else "gold" if tile.label.flag else "white"
        pen.rectangle((left, top + image.height, left + width, top + height - 1), "black")
        pen.multiline_text((left + 2, top + image.height), f"{tile.name}\n{note}", colour, font)
        image.close()
    return sheet
