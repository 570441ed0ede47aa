"""A folder of pictures and a folder of masks, for a paint program."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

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
from toolseg_ros.labels import (
    IMAGE_SUFFIXES,
    LABEL_FOLDERS,
    Manifest,
    encode_mask,
    frame_key,
    is_store,
    read_mark,
)
from toolseg_ros.stream import decode_file, decode_mask_file

_MASK_FOLDERS = {*LABEL_FOLDERS, "SegmentationClass"}
_MASK_SHADES, _SHARE_IN_THEM = 12, 0.8  # A mask is flat, but for soft edges and JPEG's ringing.


def write_png(folder: Path, frames: Iterable[Outgoing]) -> None:
    """Write `images/NAME.png` and `masks/NAME.png`."""
    for name, rgb, mask, label in frames:
        write_picture(folder / "images" / f"{name}.png", rgb)
        write_file(folder / "masks" / f"{name}.png", encode_mask(mask, label.origin, label.method))


def read_png(bundle: Bundle) -> Delivery:
    """Take the images in a folder that is named for masks, or else all outside `images/`."""
    files = bundle.files(IMAGE_SUFFIXES)
    manifest = Manifest(bundle.path) if is_store(bundle.path) else None
    if manifest:
        files = [file for file in files if len(file.parts) == 1]
    masks = [file for file in files if _MASK_FOLDERS.intersection(file.parts)]
    masks = masks or [file for file in files if "images" not in file.parts]
    items = [Incoming(str(file), partial(_read, bundle, file, manifest)) for file in masks]
    return Delivery("png", [INSTRUMENT], items)


def _read(bundle: Bundle, file: PurePosixPath, manifest: Manifest | None) -> Annotation:
    data = bundle.read(file)
    mask = decode_mask_file(data)
    shades = np.bincount(decode_file(data)[::2, ::2, 1].ravel())
    if np.sort(shades)[-_MASK_SHADES:].sum() < _SHARE_IN_THEM * shades.sum():
        raise ToolsegError("it looks like a picture, not a mask")
    label = (
        manifest.label(frame_key(file.stem), bundle.path / file) if manifest else read_mark(data)
    )
    return Annotation({INSTRUMENT: mask}, label, exact=file.suffix.lower() == ".png")
