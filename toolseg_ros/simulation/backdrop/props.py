"""Things that are not instruments. Each is drawn at a place, about `size` pixels across."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Rgb
from toolseg_ros.simulation.noise import any_colour, smooth_noise, wandering_line, white_noise
from toolseg_ros.simulation.painting import (
    blurred,
    bounds,
    darken,
    fill,
    paste,
    stroke,
    tinted,
    to_bytes,
)

Prop: TypeAlias = Callable[[Generator, Rgb, Doubles, float], None]

_SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


def peg(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw an upright post or sleeve."""
    _post(picture, place, size * rng.uniform(0.12, 0.3), _upright(rng, size), any_colour(rng))


def pegs(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw rows of like posts, as on a peg-transfer board."""
    colour, radius, rise = (
        any_colour(rng),
        size * rng.uniform(0.07, 0.16),
        _upright(rng, 0.7 * size),
    )
    steps = _turn(rng.normal(0, 0.3)) * (1.1 * size, 0.85 * size)
    for row, column in np.ndindex(int(rng.integers(1, 3)), int(rng.integers(2, 5))):
        _post(picture, place + np.array([column - 1, row]) @ steps, radius, rise, colour)


def ring(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a rubber ring or a washer."""
    line = place + _arc(2 * np.pi) * (1, rng.uniform(0.5, 1)) * size * 0.4
    colour, width = any_colour(rng), size * rng.uniform(0.08, 0.25)
    stroke(picture, line, 0.65 * colour, width)
    stroke(picture, line - 0.15 * width, colour, 0.55 * width)


def block(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a cube or a triangular prism, perhaps with a hole."""
    sides = int(rng.integers(3, 5))
    base = place + _arc(2 * np.pi, sides + 1) @ _turn(rng.uniform(0, 6.3)) * (
        0.5 * size,
        0.4 * size,
    )
    rise, colour = _upright(rng, 0.35 * size), any_colour(rng)
    drop_shadow(picture, base + 0.12 * size, 0.06 * size, 0.5)
    for i in np.argsort(base[:-1, 1] + base[1:, 1]):
        edge = base[i : i + 2]
        fill(picture, np.concatenate([edge, edge[::-1] + rise]), colour * rng.uniform(0.45, 0.9))
    fill(picture, base + rise, colour)
    if rng.random() < 0.5:
        fill(picture, place + rise + 0.15 * size * _arc(2 * np.pi), 0.3 * colour)


def thread(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a suture or a thin wire."""
    line = wandering_line(rng, place, size * rng.uniform(3, 9), 0.22)
    colour = any_colour(rng) * rng.choice([0.2, 1])
    stroke(picture, np.vstack([place, line]), colour, size * rng.uniform(0.01, 0.055))


def needle(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a curved needle."""
    arc = (_arc(rng.uniform(2.2, 3.2)) - (0, 1)) * (1, rng.uniform(0.4, 1))
    line = place + 0.5 * size * arc @ _turn(rng.uniform(0, 6.3))
    stroke(picture, line, np.full(3, rng.uniform(50, 150)), 0.04 * size)
    stroke(picture, line[5:14], np.full(3, 235.0), 0.02 * size)


def tape(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a flat strip, often as black as a shaft."""
    colour = any_colour(rng) * rng.choice([0.15, 1, 1])
    corners = _SQUARE * size * (rng.uniform(0.5, 2.2), rng.uniform(0.15, 0.45))
    fill(picture, place + corners @ _turn(rng.uniform(0, 3.2)), colour)


def gauze(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a ragged swab, white or soaked."""
    _ragged(rng, picture, place, size, rng.choice(np.array([[225, 220, 210], [170, 70, 70]])), 0.12)


def stain(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a clot, a burn or a hole."""
    _ragged(
        rng, picture, place, size, rng.uniform(5, 30) + np.array([rng.uniform(0, 70), 0, 0]), 0.05
    )


def cable(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a lead or a hose: often as dark and glossy as a shaft, but never straight."""
    line = wandering_line(rng, place, size * rng.uniform(5, 12), 0.1)
    line = place + (line - line[16]) + size * np.sin(np.linspace(0, 5, 32))[:, None] * (0.7, -0.7)
    colour = any_colour(rng) * rng.choice([0.12, 0.3, 1])
    _rod(picture, line, colour, size * rng.uniform(0.06, 0.28), rng.uniform(10, 110))


def clamp(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a steel clamp, whose crossed arms end in finger rings or in a spring."""
    steel, turn = _steel(rng), size * _turn(rng.uniform(0, 6.3))
    width, gape, ringed = size * rng.uniform(0.07, 0.16), rng.uniform(0.1, 0.4), rng.random() < 0.6
    for side in (-1, 1):
        arm = np.array([[rng.uniform(0.7, 0.9), -0.05], [0, 0], [-0.5, 0.6 * gape], [-1.3, gape]])
        loop = (
            0.22 * _arc(2 * np.pi, 13) + (-1.5, gape + 0.1) if ringed else [[-1.3, gape], [-1.5, 0]]
        )
        for line in (arm, np.asarray(loop)):
            _rod(picture, place + line * (1, side) @ turn, steel, width, 130)
    _bolt(picture, place, 0.7 * width, steel)


def bracket(rng: Generator, picture: Rgb, place: Doubles, size: float) -> None:
    """Draw a steel plate or a clip, with bolts and a wire handle."""
    steel, turn = _steel(rng), size * _turn(rng.uniform(0, 6.3))
    plate = _SQUARE * (rng.uniform(0.5, 1.3), rng.uniform(0.15, 0.45))
    drop_shadow(picture, place + plate @ turn + 0.1 * size, 0.05 * size, 0.6)
    for share in (1, 0.85, 0.5, 0.2):
        fill(picture, place + plate * (1, share) @ turn, steel * rng.uniform(0.3, 1.6))
    for along in np.linspace(-0.7, 0.7, rng.integers(1, 4)) * plate[2, 0]:
        _bolt(picture, place + along * turn[0], size * rng.uniform(0.08, 0.16), steel)
    if rng.random() < 0.5:
        handle = _arc(np.pi, 9) * (0.3, rng.uniform(0.6, 1.1))
        _rod(picture, place + handle @ turn, steel, 0.06 * size, 130)


DRY_PROPS: tuple[Prop, ...] = (
    *(peg, pegs, pegs, ring, block, thread, needle, tape, gauze, stain),
    *(cable, cable, clamp, bracket),
)
WET_PROPS: tuple[Prop, ...] = (thread, thread, needle, needle, gauze, stain, stain, stain, clamp)
HELD_PROPS: tuple[Prop, ...] = (thread, needle, needle)


def drop_shadow(picture: Rgb, outline: Doubles, softness: float, darkness: float) -> None:
    """Darken a polygon with soft edges."""
    corner, size, box = bounds(outline, (picture.shape[1], picture.shape[0]), 2 * softness + 2)
    if min(size) > 0:
        shadow = np.zeros(size[::-1], np.uint8)
        fill(shadow, outline - corner, np.array([255 * darkness]))
        darken(picture[box], blurred(shadow, softness))


def _post(picture: Rgb, foot: Doubles, radius: float, rise: Doubles, colour: Doubles) -> None:
    rim = radius * _arc(2 * np.pi, 13) * (1, 0.6)
    reach = np.array([0.5, 0.25]) * abs(rise[1])
    drop_shadow(picture, foot + np.vstack([rim[3:10], rim[[9, 11, 0, 3]] + reach]), radius / 4, 0.4)
    for share, light in ((1, 0.55), (0.75, 0.8), (0.45, 1), (0.15, 1.3)):
        lower = foot + rim[:7] * (share, 1)
        fill(picture, np.vstack([lower, lower[[-1, 0]] + rise]), light * colour)
    fill(picture, foot + rise + rim, 0.9 * colour)


def _steel(rng: Generator) -> Doubles:
    return rng.uniform(70, 170) * rng.uniform(0.95, 1.05, 3)


def _rod(picture: Rgb, line: Doubles, colour: Doubles, width: float, gloss: float) -> None:
    stroke(picture, line, 0.45 * colour, width)
    stroke(picture, line - 0.08 * width, colour, 0.6 * width)
    stroke(picture, line[len(line) // 4 :] - 0.15 * width, colour + gloss, 0.15 * width)


def _bolt(picture: Rgb, place: Doubles, radius: float, steel: Doubles) -> None:
    for share, light in ((1, 0.35), (0.8, 1.5), (0.4, 0.2)):
        fill(picture, place + share * radius * _arc(2 * np.pi, 9), light * steel)


def _ragged(
    rng: Generator, picture: Rgb, place: Doubles, size: float, colour: Doubles, weave: float
) -> None:
    corner, extent, box = bounds(place[None], (picture.shape[1], picture.shape[0]), 1.2 * size)
    if min(extent) > 4:
        x, y = (np.arange(n, dtype=np.float32) for n in extent)
        cx, cy = (place - corner).tolist()
        lumps = smooth_noise(rng, extent, size / 2.5)
        inside = 0.7 - np.hypot(x - cx, y[:, None] - cy) / float(size) + 0.17 * lumps
        shade = 0.9 + 0.12 * lumps + weave * white_noise(rng, extent)
        paste(picture[box], tinted(shade, colour), to_bytes(inside, rng.uniform(1000, 6000)))


def _upright(rng: Generator, size: float) -> Doubles:
    return np.array([rng.normal(0, 0.2 * size), -size * rng.uniform(0.5, 1.4)])


def _arc(angle: float, points: int = 25) -> Doubles:
    angles = np.linspace(0, angle, points)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _turn(angle: float) -> Doubles:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
