"""Augmentations that move things: the camera, or instruments pasted in from elsewhere."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Floats, Mask, Rgb, Size
from toolseg_ros.training.clips import Clip


def move_camera(clip: Clip, rng: Generator, drift: bool = False, gentle: bool = False) -> Clip:
    """Flip, turn, zoom and shift a clip; with `drift`, a little further in each frame.

    The joints no longer describe what is seen, so they are marked absent.
    """
    path = _random_path(rng, len(clip), clip.size, drift, gentle)
    frames, masks, trusted = (
        _warp(images, path) for images in (clip.frames, clip.masks, clip.trusted)
    )
    return Clip(frames, masks, trusted, np.full_like(clip.joints, np.nan))


def transplant(clip: Clip, donor: Clip, rng: Generator, gentle: bool = False) -> Clip:
    """Paste the instruments of a one-frame `donor` over `clip`, moving smoothly.

    A patch of the donor's background comes along, so that a pasted edge is no sign of a tool.
    """
    decoy = _decoy(rng, donor.masks[0]) & donor.trusted[0]
    layers = np.dstack([donor.frames[0], donor.masks[0], decoy])[None].repeat(len(clip), axis=0)
    path = _random_path(rng, len(clip), clip.size, drift=True, gentle=gentle)
    pixels, cutouts = _warp(layers[..., :3], path), _warp(layers[..., 3:], path)
    softness = rng.uniform(0.4, 1.0)
    gain = (clip.frames[-1].mean() / (pixels[-1].mean() + 1)) ** rng.uniform(0, 1)
    frames, masks = clip.frames.copy(), clip.masks.copy()
    for time in range(len(clip)):
        tool, patch = cv2.split(cutouts[time])
        patch = cv2.subtract(patch, cv2.dilate(masks[time], np.ones((5, 5), np.uint8)))
        alpha = cv2.GaussianBlur(cv2.max(tool, patch), (5, 5), softness).astype(np.float32) / 255
        lit = cv2.convertScaleAbs(pixels[time], alpha=float(gain))
        frames[time] = cv2.blendLinear(lit, frames[time], alpha, 1 - alpha)
        masks[time] = cv2.max(masks[time], tool)
    joints = np.full_like(clip.joints, np.nan)
    return replace(clip, frames=frames, masks=masks, joints=joints)


def add_rim(clip: Clip, rng: Generator) -> Clip:
    """Black out up to 2% of the picture along some of its edges. That is never an instrument."""
    width, height = clip.size
    thickness = rng.uniform(0.3, 0.02 * width) * rng.uniform(0.5, 1, 4) * (rng.random(4) < 0.75)
    left, right, top, bottom = thickness
    x, y = np.arange(1, width + 1), np.arange(1, height + 1)
    across = np.clip(np.minimum(x - left, x[::-1] - right), 0, 1)
    down = np.clip(np.minimum(y - top, y[::-1] - bottom), 0, 1)
    kept = np.outer(down, across).astype(np.float32)
    black = np.full_like(clip.frames[0], rng.integers(25))
    frames = np.array([cv2.blendLinear(f, black, kept, 1 - kept) for f in clip.frames], np.uint8)
    return replace(clip, frames=frames, masks=(clip.masks * kept).astype(np.uint8))


def _random_path(
    rng: Generator, length: int, size: Size, drift: bool, gentle: bool
) -> list[Floats]:
    """Make one affine map for each frame."""
    extent = np.array(size, float)
    angle = rng.uniform(-180, 180) if rng.random() < 0.2 else rng.normal(0, 12)
    zoom = np.exp(rng.uniform(-0.25, 0.45))
    stretch = rng.choice([-1, 1], 2, p=[0.5, 0.5]) * np.exp(rng.normal(0, 0.08, 2))
    shift = rng.uniform(-1, 1, 2) * extent * (abs(zoom - 1) / 2 + 0.03)
    if gentle:
        angle, zoom, stretch[:] = rng.normal(0, 3), np.exp(rng.normal(0.02, 0.05)), 1
        shift = rng.normal(0, 0.025, 2) * extent
    speed = rng.exponential(0.006) * drift  # picture widths a frame
    velocity, spin = rng.normal(0, speed, 2) * extent, rng.normal(0, 60 * speed)
    path = []
    for time in range(1 - length, 1):
        linear = cv2.getRotationMatrix2D((0, 0), angle + spin * time, zoom)[:, :2] * stretch
        offset = extent / 2 - linear @ (extent / 2) + shift + velocity * time
        path.append(np.column_stack([linear, offset]).astype(np.float32))
    return path


def _warp(images: Rgb, path: list[Floats]) -> Rgb:
    size = images.shape[2], images.shape[1]
    # Mirrored, a frame's dark rim would become a thin black shaft that is labelled background.
    rim = round(0.015 * size[0])
    return np.stack(
        [
            cv2.warpAffine(
                image[rim : -rim or None, rim : -rim or None],
                matrix,
                size,
                borderMode=cv2.BORDER_REFLECT,
            )
            if image.any()
            else image
            for image, matrix in zip(images, path, strict=True)
        ]
    )


def _decoy(rng: Generator, mask: Mask) -> Mask:
    """Pick an irregular patch that keeps clear of the instruments."""
    patch = np.zeros_like(mask)
    corners = (rng.random(2) + rng.normal(0, 0.09, (7, 2))) * mask.shape[::-1]
    cv2.fillConvexPoly(patch, cv2.convexHull(corners.astype(np.int32)), (255,))
    patch[cv2.dilate(mask, np.ones((9, 9), np.uint8)) > 0] = 0
    return patch
