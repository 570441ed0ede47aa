"""Textures. Each is an image of linear red, green and blue, then roughness and metalness."""

import colorsys
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from benchmarks.rendered_tools.instruments import Finish

TILE = 64
BACKDROP = (512, 384)
LABELS = ("ground_truth", "ignore")


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def noise(
    rng: Generator, cells: tuple[int, int], size: tuple[int, int] = (TILE, TILE)
) -> np.ndarray:
    """Return smooth noise of about unit spread. Both pairs give the width first."""
    coarse = rng.standard_normal(cells[::-1], np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def plain(colour: float | np.ndarray, roughness: float, metalness: float = 0.0) -> np.ndarray:
    """Return an even material."""
    return np.full((TILE, TILE, 5), [*np.ones(3) * colour, roughness, metalness], np.float32)


def paint(rng: Generator) -> np.ndarray:
    """Draw the colour of a plastic, a foam or a cloth."""
    saturation = rng.uniform(0.4, 0.95) if rng.random() < 0.75 else rng.uniform(0, 0.15)
    colour = colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.35, 0.95))
    return np.asarray(np.array(colour) ** 2.2)


def plastic(rng: Generator, porous: bool = False) -> np.ndarray:
    """Draw a coloured plastic, or a sponge."""
    tile = plain(paint(rng), 0.9 if porous else rng.uniform(0.2, 0.7))
    tile[..., :3] *= np.exp(noise(rng, (48, 48)) * (0.25 if porous else 0.03))[..., None]
    return tile


def steel(rng: Generator) -> np.ndarray:
    """Draw steel, from polished to brushed, and at times stained with blood or burnt."""
    tint = np.array([1, 0.97, 0.92]) ** rng.uniform(-0.7, 2)
    tile = plain(tint * rng.uniform(0.42, 0.8), rng.uniform(0.2, 0.62), 1)
    tile[..., 3] *= np.exp(noise(rng, (48, 5)) * rng.uniform(0, 0.2))
    tile[..., :3] *= np.exp(noise(rng, (12, 24)) * rng.uniform(0, 0.15))[..., None]
    if rng.random() < 0.18:
        stain = plain(np.array([0.2, rng.uniform(0.01, 0.09), 0.01]) * rng.uniform(0.15, 1.2), 0.35)
        cover = noise(rng, (5, 12)) + 0.4 * noise(rng, (20, 40)) - rng.uniform(0, 1)
        tile += cover.clip(0, 1)[..., None] * (stain - tile)
    return tile


def finishes(rng: Generator) -> dict[Finish, np.ndarray]:
    """Draw the materials of one instrument."""
    shade = log_uniform(rng, 0.004, 0.03) if rng.random() < 0.65 else log_uniform(rng, 0.04, 0.3)
    tube = plain(shade * np.exp(rng.normal(0, 0.05, 3)), rng.uniform(0.25, 0.7))
    tube[..., :3] *= np.exp(noise(rng, (48, 32)) * rng.uniform(0, 0.25))[..., None]
    metal = steel(rng)
    # Cautery instruments have a plastic collar, and often a plastic wrist.
    insulated = rng.random() < 0.35
    return {
        Finish.TUBE: tube,
        Finish.COLLAR: tube if insulated else metal,
        Finish.CABLE: plain(rng.uniform(0.05, 0.4), 0.5, 1),
        Finish.STEEL: tube if insulated and rng.random() < 0.25 else metal,
        Finish.JAW: metal if rng.random() < 0.6 else steel(rng),
    }


class Backdrops:
    """Surfaces to work over, made from a training set's pictures where they show no instrument."""

    def __init__(self, train: Path) -> None:
        self._colour = sorted(train.glob("endovis_*/images/*"))
        self._grey = sorted(train.glob("grey_*/images/*"))
        self._benches = sorted(train.glob("empty/images/*"))
        self._photographs = sorted(train.glob("photographs/images/*"))

    def tissue(self, rng: Generator) -> np.ndarray:
        """Draw wet tissue."""
        paths = self._grey if rng.random() < 0.2 else self._colour
        while True:
            path = paths[rng.integers(len(paths))]
            labels = [path.parents[1] / each / f"{path.stem}.png" for each in LABELS]
            taken = np.max(
                [np.array(Image.open(each).convert("L")) for each in labels if each.exists()],
                axis=0,
            )
            # A frame with no label at all may show an instrument that was missed.
            if not taken.any():
                continue
            taken = cv2.dilate(taken, np.ones((21, 21), np.uint8))
            for _ in range(30):
                extent = (np.array(taken.shape) * rng.uniform(0.45, 0.8, 2)).astype(int)
                top, left = rng.integers(12, taken.shape - extent - 12)
                crop = np.s_[top : top + extent[0], left : left + extent[1]]
                if not taken[crop].any():
                    return _surface(_read(path)[crop], rng.uniform(1.2, 2.2), rng.uniform(0.2, 0.6))

    def bench(self, rng: Generator) -> np.ndarray:
        """Draw a photograph, or a plain cloth or table."""
        kind = rng.random()
        if kind < 0.5:
            paths = self._benches if kind < 0.15 else self._photographs
            picture = _read(paths[rng.integers(len(paths))])
            zoom = BACKDROP[0] / picture.shape[1] * rng.uniform(0.8, 1.6)
            return _surface(picture, zoom, rng.uniform(0.5, 1))
        skin = np.array([0.7, 0.33, 0.25]) ** rng.uniform(0.6, 1.5, 1)
        colour = (paint(rng), skin, np.ones(3) * log_uniform(rng, 0.03, 0.9))[rng.integers(3)]
        grain = sum(noise(rng, (n, n), BACKDROP) * rng.uniform(0, 0.07) for n in (5, 30, 200))
        picture = (np.exp(grain)[..., None] * colour).astype(np.float32)
        return _surface(picture, 1, rng.uniform(0.35, 1))


def _read(path: Path) -> np.ndarray:
    return np.asarray((np.array(Image.open(path).convert("RGB"), np.float32) / 255) ** 2.2)


def _surface(picture: np.ndarray, zoom: float, roughness: float) -> np.ndarray:
    """Centre a picture on the backdrop, and mirror it out to the edges."""
    offset = (np.array(BACKDROP) - zoom * np.array(picture.shape[1::-1])) / 2
    warp = np.column_stack([zoom * np.eye(2), offset])
    surface = np.zeros((*BACKDROP[::-1], 5), np.float32)
    surface[..., :3] = cv2.warpAffine(picture, warp, BACKDROP, borderMode=cv2.BORDER_REFLECT)
    surface[..., :3] *= max(1, 0.12 / (picture.mean() + 1e-3))
    surface[..., 3] = roughness
    return surface
