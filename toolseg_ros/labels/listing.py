"""Finding files in folders as people save them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from natsort import natsorted, ns

from toolseg_ros.errors import ToolsegError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")

_DECIMALS = re.compile(r"(?<!\d)(?<!\d[.,])(\d+[.,])(\d+)(?![.,]?\d)")


def has_suffix(path: Path, suffixes: Collection[str]) -> bool:
    """Tell whether the name ends in one of `suffixes`, in either case."""
    return path.name.lower().endswith(tuple(suffixes))


def entries(folder: Path) -> list[Path]:
    """List what is not hidden, with `frame2` before `frame10`. A missing folder holds nothing."""
    return _in_order(folder.iterdir() if folder.is_dir() else ())


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """List the files of one kind, in natural order."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return _in_order(path for path in paths if has_suffix(path, suffixes) and not path.is_dir())


def _in_order(paths: Iterable[Path]) -> list[Path]:
    visible = sorted((path for path in paths if not path.name.startswith(".")), key=str)
    places = {stem: place for place, stem in enumerate(in_order([p.stem for p in visible]))}
    return sorted(visible, key=lambda path: places[path.stem])


def in_order(names: Collection[str]) -> list[str]:
    """Sort by the numbers in the names, with `101.05` before `101.1`."""
    decimals = [match[2] for name in names for match in _DECIMALS.finditer(name)]
    # What ends in 0 and never begins with it is a count: `1.10` after `1.9`, or nanoseconds.
    several = [digits for digits in decimals if len(digits) > 1]
    counts = any(d.endswith("0") for d in several) and not any(d.startswith("0") for d in several)
    width = 0 if counts else max(map(len, decimals), default=0)

    def padded(name: str) -> str:
        return _DECIMALS.sub(lambda match: match[1] + match[2].ljust(width, "0"), name)

    return natsorted(names, key=padded, alg=ns.IGNORECASE)


def frame_key(name: str) -> str:
    """Reduce a frame's name to what pairs it with a mask or a row: `007` and `7` are one frame."""
    return str(int(name)) if name.isdecimal() else unicodedata.normalize("NFC", name)


def images_by_frame(folder: Path) -> dict[str, Path]:
    """Map `frame_key` to image file, in natural order."""
    images: dict[str, Path] = {}
    for path in files_in(folder, IMAGE_SUFFIXES):
        first = images.setdefault(frame_key(path.stem), path)
        if first != path:
            raise ToolsegError(
                f"{first.name} and {path.name} in {folder} name the same frame: keep one of them"
            )
    return images
