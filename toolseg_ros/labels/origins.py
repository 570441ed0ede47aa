"""Where a label came from, and the mark that a machine's mask carries wherever it is copied."""

import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import numpy as np

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.cache import digest_bytes
from toolseg_ros.labels.fingerprints import fingerprint, same_picture
from toolseg_ros.stream import encode_png

# A private PNG chunk. The capital last letter bids an editor drop it when the pixels change.
_CHUNK = b"toSG"
_AFTER_HEADER = 33  # Bytes of the signature and IHDR, with which every PNG begins.

MARK_BYTES = 256

SEGMENT = "segment"
"""The method of the masks that `toolseg segment` writes."""

EDITED = "edited"
"""The method of a mask that a person changed where it lay."""

CHECKED = "checked"
"""The method of a machine's mask that a person accepted as it was."""

BRUSH = "brush"
"""The method of a mask that a person painted on in the editor."""

CLICKS = "clicks"
"""The method of a mask that SAM changed at a person's clicks. Until accepted it is a model's."""


class Origin(str, Enum):
    """Who or what made a label."""

    PERSON = "person"
    MODEL = "model"
    CHROMA = "chroma"
    SIMULATED = "simulated"
    UNKNOWN = "unknown"
    DRAFT = "draft"
    """A model's mask, handed out to be corrected. It is no label."""

    @property
    def machine_made(self) -> bool:
        """Whether it gives way to any other label, and stays out of scores."""
        return self in (Origin.MODEL, Origin.CHROMA, Origin.DRAFT)


_IN_WORDS = {
    Origin.PERSON: "by a person",
    Origin.SIMULATED: "simulated",
    Origin.UNKNOWN: "of unknown origin",
    Origin.DRAFT: "in draft",
}


@dataclass(frozen=True)
class Label:
    """What is known of one frame's label, short of its pixels."""

    origin: Origin
    method: str = ""
    """How it was made, such as `sam2` or `cvat`."""
    flag: str = ""
    """Why a machine doubts it. It stays until a person accepts or corrects the label."""
    rejected: bool = False
    path: Path | None = None
    """None for a label on a topic."""
    recipe: str = ""
    """A digest of what a machine made it from, by which a run resumes."""
    picture: bytes = b""
    """The fingerprint of the picture that it was made for, where that is known."""
    layers: Mapping[str, Path] = field(default_factory=dict)
    as_written: bool = False
    """toolseg wrote these very pixels, so they have been checked or are a machine's."""

    def shows(self, rgb: Rgb) -> bool:
        """Tell whether this is the picture that it was made for, as far as is known."""
        return not self.picture or same_picture(self.picture, fingerprint(rgb))

    @property
    def usable(self) -> bool:
        """False for a draft, and for a rejected or a flagged label: those count for nothing."""
        return not (self.rejected or self.flag or self.origin is Origin.DRAFT)

    @property
    def replaceable(self) -> bool:
        """Whether a machine made it with no help from a person, and so could make it again."""
        return self.origin.machine_made and self.method != CLICKS

    @property
    def flagged(self) -> bool:
        """Whether a machine's doubt still waits for a person's verdict."""
        return bool(self.flag) and not self.rejected

    def __str__(self) -> str:
        by_machine = f"model-labelled ({self.method or self.origin.value})"
        made = _IN_WORDS.get(self.origin, by_machine)
        return made + ", rejected" * self.rejected


def encode_mask(mask: Mask, origin: Origin, method: str = "") -> bytes:
    """Encode a mask as a PNG, which says so if a machine made it."""
    png = encode_png(mask)
    if not origin.machine_made:
        return png
    body = _CHUNK + f"1 {origin.value} {method}".encode()
    chunk = struct.pack(">I", len(body) - len(_CHUNK)) + body + struct.pack(">I", zlib.crc32(body))
    return png[:_AFTER_HEADER] + chunk + png[_AFTER_HEADER:]


def read_mark(data: bytes) -> Label | None:
    """Return what `encode_mask` wrote into a file, given at least its first `MARK_BYTES`."""
    chunk = data[_AFTER_HEADER:MARK_BYTES]
    size, kind, text = chunk[:4], chunk[4:8], chunk[8:]
    if kind != _CHUNK:
        return None
    _version, origin, method = [*text[: int.from_bytes(size, "big")].split(b" ", 2), b"", b""][:3]
    known = {each.value.encode(): each for each in Origin if each.machine_made}
    return Label(known.get(origin, Origin.MODEL), method.decode(errors="replace"), as_written=True)


def pixel_digest(mask: Mask) -> str:
    """Identify a mask, however it was saved."""
    return digest_bytes(repr(mask.shape).encode() + np.packbits(mask).tobytes())
