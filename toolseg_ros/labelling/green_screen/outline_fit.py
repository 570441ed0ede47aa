"""Whether a mask's outline lies on edges of a picture that it was not made from.

Equal joint values do not prove equal pictures: a set-up joint or the camera may have been moved.
"""

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.stream import shrink

_ROWS = 240
_SHIFTS = np.mgrid[-12:13, -12:13].reshape(2, -1, 1)  # Pixels, at that size.
_NEAR = np.hypot(*_SHIFTS[..., 0]) < 1.5
_SHORTEST = 80  # Outline pixels. Less fits anywhere.
_SAMPLES = 150
_LEAST_FIT = 0.75  # Of the fit at the best shift.
_LEAST_PARALLEL = 0.3


def outline_fits(mask: Mask, rgb: Rgb) -> bool:
    """Tell whether each instrument's outline follows edges, about as well as any shift would."""
    size = (round(_ROWS * rgb.shape[1] / len(rgb)), _ROWS)
    shades, edges = shrink(mask, size), _edges(shrink(rgb, size))
    inside = (shades > 127).view(np.uint8)
    outline = inside > cv2.erode(inside, np.ones((3, 3), np.uint8))
    normals = _edges(np.asarray(cv2.GaussianBlur(shades, (0, 0), 1.5)))
    count, parts = cv2.connectedComponents(inside)
    edges = np.pad(edges, ((12, 12), (12, 12), (0, 0)))
    for part in range(1, count):
        points = np.array(np.nonzero(outline & (parts == part)))
        if points.shape[1] >= _SHORTEST:
            points = points[:, :: points.shape[1] // _SAMPLES + 1]
            seen = edges[tuple(points[:, None] + _SHIFTS + 12)]
            if not _follows(normals[tuple(points)], seen):
                return False
    return True


def _follows(normals: Floats, seen: Floats) -> bool:
    normals = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-6)
    fits = np.einsum("spk,pk->s", seen, normals)
    fit = fits[_NEAR].max()
    strength = np.linalg.norm(seen[_NEAR], axis=2).sum(axis=1).max()
    return bool(fit > _LEAST_FIT * fits.max() and fit > _LEAST_PARALLEL * strength)


def _edges(picture: Rgb) -> Floats:
    """Return each pixel's edge as a vector at twice its angle, so that its sign does not count."""
    dx, dy = (np.atleast_3d(cv2.Sobel(picture, cv2.CV_32F, *order)) for order in ((1, 0), (0, 1)))
    along, across = (np.einsum("ijk,ijk->ij", *pair) for pair in ((dx - dy, dx + dy), (2 * dx, dy)))
    # The root of the contrast, so that one highlight does not outweigh a faint, long edge.
    scale = (np.hypot(along, across) + 100) ** -0.75
    return np.dstack([along * scale, across * scale])
