"""Augmentations that move things: the camera, or instruments pasted in from elsewhere."""

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Floats, Mask, Rgb, Size
from toolseg_ros.stream import Part
from toolseg_ros.training.data.clips import Clip

_PASTED_ID = 100
"""Added to the ids of pasted instruments, to set them apart from the clip's own."""


def move_camera(clip: Clip, rng: Generator, drift: bool = False, gentle: bool = False) -> Clip:
    """Flip, turn, zoom and shift a clip; with `drift`, a little further in each frame.

    The joints no longer describe what is seen, so they are marked absent.
    """
    path = _random_path(rng, len(clip), clip.size, drift, gentle)
    return _moved(clip, path)


def close_up(clip: Clip, rng: Generator) -> Clip:
    """Enlarge the end of an instrument two or three times, as a camera on a wrist shows it."""
    ends = np.argwhere(clip.parts[-1] > Part.SHAFT)
    if not len(ends):
        return clip
    zoom, extent = rng.uniform(1.7, 3), np.array(clip.size)
    offset = extent * rng.uniform(0.25, 0.75, 2) - zoom * rng.choice(ends)[::-1]
    offset = offset.clip((1 - 0.97 * zoom) * extent, 0)
    return _moved(
        clip, [np.column_stack([zoom * np.eye(2), offset]).astype(np.float32)] * len(clip)
    )


def transplant(clip: Clip, donor: Clip, rng: Generator, gentle: bool = False) -> Clip:
    """Paste the instruments of a one-frame `donor` over `clip`, moving smoothly.

    A patch of the donor's background comes along, so that a pasted edge is no sign of a tool.
    """
    decoy = (_decoy(rng, donor.masks[0]) & donor.trusted[0])[None].repeat(len(clip), axis=0)
    path = _random_path(rng, len(clip), clip.size, drift=True, gentle=gentle)
    moved, patches = _moved(donor.take([0] * len(clip)), path), _warp(decoy, path)
    softness = rng.uniform(0.4, 1.0)
    light = _relighting(moved.frames[-1], clip.frames[-1], rng)
    frames = clip.frames.copy()
    for time, tool in enumerate(moved.masks):
        patch = cv2.subtract(patches[time], cv2.dilate(clip.masks[time], np.ones((5, 5), np.uint8)))
        alpha = cv2.GaussianBlur(cv2.max(tool, patch), (5, 5), softness).astype(np.float32) / 255
        lit = cv2.transform(moved.frames[time], light)
        frames[time] = cv2.blendLinear(lit, frames[time], alpha, 1 - alpha)
    on_top = moved.masks > 127
    return Clip(
        frames,
        np.maximum(clip.masks, moved.masks),
        np.where(on_top, moved.trusted, clip.trusted),
        np.where(on_top, moved.parts, clip.parts),
        np.where(on_top, (moved.ids + _PASTED_ID) * (moved.ids > 0), clip.ids),
        moved.joints,
    )


def _relighting(source: Rgb, scene: Rgb, rng: Generator) -> Floats:
    """Make a colour matrix that suits `source` to `scene`, so that its tint gives nothing away."""
    old, new = (np.array(cv2.mean(picture)[:3]) + 1 for picture in (source, scene))
    gain = (new.mean() / old.mean()) ** rng.uniform(0, 1)
    if np.ptp(new) < 1:  # a monochrome camera
        return np.full((3, 3), gain / 3, np.float32)
    tint = (new / new.mean() * old.mean() / old) ** rng.uniform(0, 0.6)
    return np.diag(gain * tint).astype(np.float32)


def _moved(clip: Clip, path: list[Floats]) -> Clip:
    shades = (_warp(images, path) for images in (clip.frames, clip.masks))
    classes = (_warp(x, path, cv2.INTER_NEAREST) for x in (clip.trusted, clip.parts, clip.ids))
    frames, masks, trusted, parts, ids = *shades, *classes
    return Clip(frames, masks, trusted, parts, ids, np.full_like(clip.joints, np.nan))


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


def _warp(images: Rgb, path: list[Floats], interpolation: int = cv2.INTER_LINEAR) -> Rgb:
    size = images.shape[2], images.shape[1]
    # Mirrored, a frame's dark rim would become a thin black shaft that is labelled background.
    rim = round(0.015 * size[0])
    return np.stack(
        [
            cv2.warpAffine(
                image[rim : -rim or None, rim : -rim or None],
                matrix,
                size,
                flags=interpolation,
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
