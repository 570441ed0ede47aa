"""Knowing the files of `toolseg segment` again, so that none is replaced once it was edited."""

import os
import struct
import zlib
from pathlib import Path

from toolseg_ros.cache import digest_bytes
from toolseg_ros.labels import SEGMENT, read_mark

_SEAL, _TABLE = b"toSN", b"toST"  # Private PNG chunks.
_SEAL_START = struct.pack(">I", 16) + _SEAL
_PNG_END = 12  # The bytes of IEND, which follows them.


def sealed(png: bytes, name: str) -> bytes:
    """Add a digest of a PNG and its name, which an edited file or a renamed copy does not match."""
    return png[:-_PNG_END] + _chunk(_SEAL, os.fsencode(name) + png) + png[-_PNG_END:]


def is_own_image(path: Path) -> bool:
    """Tell whether an image is as `toolseg segment` wrote it."""
    if path.suffix != ".png" or not is_plain_file(path):
        return False
    data = path.read_bytes()
    if _SEAL_START in data:
        return data == sealed(_unsealed(data), path.stem)
    return (mark := read_mark(data)) is not None and mark.method == SEGMENT  # from toolseg 0.3.0


def seal_table(table: Path, image: Path) -> None:
    """Keep a table's digest in one of the images that go with it, as CSV has no place for one."""
    png = _unsealed(image.read_bytes())
    png = png[:-_PNG_END] + _chunk(_TABLE, table.read_bytes()) + png[-_PNG_END:]
    image.write_bytes(sealed(png, image.stem))


def is_own_table(table: Path, images: Path) -> bool:
    """Tell whether a table is as it was when it was sealed into an image in the folder `images`."""
    if not is_plain_file(table):
        return False
    seal = _chunk(_TABLE, table.read_bytes())
    return any(seal in path.read_bytes() for path in filter(is_plain_file, images.glob("*.png")))


def is_plain_file(path: Path) -> bool:
    """Tell a file from a link, a folder or a pipe, which toolseg never writes."""
    return path.is_file() and not path.is_symlink()


def _chunk(kind: bytes, content: bytes) -> bytes:
    digest = digest_bytes(content).encode()
    return struct.pack(">I4s16sI", len(digest), kind, digest, zlib.crc32(kind + digest))


def _unsealed(data: bytes) -> bytes:
    return data[: data.rfind(_SEAL_START)] + data[-_PNG_END:]
