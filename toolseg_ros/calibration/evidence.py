"""Masks in the form that the fit reads: outlines, and distances from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Floats, Mask
from toolseg_ros.calibration.samples import Samples, within
from toolseg_ros.robot import NEAR, Camera, unit_vector

_LONGEST_SIDE = 400
_DEEPEST = 200  # pixels: the distance in a frame that has no outline
_NORMAL_STEPS = 2.0 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])


class Outline(NamedTuple):
    """Points spread over each mask's edge."""

    rays: Doubles
    """Unit vectors (frames, points, 3)."""
    normals: Doubles
    """Unit vectors square to the rays, which point off the instrument."""
    spacing: Doubles
    """The pixels of edge (frames,) that each point stands for."""


@dataclass(frozen=True)
class Evidence:
    """Undistorted masks (frames, height, width), as `camera` would see them."""

    camera: Camera
    distance: Floats
    """Pixels to the nearest edge, negative on an instrument."""
    open: NDArray[np.bool_]
    """Where the masks can tell anything: lit, and not yet explained."""
    unit: float
    """A shaft's usual radius in pixels, which sets the scale of every tolerance."""
    outline_points: int = 96

    @classmethod
    def of(cls, samples: Samples) -> "Evidence":
        """Prepare the frames to be fitted."""
        lens = samples.lens.resampled(samples.size)
        camera = lens.resampled(within(samples.size, _LONGEST_SIDE)).camera
        grid = np.indices(camera.size, float).T.reshape(-1, 2)
        sources = lens.project(camera.unproject(grid, 1.0)).astype(np.float32)
        sources = sources.reshape(*camera.size[::-1], 2)

        def undistorted(mask: Mask) -> NDArray[np.bool_]:
            return np.asarray(cv2.remap(mask, sources, None, cv2.INTER_LINEAR) > 127)

        masks = [undistorted(sample.mask) for sample in samples.fitted]
        distance = np.stack([_signed_distance(mask) for mask in masks])
        # Unpadded, a shaft that lies along the picture's border would seem twice as thick.
        radii = np.array([-_signed_distance(np.pad(mask, 1)).min() for mask in masks])
        unit = float(np.median(radii[radii > 0])) if (radii > 0).any() else 1.0
        lit = np.broadcast_to(undistorted(samples.lit), distance.shape)
        return cls(camera, distance, lit, max(unit, 2.0))

    def of_frames(self, frames: NDArray[np.intp], outline_points: int) -> "Evidence":
        """Keep some frames, for a quicker and rougher fit."""
        distance, still_open = self.distance[frames], self.open[frames]
        return replace(self, distance=distance, open=still_open, outline_points=outline_points)

    @property
    def focal(self) -> float:
        """Pixels to the radian."""
        return (self.camera.fx + self.camera.fy) / 2

    @cached_property
    def outline(self) -> Outline:
        pixels = np.zeros((len(self.distance), self.outline_points, 2))
        spacing = np.zeros(len(pixels))
        for frame, (inside, usable) in enumerate(zip(self.distance < 0, self.open, strict=True)):
            edge = np.vstack([_cracks(inside, usable), _cracks(inside.T, usable.T)[:, ::-1]])
            if len(edge):
                pixels[frame] = edge[np.linspace(0, len(edge) - 1, self.outline_points, dtype=int)]
                spacing[frame] = len(edge) / self.outline_points
        rays = unit_vector(self.camera.unproject(pixels, 1.0))
        steps = self.camera.unproject(pixels + _NORMAL_STEPS[:, None, None], 1.0)
        right, below, left, above = self.look_up(steps)[0]
        normals = np.stack([right - left, below - above, np.zeros_like(left)], axis=-1)
        normals -= rays * (normals * rays).sum(axis=-1, keepdims=True)
        return Outline(rays, unit_vector(normals), spacing)

    def look_up(self, points: Doubles) -> tuple[Doubles, Doubles, NDArray[np.bool_]]:
        """Return the distance, its slope (x, y) and whether it counts, at (..., frames, n, 3)."""
        pixels = self.camera.project(points)
        held = pixels.clip(0, np.array(self.camera.size) - 1.001)
        corner = held.astype(np.intp)
        frames, height, width = self.distance.shape
        at = (np.arange(frames)[:, None] * height + corner[..., 1]) * width + corner[..., 0]
        here, right, below = (self.distance.take(at + step) for step in (0, 1, width))
        slope = np.stack([right - here, below - here], axis=-1).astype(float)
        seen = (held == pixels).all(axis=-1) & (points[..., 2] > NEAR) & self._open_flat[at]
        return here + np.einsum("...i,...i", slope, held - corner), slope, seen

    @cached_property
    def _open_flat(self) -> NDArray[np.bool_]:
        return self.open.ravel()


def _signed_distance(inside: NDArray[np.bool_]) -> Floats:
    outward, inward = (
        np.minimum(cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 5), _DEEPEST)
        for part in (~inside, inside)
    )
    return np.asarray(outward - inward + (inside - np.float32(0.5)), np.float32)


def _cracks(inside: NDArray[np.bool_], usable: NDArray[np.bool_]) -> Doubles:
    """Return the places (x, y) where a row passes on to or off an instrument."""
    crossing = (inside[:, 1:] != inside[:, :-1]) & usable[:, 1:] & usable[:, :-1]
    rows, columns = np.divmod(np.flatnonzero(crossing), crossing.shape[1])
    return np.stack([columns + 0.5, rows], axis=-1)
