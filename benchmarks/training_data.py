"""Lay out what the shipped models learn from: `python -m benchmarks.training_data DATA OUT`.

It needs Debian's packages mate-backgrounds, tuxpaint-data and tuxpaint-stamps-default.
"""

import shutil
from pathlib import Path

import cv2
import numpy as np
import typer
from numpy.random import Generator
from PIL import Image, ImageOps

HAND_HELD = 224
"""The value, in EndoVis's `types/`, of a tool that is not robotic."""
SCORED_EMPTY = {0, 1, 2, 7, 8, 11, 12, 14, 17, 19, 21, 23}
"""Two of the four scenes in `no_instrument/`, whole: the green pegboard and the brain phantom."""
PHOTOGRAPHS = ("backgrounds/mate/nature/*.jpg", "tuxpaint/templates/*.jpg")
THINGS = ("household", "hobbies", "food", "clothes", "vehicles", "sports", "medical", "town")
COLLAGES, SIZE = 400, (448, 352)


def main(data: Path, out: Path, share: Path = Path("/usr/share")) -> None:
    """Write OUT/train/*, and OUT/empty with the pictures of no instrument that are kept out."""
    for source in sorted(data.glob("train/*")):
        folder = shutil.copytree(source, out / "train" / source.name, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        for types in source.glob("types/*"):
            kinds = np.array(Image.open(types))
            _write(folder / "ignore" / f"{types.stem}.png", _doubtful(kinds))
            if len(set(np.unique(kinds)) - {0, HAND_HELD}) > 1:  # Then types tell tools apart.
                _write(folder / "instruments" / f"{types.stem}.png", Image.fromarray(kinds // 32))
    for picture in data.glob("no_instrument/images/*"):
        scored = int(picture.stem[-2:]) in SCORED_EMPTY
        _write_empty(
            out / ("empty" if scored else "train/empty"), picture.stem, Image.open(picture)
        )
    files = [Image.open(path) for each in PHOTOGRAPHS for path in sorted(share.glob(each))]
    photographs = [ImageOps.contain(each.convert("RGB"), (1400, 1400)) for each in files]
    things = [
        path for each in THINGS for path in sorted(share.glob(f"tuxpaint/stamps/{each}/**/*.png"))
    ]
    rng = np.random.default_rng(0)
    for number in range(COLLAGES):
        collage = _collage(photographs[number % len(photographs)], things, rng)
        _write_empty(out / "train/photographs", str(number), collage)


def _doubtful(types: np.ndarray) -> Image.Image:
    """Mark hand-held tools, and the bottom edge, where some labels take in the console's strip."""
    ignored = cv2.dilate((types == HAND_HELD).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    ignored &= (types == 0) | (types == HAND_HELD)
    ignored[-6:] |= (types[-6:] > 0) & (types[-9] == 0)
    return Image.fromarray(ignored * np.uint8(255))


def _collage(photograph: Image.Image, things: list[Path], rng: Generator) -> Image.Image:
    """Strew ordinary things over a part of a photograph."""
    extent = np.array(photograph.size) * np.exp(rng.uniform(-2.5, 0))
    left, top = rng.random(2) * (photograph.size - extent)
    collage = photograph.resize(SIZE, box=(left, top, left + extent[0], top + extent[1]))
    for index in rng.integers(len(things), size=rng.integers(6)):
        side = int(rng.integers(70, 330))
        thing = ImageOps.contain(Image.open(things[index]).convert("RGBA"), (side, side))
        thing = thing.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
        x, y = (rng.random(2) * SIZE - np.array(thing.size) / 2).astype(int).tolist()
        collage.paste(thing, (x, y), thing)
    return collage


def _write_empty(folder: Path, name: str, picture: Image.Image) -> None:
    _write(folder / "images" / f"{name}.png", picture)
    _write(folder / "ground_truth" / f"{name}.png", Image.new("L", picture.size))


def _write(path: Path, image: Image.Image) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, compress_level=1)


if __name__ == "__main__":
    typer.run(main)
