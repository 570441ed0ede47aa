"""A folder of pictures and a folder of masks, for a paint program."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from toolseg_ros.labelling.exchange.archives import Files
from toolseg_ros.labelling.exchange.frames import (
    Delivery,
    Drawing,
    Incoming,
    Outgoing,
    write_file,
    write_image,
)
from toolseg_ros.labels import (
    IMAGE_SUFFIXES,
    LABEL_FOLDERS,
    LAYERS,
    LOSSY_SUFFIXES,
    ClassChoice,
    Manifest,
    classes_in,
    encode_mask,
    frame_key,
    frame_of,
    has_suffix,
    read_label,
)
from toolseg_ros.outputs import is_store

PICTURE_FOLDERS = {"images", "JPEGImages"}

_MASK_FOLDERS = {*LABEL_FOLDERS, "SegmentationClass"}
_OTHER_FOLDERS = {*LAYERS, *PICTURE_FOLDERS}


def write_png(folder: Path, frames: Iterable[Outgoing]) -> None:
    """Write `images/NAME.png` and `masks/NAME.png`, and a folder beside those for each layer."""
    for name, rgb, found, label in frames:
        for kind, pixels in {"images": rgb, **found.layers}.items():
            write_image(folder / kind / f"{name}.png", pixels)
        mask = encode_mask(found.mask, label.origin, label.method)
        write_file(folder / "masks" / f"{name}.png", mask)


def read_png(files: Files, classes: Sequence[str]) -> Delivery:
    """Take a store's masks, or those in a folder named for masks, or all that are no pictures."""
    images = files.ending(*IMAGE_SUFFIXES)
    stores = set(filter(is_store, {path.parent for path in files.paths}))
    masks = [path for path in images if not stores.intersection(path.parents[1:])]
    masks = [path for path in masks if not _OTHER_FOLDERS.intersection(files.name(path).parts)]
    named = [p for p in masks if p.parent in stores or _MASK_FOLDERS & {*files.name(p).parts}]
    masks = named or masks
    choice, manifest_of = ClassChoice(classes, lambda: classes_in(masks)), cache(Manifest)

    def read(path: Path) -> Drawing:
        manifest = manifest_of(path.parent)
        key = frame_of(path.name, manifest.history.__contains__) or frame_key(path.stem)
        label = manifest.label(key, path)
        known = path.parent in stores or (label.as_written and label.origin.machine_made)
        exact = not has_suffix(path, LOSSY_SUFFIXES)
        return Drawing(read_label(label, choice), label if known else None, exact)

    return Delivery("png", [Incoming(str(files.name(p)), partial(read, p)) for p in masks])
