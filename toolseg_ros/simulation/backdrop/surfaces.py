"""The materials of a dry lab: cloth, foam, silicone, wood, plain benches and peg boards."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Floats, Rgb, Size
from toolseg_ros.simulation.noise import any_colour, log_uniform, smooth_noise, white_noise
from toolseg_ros.simulation.painting import blurred, spread, tinted, to_bytes

_DRAPES = np.array([[50, 110, 170], [40, 130, 120], [110, 165, 205], [30, 50, 110], [160, 35, 40]])
_SKINS = np.array([[228, 170, 145], [225, 130, 130], [205, 85, 80], [230, 205, 150]])


def cloth(rng: Generator, size: Size) -> Rgb:
    """Return a drape with folds and a weave."""
    shade = 1 + rng.uniform(0.05, 0.4) * _folds(rng, size)
    pitch = rng.uniform(0.7, 2.4)
    x, y = (np.sin(np.arange(n, dtype=np.float32) * pitch) for n in size)
    weave = x + y[:, None] + white_noise(rng, size)
    colour = (
        rng.choice(_DRAPES) * rng.uniform(0.6, 1.2, 3) if rng.random() < 0.5 else any_colour(rng)
    )
    return tinted(shade * (1 + log_uniform(rng, 0.01, 0.09) * weave), colour)


def foam(rng: Generator, size: Size) -> Rgb:
    """Return a sponge with dark pores."""
    pores = np.minimum(smooth_noise(rng, size, rng.uniform(1.5, 5)), 0.6)
    return tinted(_mottle(rng, size, 0.06) + rng.uniform(0.04, 0.22) * pores, any_colour(rng))


def silicone(rng: Generator, size: Size) -> Rgb:
    """Return a moulded phantom with a gloss."""
    folds = _folds(rng, size)
    colour = (
        rng.choice(_SKINS) * rng.uniform(0.85, 1.1, 3) if rng.random() < 0.6 else any_colour(rng)
    )
    gloss = to_bytes(folds + 0.1 * smooth_noise(rng, size, 3) - rng.uniform(0.9, 1.8), 250)
    return np.asarray(
        cv2.add(tinted(0.92 + rng.uniform(0.04, 0.25) * folds, colour), spread(gloss))
    )


def wood(rng: Generator, size: Size) -> Rgb:
    """Return a grained board, or brushed metal."""
    grain = smooth_noise(rng, size, rng.uniform(1.5, 6), stretch=30)
    colour = np.array([200, 155, 105]) if rng.random() < 0.7 else np.full(3, 170)
    shade = _mottle(rng, size, 0.1) + rng.uniform(0.03, 0.13) * grain
    return tinted(shade, colour * rng.uniform(0.4, 1.15))


def bench(rng: Generator, size: Size) -> Rgb:
    """Return paper, paint or plastic: white as often as coloured."""
    colour = (
        rng.uniform(160, 235) * rng.uniform(0.93, 1, 3) if rng.random() < 0.5 else any_colour(rng)
    )
    return tinted(_mottle(rng, size, rng.uniform(0.01, 0.08)), colour)


def board(rng: Generator, size: Size) -> Rgb:
    """Return an optical table or peg board with holes, a ruled mat, or a chessboard."""
    pitch = int(log_uniform(rng, 14, 70))
    tile = np.zeros((pitch, pitch), np.uint8)
    ink, pattern = int(rng.integers(110, 245)), rng.random()
    if pattern < 0.6:
        cv2.circle(
            tile, (pitch // 2,) * 2, int(pitch * rng.uniform(0.1, 0.27)), ink, -1, cv2.LINE_AA
        )
    elif pattern < 0.85:
        tile[:2] = tile[:, :2] = ink
    else:
        tile[: pitch // 2, : pitch // 2] = tile[pitch // 2 :, pitch // 2 :] = ink
    warp = np.eye(3)
    warp[:2] = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 25), 1)
    warp[2, 1] = rng.uniform(0, 0.6) / size[1]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    tiles = np.tile(tile, (size[1] // pitch + 1, size[0] // pitch + 1))
    marks = cv2.warpPerspective(tiles, warp, size, flags=flags, borderMode=cv2.BORDER_WRAP)
    return np.asarray(cv2.multiply(bench(rng, size), spread(255 - marks), scale=1 / 255))


SURFACES: tuple[Callable[[Generator, Size], Rgb], ...] = (cloth, foam, silicone, wood, bench, board)


def _mottle(rng: Generator, size: Size, strength: float) -> Floats:
    return 1 + strength * smooth_noise(rng, size, size[1] / rng.uniform(1.5, 6))


def _folds(rng: Generator, size: Size) -> Floats:
    """Return the shading, of about unit spread, of long creases lit from one side."""
    side = 112
    cell, stretch = rng.uniform(9, 36), rng.uniform(1, 5)
    field = smooth_noise(rng, (side, side), cell, stretch) + 0.2 * smooth_noise(
        rng, (side, side), 16
    )
    height = blurred(np.sqrt(field * field + log_uniform(rng, 0.003, 0.5)), 0.7)
    shade = cv2.Sobel(height, -1, 0, 1, scale=cell / 12) + 0.7 * (height - 0.8)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(0, 360), 1.35)
    return np.asarray(
        cv2.resize(cv2.warpAffine(shade, turn, (side, side), borderMode=cv2.BORDER_REFLECT), size)
    )
