"""What the optics and the console lay over a picture. It is dark, and never an instrument."""

import string
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Floats, Rgb
from toolseg_ros.training.data.clips import Clip

_CHARACTERS = list(string.ascii_letters + string.ascii_uppercase + string.digits + " " * 16)


def add_rim(clip: Clip, rng: Generator) -> Clip:
    """Black out up to 2% of the picture along some of its edges. That is never an instrument."""
    width, height = clip.size
    thickness = rng.uniform(0.3, 0.02 * width) * rng.uniform(0.5, 1, 4) * (rng.random(4) < 0.75)
    left, right, top, bottom = thickness
    x, y = np.arange(1, width + 1), np.arange(1, height + 1)
    across = np.clip(np.minimum(x - left, x[::-1] - right), 0, 1)
    down = np.clip(np.minimum(y - top, y[::-1] - bottom), 0, 1)
    return _covered(clip, _black(clip, rng), 1 - np.outer(down, across).astype(np.float32))


def add_field_stop(clip: Clip, rng: Generator) -> Clip:
    """Black out all but a disc, as a laparoscope's field of view does."""
    width, height = clip.size
    x, y = np.array(clip.size) * rng.normal(0.5, 0.025, 2)
    aspect = rng.uniform(0.72, 1.05)  # Shrinking a wide picture to the network's size narrows it.
    distance = np.hypot((np.arange(width) - x) / aspect, np.arange(height)[:, None] - y)
    outside = (distance - height * rng.uniform(0.47, 0.8)) / rng.uniform(0.7, 5) + 0.5
    return _covered(clip, _black(clip, rng), outside.clip(0, 1).astype(np.float32))


def add_console_text(clip: Clip, rng: Generator) -> Clip:
    """Draw a strip, or a row of boxes, with text and icons along the top or the bottom."""
    width, height = clip.size
    rows = max(round(height * rng.uniform(0.03, 0.14)), 2)
    margin = round(height * rng.uniform(0, 0.05)) * (rng.random() < 0.4)
    top = margin if rng.random() < 0.3 else height - rows - margin
    ends = np.linspace(0, width, rng.integers(2, 6)).astype(int)
    gap = round(width * rng.uniform(0.005, 0.08)) * (rng.random() < 0.5)
    shade = rng.uniform(0, 70) + rng.uniform(0, 40, 3) * (rng.random() < 0.4)
    layer = np.full_like(clip.frames[0], shade)
    opacity = np.zeros((height, width), np.float32)
    for left, right in pairwise(ends.tolist()):
        opacity[top : top + rows, left + gap : right - gap] = 1
        ink = np.full(3, rng.uniform(150, 255)) if rng.random() < 0.7 else rng.uniform(60, 255, 3)
        text = "".join(rng.choice(_CHARACTERS, rng.integers(3, 30)))
        place = left + gap + rows, top + round(rows * rng.uniform(0.55, 0.85))
        scale = rows * rng.uniform(0.3, 0.65) / 22
        cv2.putText(
            layer, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, ink.tolist(), 1, cv2.LINE_AA
        )
        if rng.random() < 0.5:
            centre = left + gap + rows // 2, top + rows // 2
            cv2.circle(
                layer, centre, rows // 3, ink.tolist(), int(rng.choice([-1, 1])), cv2.LINE_AA
            )
    return _covered(clip, layer, opacity * (1 if rng.random() < 0.7 else rng.uniform(0.75, 1)))


def _black(clip: Clip, rng: Generator) -> Rgb:
    return np.full(clip.frames.shape[1:], rng.integers(25), np.uint8)


def _covered(clip: Clip, layer: Rgb, opacity: Floats) -> Clip:
    frames = np.array(
        [cv2.blendLinear(layer, f, opacity, 1 - opacity) for f in clip.frames], np.uint8
    )
    seen = opacity < 0.5
    masks = (clip.masks * seen).astype(np.uint8)
    return replace(clip, frames=frames, masks=masks, parts=clip.parts * seen, ids=clip.ids * seen)
