"""Generated tissue: organs with folds, vessels and wet highlights."""

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Floats, Rgb, Size
from toolseg_ros.simulation.noise import any_colour, log_uniform, smooth_noise, wandering_line
from toolseg_ros.simulation.painting import Plane, blurred, spread, stroke, to_bytes

_PINKS = np.array([[200, 112, 116], [172, 80, 84], [212, 142, 140], [184, 100, 110], [156, 66, 68]])
_OTHERS = np.array([[222, 172, 118], [150, 98, 128], [112, 42, 48], [226, 188, 180]])
_RELIEF_HEIGHT = 150  # Relief is smooth, so it is made this small and scaled up.


def tissue(rng: Generator, size: Size, varied: bool) -> Rgb:
    """Return a picture of tissue: pink and red, or if `varied` now and then of any colour."""
    width, height = size
    rows = min(max(height // 2, 8), 2 * _RELIEF_HEIGHT)
    small = (max(rows * width // height, 8), rows)
    scale = rows * (log_uniform(rng, 0.5, 1.6) if varied else rng.uniform(0.8, 1.1))
    organs, relief = _relief(rng, small, scale)

    blotches = 0.22 * smooth_noise(rng, small, scale / 5) + 0.06 * smooth_noise(
        rng, small, scale / 30
    )
    tone = 0.5 + 0.2 * np.tanh(12 * organs) + 0.5 * blotches
    albedo = cv2.applyColorMap(to_bytes(tone), _palette(rng, varied))
    slope_x, slope_y = (cv2.Sobel(relief, -1, dx, 1 - dx, scale=scale / 90) for dx in (1, 0))
    steep = cv2.magnitude(slope_x, slope_y)
    hollow = relief - blurred(relief, scale / 16)
    shade = (1.02 + 0.55 * hollow + 0.16 * slope_y + 0.06 * relief) / (1 + 0.16 * steep)
    shade += 0.022 * smooth_noise(rng, small, 2)
    picture: Rgb = np.asarray(cv2.resize(_scattered(np.asarray(albedo), shade), size))

    picture = np.asarray(cv2.subtract(picture, _vessels(rng, size, picture, varied)))
    # A highlight lies where the surface, ripples and all, faces the lamp.
    ripples = smooth_noise(rng, size, max(height / 130, 2), stretch=1.5)
    facing = cv2.resize(cv2.magnitude(slope_x - 0.15, slope_y - 0.45), size)
    wetness = rng.uniform(0.0, 0.16) if varied else rng.uniform(0.07, 0.11)
    glints = to_bytes(cv2.addWeighted(facing, -1, ripples, 0.07, wetness - 0.05), 1800)
    sheen = to_bytes(cv2.addWeighted(facing, -1, ripples, 0.05, 0.42), 75)
    return np.asarray(cv2.add(picture, spread(cv2.add(glints, sheen))))


def _scattered(albedo: Rgb, shade: Plane) -> Rgb:
    """Shade tissue. Red light travels furthest in it, so creases are dark red and not black."""
    gains = [to_bytes(shade * (1 - glow) + glow * 0.9, 128) for glow in (0.25, 0, 0.03)]
    return np.asarray(cv2.multiply(albedo, cv2.merge(gains), scale=1 / 128))


def _relief(rng: Generator, size: Size, scale: float) -> tuple[Floats, Floats]:
    """Return a field whose sign tells two organs apart, and a height with creases between."""
    organs = smooth_noise(rng, size, scale / 2.2, stretch=rng.uniform(0.7, 1.6))
    lobes = smooth_noise(rng, size, scale / rng.uniform(6, 10), stretch=log_uniform(rng, 0.5, 2.5))
    organs += 0.08 * lobes
    folded = np.clip(
        0.35 + 0.6 * smooth_noise(rng, size, scale / 2) - 0.5 * np.tanh(9 * organs), 0, 1
    )
    relief = 1.3 * np.sqrt(np.abs(organs) + 0.01) + 0.5 * folded * np.sqrt(np.abs(lobes) + 0.02)
    relief += 0.012 * smooth_noise(rng, size, scale / 35)
    # Bending the whole field hides the noise's square grid.
    x, y = np.meshgrid(*(np.arange(n, dtype=np.float32) for n in size))
    x += 0.045 * scale * smooth_noise(rng, size, scale / 3)
    y += 0.045 * scale * smooth_noise(rng, size, scale / 3) + rng.uniform(-0.5, 0.5) * (
        x - size[0] / 2
    )
    bent = [
        cv2.remap(f, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        for f in (organs, relief)
    ]
    return np.asarray(bent[0]), np.asarray(bent[1])


def _palette(rng: Generator, varied: bool) -> Rgb:
    stops = rng.permutation(_PINKS).astype(float)
    stops[rng.choice([0, 4])] = rng.choice(_OTHERS)
    if varied:
        stops[rng.integers(5)] = rng.choice(_OTHERS) * rng.uniform(0.3, 1.1)
        if rng.random() < 0.3:
            stops = 0.75 * any_colour(rng) + 0.25 * stops
    return np.asarray(cv2.resize(to_bytes(stops[:, None], 1), (1, 256)))


def _vessels(rng: Generator, size: Size, picture: Rgb, varied: bool) -> Rgb:
    """Return the light that branching vessels absorb."""
    height = size[1]
    depth = np.zeros(size[::-1], np.uint8)
    for _ in range(rng.integers(1 if varied else 7, 11)):
        trunk = wandering_line(rng, rng.uniform(0, size), height * rng.uniform(0.25, 0.6), 0.11)
        for start in trunk[rng.integers(len(trunk), size=5)]:
            twig = wandering_line(rng, start, height * rng.uniform(0.08, 0.25), 0.17)
            stroke(depth, twig[::2], rng.uniform(40, 100, 1), height / 600)
        stroke(depth, trunk, rng.uniform(50, 120, 1), height / rng.uniform(170, 400))
    soft = blurred(depth, height / 480)
    absorbed = cv2.merge([cv2.convertScaleAbs(soft, alpha=0.4), soft, soft])
    return np.asarray(cv2.multiply(picture, absorbed, scale=1 / 255))
