"""Augmentations that change how a clip looks, the same way in each frame, and move nothing."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.stream import Part


def recolour(frames: Rgb, rng: Generator) -> Rgb:
    """Change brightness, contrast, hue, saturation and white balance."""
    hue = rng.uniform(-np.pi, np.pi) if rng.random() < 0.12 else rng.normal(0, 0.2)
    turn_about_grey = cv2.Rodrigues(np.full(3, hue / np.sqrt(3)))[0]
    saturation = np.exp(rng.normal(-0.1, 0.35))
    mix = saturation * turn_about_grey + (1 - saturation) / 3
    mix *= np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.06, (3, 1)))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    curve = (curve - 110) * np.exp(rng.normal(-0.05, 0.12)) + 110
    rows = frames.reshape(-1, *frames.shape[2:])
    changed = cv2.LUT(cv2.transform(rows, mix), curve.clip(0, 255).astype(np.uint8))
    return np.asarray(np.reshape(changed, frames.shape), np.uint8)


def degrade(frames: Rgb, rng: Generator) -> Rgb:
    """Apply one or two of the faults that an endoscope meets, in their physical order."""
    odds = np.array([2 if fault is blood else 1 for fault in FAULTS])  # blood is the hardest
    chosen = rng.choice(len(FAULTS), rng.integers(1, 3), replace=False, p=odds / odds.sum())
    for index in sorted(chosen):
        frames = FAULTS[index](frames, rng)
    return frames


def light_harshly(frames: Rgb, rng: Generator) -> Rgb:
    """Light the scene as a narrow lamp does, with glare in the middle and dark folds."""
    height, width = frames.shape[1:3]
    down, across = (
        np.exp(-rng.uniform(0, 0.9) * (np.linspace(-1, 1, side) - rng.normal(0, 0.3)) ** 2)
        for side in (height, width)
    )
    if rng.random() < 0.5:
        frames = _grey(frames, rng)
    middle = frames[-1].mean() + 1
    curve = rng.uniform(90, 180) * (np.arange(256) / middle) ** rng.uniform(1, 1.8)
    lit = curve.astype(np.float32)[frames] * np.outer(down, across).astype(np.float32)[..., None]
    return np.asarray(lit.clip(0, 255), np.uint8)


def hollow(frames: Rgb, masks: Mask, rng: Generator) -> Rgb:
    """Sink parts of the background into dark hollows, pools and corners: dark is not a tool."""
    height, width = frames.shape[1:3]
    down, across = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    radius = np.hypot(down - rng.normal(0, 0.3), across - rng.normal(0, 0.3))
    field = _clouds(frames, rng) + rng.uniform(0, 0.5) * (radius - 0.8)
    if rng.random() < 0.5:  # let the hollows follow the picture's own dark parts
        grey = cv2.blur(cv2.cvtColor(frames[-1], cv2.COLOR_RGB2GRAY), (3, 3))
        field -= 0.2 * (grey - grey.mean()) / (grey.std() + 1)
    threshold = np.quantile(field[::4, ::4], rng.uniform(0.6, 0.9))
    depth = np.clip((field - threshold) * rng.uniform(4, 30), 0, 1).astype(np.float32)
    redness = rng.uniform(0.2, 1) if rng.random() < 0.6 else 1
    filter_ = np.diag(rng.uniform(0.08, 0.5) * np.array([1, redness, redness]))
    weights = depth * (1 - masks / np.float32(255))
    pairs = zip(frames, weights, strict=True)
    return np.stack([cv2.blendLinear(cv2.transform(f, filter_), f, w, 1 - w) for f, w in pairs])


def cast_shadow(frames: Rgb, masks: Mask, caster: Mask, rng: Generator) -> Rgb:
    """Darken the background in the shape of an instrument, which may itself be out of view."""
    height, width = caster.shape
    turn = cv2.getRotationMatrix2D(
        (width / 2, height / 2), rng.normal(0, 25), rng.uniform(0.9, 1.5)
    )
    turn = np.column_stack([turn[:, :2], turn[:, 2] + rng.normal(0, 0.15 * height, 2)])
    shape = cv2.warpAffine(caster, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)
    side = 3 + round(rng.uniform(0.01, 0.06) * height)
    shadow = cv2.blur(cv2.blur(shape, (side, side)), (side // 2, side // 2))
    weights = shadow * np.float32(rng.uniform(0.55, 0.93) / 255) * (1 - masks / np.float32(255))
    return np.asarray(frames * (1 - weights[..., None]), np.uint8)


def lay_thread(frames: Rgb, masks: Mask, rng: Generator) -> Rgb:
    """Lay loops of suture thread on the background."""
    size = np.array(masks.shape[:0:-1])
    along = np.linspace(0, 1, 40)[:, None]
    bezier = np.hstack([k * along**i * (1 - along) ** (3 - i) for i, k in enumerate((1, 3, 3, 1))])
    thread = np.zeros(masks.shape[1:], np.uint8)
    for _ in range(rng.integers(1, 5)):
        line = np.round(16 * bezier @ (size * rng.uniform(-0.1, 1.1, (4, 2)))).astype(np.int32)
        cv2.polylines(thread, [line], False, (255,), int(rng.choice([1, 1, 2])), cv2.LINE_AA, 4)
    colour = np.full(3, rng.uniform(170, 255)) if rng.random() < 0.6 else rng.uniform(0, 150, 3)
    opacity = thread * (masks.max(axis=0) < 128) * rng.uniform(0.5, 1) / 255
    return _veil(frames, colour, opacity)


def polish(frames: Rgb, masks: Mask, parts: Mask, rng: Generator) -> Rgb:
    """Make wrists and jaws mirror a colour, as polished steel does beside what it holds."""
    steel = (parts >= rng.choice([Part.WRIST, Part.JAWS])) * (masks / np.float32(255))
    weights = steel * np.clip((_clouds(frames, rng) - rng.uniform(0.2, 0.5)) * 8, 0, 0.9)
    nearby = frames[-1, rng.integers(frames.shape[1]), rng.integers(frames.shape[2])] + 1.0
    colour = nearby if rng.random() < 0.5 else rng.uniform(10, 255, 3)
    tint = np.outer(colour / colour.max() * rng.uniform(0.6, 1.6), np.full(3, 1 / 3))
    pairs = zip(frames, weights.astype(np.float32), strict=True)
    return np.stack([cv2.blendLinear(cv2.transform(f, tint), f, w, 1 - w) for f, w in pairs])


def blood(frames: Rgb, rng: Generator) -> Rgb:
    """Lay dark red patches over the picture."""
    edge = rng.uniform(0.45, 0.7)
    patches = np.clip((_clouds(frames, rng) - edge) * rng.uniform(5, 40), 0, 1)
    red = rng.uniform(70, 170) * np.array([1, rng.uniform(0, 0.2), rng.uniform(0, 0.2)])
    return _veil(frames, red, patches * rng.uniform(0.4, 0.85))


def _shadow(frames: Rgb, rng: Generator) -> Rgb:
    shade = np.clip((_clouds(frames, rng) - 0.45) * rng.uniform(2, 12), 0, 1)
    return _veil(frames, np.zeros(3), shade * rng.uniform(0.3, 0.8))


def smoke(frames: Rgb, rng: Generator) -> Rgb:
    """Lay an uneven grey veil over the picture."""
    thickness = np.clip((_clouds(frames, rng) - 0.5) * rng.uniform(0.5, 3) + 0.7, 0, 1)
    grey = rng.uniform(140, 245) + rng.normal(0, 5, 3)
    return _veil(frames, grey, thickness * rng.uniform(0.3, 0.75))


def _blur(frames: Rgb, rng: Generator) -> Rgb:
    across, down = rng.uniform(0.3, 2, 2) * frames.shape[2] / 320
    return np.stack([cv2.GaussianBlur(frame, (0, 0), across, sigmaY=down) for frame in frames])


def _darkness(frames: Rgb, rng: Generator) -> Rgb:
    noise = rng.standard_normal(frames.shape, np.float32) * rng.uniform(0.5, 7)
    dim = frames.astype(np.float32) * np.float32(np.exp(rng.uniform(-1.8, 0)))
    return np.asarray((dim + noise).clip(0, 255), np.uint8)


def _grey(frames: Rgb, rng: Generator) -> Rgb:
    mix = np.tile(rng.dirichlet([3, 3, 1]), (3, 1))
    return np.stack([cv2.transform(frame, mix) for frame in frames])


def _compression(frames: Rgb, rng: Generator) -> Rgb:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))]
    jpegs = [cv2.imencode(".jpg", frame, quality)[1] for frame in frames]
    return np.array([cv2.imdecode(jpeg, cv2.IMREAD_COLOR) for jpeg in jpegs], np.uint8)


FAULTS = (blood, _shadow, smoke, _blur, _darkness, _grey, _compression)


def _clouds(frames: Rgb, rng: Generator) -> Floats:
    """Make smooth noise around 0.5, of the frames' size."""
    cells = int(rng.integers(3, 9))
    coarse, fine = (rng.random((side, side), np.float32) for side in (cells, 4 * cells))
    field = 0.75 * cv2.resize(coarse, fine.shape, interpolation=cv2.INTER_CUBIC) + 0.25 * fine
    return np.asarray(cv2.resize(field, frames.shape[2:0:-1], interpolation=cv2.INTER_CUBIC))


def _veil(frames: Rgb, colour: ArrayLike, opacity: ArrayLike) -> Rgb:
    layer = np.full_like(frames[0], np.clip(colour, 0, 255))
    weight = np.asarray(opacity, np.float32)
    return np.stack([cv2.blendLinear(layer, frame, weight, 1 - weight) for frame in frames])
