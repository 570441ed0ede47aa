"""Everything behind the instruments, painted once on a plane that the camera moves over."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Rgb, Size
from toolseg_ros.robot import Camera, Pose, transform
from toolseg_ros.simulation.backdrop.props import DRY_PROPS, WET_PROPS, drop_shadow
from toolseg_ros.simulation.backdrop.surfaces import SURFACES, bench, cloth
from toolseg_ros.simulation.backdrop.tissue import tissue
from toolseg_ros.simulation.noise import any_colour, log_uniform, wandering_line
from toolseg_ros.simulation.painting import blurred, bounds, fill, paste

_MARGIN = 1.2  # The painting is this much wider than the view; past that it is mirrored.
_TISSUE_SHARE = 0.25


class Backdrop:
    """Tissue, or if `varied` also a bench with phantoms and clutter."""

    def __init__(self, rng: Generator, camera: Camera, depth: float, varied: bool) -> None:
        size = (round(_MARGIN * camera.size[0]), round(_MARGIN * camera.size[1]))
        self._painting = _varied_painting(rng, size) if varied else tissue(rng, size, varied=False)
        self._camera = camera
        self._corners = np.array([(0, 0), (size[0], 0), size, (0, size[1])], np.float32)
        self._plane = Camera.centred(size, camera.fx).unproject(self._corners.astype(float), depth)
        self.colour: Doubles = np.array(cv2.mean(self._painting)[:3])

    def repaint(self, paint: Callable[[Size], Rgb]) -> None:
        """Cover the plane with another painting."""
        self._painting = paint((self._painting.shape[1], self._painting.shape[0]))

    def draw(self, view: Pose) -> Rgb:
        """Return the backdrop for a camera with this view of the world."""
        seen = self._camera.project(transform(view, self._plane)).astype(np.float32)
        warp = cv2.getPerspectiveTransform(self._corners, seen)
        size = self._camera.size
        return np.asarray(
            cv2.warpPerspective(self._painting, warp, size, borderMode=cv2.BORDER_REFLECT)
        )


def _varied_painting(rng: Generator, size: Size) -> Rgb:
    if rng.random() < _TISSUE_SHARE:
        painting, props, count = tissue(rng, size, varied=True), WET_PROPS, rng.integers(0, 4)
    else:
        surfaces = (*SURFACES, cloth, bench)
        painting = surfaces[rng.integers(len(surfaces))](rng, size)
        if rng.random() < 0.2:  # Only the task is lit, and the room behind it is dim.
            painting = np.asarray(cv2.convertScaleAbs(painting, alpha=rng.uniform(0.1, 0.4)))
        for _ in range(rng.choice([0, 1, 1, 2])):
            _add_slab(rng, painting, size)
        props, count = DRY_PROPS, rng.integers(0, 8)
    scale = size[1] * log_uniform(rng, 0.06, 0.2)
    for index in rng.integers(len(props), size=count):
        props[index](rng, painting, rng.uniform(0.1, 0.9, 2) * size, scale * rng.uniform(0.7, 1.4))
    if rng.random() < 0.3:
        _add_dark_edge(rng, painting, size)
    if rng.random() < 0.25:
        painting = blurred(painting, log_uniform(rng, 0.7, 2.5) * size[1] / 300)
    return painting


def _add_slab(rng: Generator, painting: Rgb, size: Size) -> None:
    """Lay a pad, a box or a piece of meat on the bench, with a side face and a shadow."""
    rounded = rng.random() < 0.4
    angles = np.linspace(0, 2 * np.pi, 40 if rounded else 4, endpoint=False) + rng.normal(0.8, 0.3)
    lumps = 1 + rng.uniform(0, 0.15) * np.sin(rng.integers(2, 6) * angles + rng.uniform(0, 6))
    shape = np.stack([np.cos(angles), np.sin(angles)], axis=1) * lumps[:, None]
    shape[:, 0] *= 1 + rng.uniform(0, 0.3) * shape[:, 1]
    outline = (rng.uniform(0.25, 0.75, 2) + shape * rng.uniform(0.18, 0.5, 2)) * size
    corner, extent, box = bounds(outline, size, 2)
    meat = rounded and rng.random() < 0.4
    top = tissue(rng, extent, True) if meat else SURFACES[rng.integers(len(SURFACES))](rng, extent)

    drop = size[1] * np.array([rng.normal(0, 0.015), rng.uniform(0, 0.07)])
    drop_shadow(
        painting,
        outline + 1.5 * drop + rng.normal(0, 5, 2),
        rng.uniform(1, 7),
        rng.uniform(0.2, 0.8),
    )
    sides = cv2.convexHull(np.vstack([outline, outline + drop]).astype(np.float32))[:, 0]
    fill(
        painting,
        outline + drop if rounded else sides.astype(float),
        np.array(cv2.mean(top)[:3]) * rng.uniform(0.35, 0.85),
    )
    opacity = np.zeros(extent[::-1], np.uint8)
    fill(opacity, outline - corner, np.array([255]))
    paste(painting[box], top, opacity)


def _add_dark_edge(rng: Generator, painting: Rgb, size: Size) -> None:
    """Darken everything past a line near the border: a table's edge, or a cavity."""
    angle = rng.uniform(0, 2 * np.pi)
    out, along = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    steps = np.linspace(-1, 1, 32)[:, None]
    wobble = rng.choice([0, 0.25]) * wandering_line(rng, np.zeros(2), 1, 0.4)[:, :1]
    edge = 0.5 + (rng.uniform(0.22, 0.45) + wobble) * out + steps * along
    outline = np.vstack([edge, edge[[-1, 0]] + out]) * size
    if rng.random() < 0.5:
        fill(painting, outline, any_colour(rng) * rng.uniform(0.03, 0.25))
    else:
        drop_shadow(painting, outline, log_uniform(rng, 1, 14), rng.uniform(0.7, 0.97))
