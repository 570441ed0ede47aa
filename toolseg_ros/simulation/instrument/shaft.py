"""Draws an instrument's shaft: a shaded strip, warped between the cylinder's two edges."""

import math
import string

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Rgb
from toolseg_ros.robot import SUBPIXEL_BITS, Camera, Skeleton, cross, fixed_point, unit_vector
from toolseg_ros.simulation.instrument.mesh import COLLAR_LENGTH, SHAFT_RADIUS
from toolseg_ros.simulation.noise import any_colour, log_uniform, smooth_noise
from toolseg_ros.simulation.painting import Bytes, lit, spread, tinted, to_bytes

_LONGEST = 0.5  # metres
_AROUND, _ALONG = 64, 400
_TEXELS_PER_METRE = 2400
_LETTERS = list(string.ascii_uppercase + string.digits + "    ")


class Shaft:
    """A tube with grain, markings and a gloss, lit by a lamp near the lens."""

    def __init__(self, rng: Generator, ambient: Doubles, varied: bool) -> None:
        self._skin = _skin(rng, varied)
        self._gloss = log_uniform(rng, 0.06, 1.2) if varied else rng.uniform(0.15, 0.35)
        self._polish = log_uniform(rng, 4, 150) if varied else rng.uniform(8, 30)
        self._streak = rng.uniform(0.4, 1.0)
        self._lamp_side = rng.normal(0, 0.3 if varied else 0.1)
        self._falloff = rng.uniform(-0.6 if varied else 0.2, 0.8)
        self._rim = ambient * rng.uniform(0, 0.22)

    def draw(self, camera: Camera, skeleton: Skeleton, outline: Doubles) -> tuple[Rgb, Bytes]:
        """Return a layer of the camera's size: premultiplied colour, and coverage."""
        width, height = camera.size
        pixels = camera.project(outline)
        fine = np.zeros((2 * height, 2 * width), np.uint8)
        cv2.fillConvexPoly(fine, fixed_point(2 * pixels + 0.5), 255, cv2.LINE_8, SUBPIXEL_BITS)
        coverage: Bytes = np.asarray(cv2.resize(fine, camera.size, interpolation=cv2.INTER_AREA))

        # About a texel to a pixel, so that a thin shaft's markings do not shimmer.
        rows = int(np.clip(math.dist(pixels[0], pixels[1]) * 1.3, 6, 48))
        columns = int(np.clip(math.dist(pixels[0], pixels[3]), 8, 192))
        corners = np.array([[0, 0], [0, rows], [columns, rows], [columns, 0]], np.float32) - 0.5
        warp = cv2.getPerspectiveTransform(corners, pixels.astype(np.float32))
        strip = self._strip(skeleton, outline, rows, columns)
        colour = cv2.warpPerspective(strip, warp, camera.size, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cv2.multiply(colour, spread(coverage), scale=1 / 255)), coverage

    def _strip(self, skeleton: Skeleton, outline: Doubles, rows: int, columns: int) -> Rgb:
        """Shade the visible half of the tube: rows run across it, columns away from the wrist."""
        across = ((np.arange(rows, dtype=np.float32) + 0.5) * 2 / rows - 1)[:, None]
        turn = np.arcsin(across)
        axes = skeleton.links[0, :3, :3]
        start, end = (outline[0] + outline[1]) / 2, (outline[2] + outline[3]) / 2
        share = np.linspace(0, 1, columns)
        centres = start + share[:, None] * (end - start)
        distance = np.linalg.norm(centres, axis=1)
        slant = np.arcsin(np.clip(centres @ axes[:, 2] / distance, -1, 1)).astype(np.float32)

        side = (outline[1] - outline[0]) / (2 * SHAFT_RADIUS) @ axes
        grid = np.empty((rows, columns, 2), np.float32)
        grid[..., 0] = share * math.dist(start, end) * _TEXELS_PER_METRE
        grid[..., 1] = (turn + math.atan2(side[1], side[0])) * _AROUND / (2 * math.pi)
        skin = cv2.remap(self._skin, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

        facing = np.maximum(np.cos(turn - float(self._lamp_side)), 0.01)
        nearness = ((distance[0] / distance) ** self._falloff).astype(np.float32)
        diffuse = (0.3 + 0.8 * facing) * (nearness * (0.6 + 0.4 * np.cos(slant)))
        along = np.exp(-((self._streak * slant) ** 2) * math.sqrt(self._polish))
        highlight = facing**self._polish * (self._gloss * (0.12 + along))
        rim = to_bytes(across[..., None] ** 4 * self._rim, 1).repeat(columns, axis=1)
        body = cv2.add(lit(np.asarray(skin), diffuse), rim)
        return np.asarray(cv2.add(body, spread(to_bytes(highlight))))


def shaft_outline(camera: Camera, wrist: Doubles, back: Doubles) -> Doubles:
    """Return the shaft's edges (4, 3), from inside the collar to out of view along `back`.

    The corners run from the wrist's end across the shaft, and then back along it.
    """
    end = wrist + COLLAR_LENGTH * back
    length = min(camera.visible_length(end, back, 1.5 * SHAFT_RADIUS), _LONGEST)
    side = SHAFT_RADIUS * unit_vector(cross(back[None], end[None])[0])
    rear = end + length * back
    return np.array([end - side, end + side, rear + side, rear - side])


def _skin(rng: Generator, varied: bool) -> Rgb:
    """Return the shaft's surface, unrolled, with the wrist at the left."""
    level = rng.uniform(45, 115)
    if varied:
        level = rng.uniform(*rng.choice([(5, 40), (40, 120), (120, 235)], p=[0.55, 0.33, 0.12]))
    size = (_ALONG, _AROUND)
    grain = smooth_noise(rng, size, 1.5, stretch=30) + 0.6 * smooth_noise(rng, size, 3)
    warmth = 1 + rng.uniform(-0.06, 0.12) * np.array([1, 0.2, -0.8]) + rng.normal(0, 0.015, 3)
    skin = tinted(1 + rng.uniform(0.01, 0.1) * grain, level * warmth)
    ink = (rng.uniform(110, 230) if level < 120 else 40,) * 3
    if rng.random() < 0.4:
        text = "".join(rng.choice(_LETTERS, rng.integers(5, 18)))
        for row in (20, 52):
            place = (int(rng.integers(15, 70)), row)
            cv2.putText(skin, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.3, ink, 1, cv2.LINE_AA)
    if varied and rng.random() < 0.25:  # A steel ferrule, or the tip cover of cautery scissors.
        sleeve = any_colour(rng) if rng.random() < 0.15 else rng.uniform(50, 200)
        skin[:, : rng.integers(8, 60)] = sleeve
    if varied and rng.random() < 0.2:
        for column in rng.integers(10, 150, rng.integers(1, 4)):
            skin[:, column : column + rng.integers(1, 6)] = ink
    if varied and rng.random() < 0.15:
        skin[smooth_noise(rng, size, 9, stretch=2) > 1.1] = (level / 2 + 40, level / 5, level / 5)
    return skin[::-1].copy()  # Rows run anticlockwise, which would mirror the lettering.
