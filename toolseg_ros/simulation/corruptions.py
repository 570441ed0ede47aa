"""Smoke, blood and darkness, for evaluation only: nothing is trained on these.

Each takes a picture, a seed and a time in seconds, and changes smoothly with time.
"""

from collections.abc import Callable

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Rgb
from toolseg_ros.simulation.painting import paste, to_bytes

SMOKE_OPACITY = 0.65
BLOOD_OPACITY = 0.75
DARK_LIGHT = 0.25

_GRID = (128, 96)
_WAVES = 24


def smoke(rgb: Rgb, seed: int, seconds: float) -> Rgb:
    """Add a drifting grey veil, from 20% to 65% opaque."""
    density = np.clip(0.65 + 0.25 * _waves(seed, seconds, cycles=1.0, pace=0.25), 0.2 / 0.65, 1)
    return _veiled(rgb, (205, 205, 210), SMOKE_OPACITY * density)


def blood(rgb: Rgb, seed: int, seconds: float) -> Rgb:
    """Add creeping dark red patches, up to 75% opaque, over about a third of the picture."""
    thickness = np.clip(3 * (_waves(seed, seconds, cycles=2.0, pace=0.03) - 0.3), 0, 1)
    return _veiled(rgb, (115, 8, 12), BLOOD_OPACITY * thickness)


def darkness(rgb: Rgb, seed: int, seconds: float) -> Rgb:
    """Quarter every level, and add sensor noise of 3 levels that is new in each frame."""
    rng = np.random.default_rng([seed, abs(round(seconds * 1000))])
    noise = rng.standard_normal(rgb.shape, dtype=np.float32)
    return np.asarray(cv2.addWeighted(rgb, DARK_LIGHT, noise, 3, 0, dtype=cv2.CV_8U))


CORRUPTIONS: dict[str, Callable[[Rgb, int, float], Rgb]] = {
    "smoke": smoke,
    "blood": blood,
    "darkness": darkness,
}


def _waves(seed: int, seconds: float, cycles: float, pace: float) -> Floats:
    """Sum travelling waves of about `cycles` a picture and `pace` Hz into a unit-spread field."""
    rng = np.random.default_rng(seed)
    detail = np.geomspace(1, 5, _WAVES)
    heading, phase = rng.uniform(0, 2 * np.pi, (2, _WAVES))
    phase += 2 * np.pi * pace * rng.normal(size=_WAVES) * seconds
    turns = 2j * np.pi * cycles * detail
    across = np.exp(np.outer(turns * np.cos(heading), np.linspace(0, 1, _GRID[0])))
    down = np.exp(np.outer(np.linspace(0, 1, _GRID[1]), turns * np.sin(heading)))
    weights = np.exp(1j * phase) / detail * np.sqrt(2 / np.sum(detail**-2))
    return np.asarray((down * weights @ across).real, np.float32)


def _veiled(rgb: Rgb, colour: tuple[int, int, int], opacity: Floats) -> Rgb:
    size = (rgb.shape[1], rgb.shape[0])
    veiled = rgb.copy()
    paste(
        veiled,
        np.tile(np.array(colour, np.uint8), (*size[::-1], 1)),
        to_bytes(cv2.resize(opacity, size)),
    )
    return veiled
