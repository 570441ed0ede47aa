"""What one frame shows of the calibrated arms: their tips, their pixels and how well they fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cmp_to_key

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles, Mask, Rgb
from toolseg_ros.instruments.arms.edges import Probes
from toolseg_ros.instruments.arms.track import ArmTrack, Standing
from toolseg_ros.instruments.arms.tracker import GRID, View
from toolseg_ros.robot import (
    MM,
    NEAR,
    Figure,
    fill,
)
from toolseg_ros.stream import mark, tint

NO_ARM = "no arm"
LEVELS = {"PSM1": 255, "PSM2": 128, "PSM3": 192, NO_ARM: 64}
"""The grey levels of the arms image, in which 0 is no instrument."""

COLOURS = {
    "PSM1": (0, 255, 170),
    "PSM2": (255, 225, 0),
    "PSM3": (60, 150, 255),
    NO_ARM: (235, 130, 255),
}
"""RGB, in the overlay."""


_SCALE = 4
_MARGINS = (3 * MM, 1.2 * MM, 0.0)  # Beyond the first, an instrument is another one.


@dataclass(frozen=True)
class Arm:
    """How one arm's projection fits the model's own mask."""

    standing: Standing
    agreement: float
    """The percentage of its outline at which the mask has lately had an edge."""
    offset_mm: float
    """How far from the calibration its wrist was last found, across the line of sight, or NaN."""

    @classmethod
    def of(cls, track: ArmTrack) -> "Arm":
        """Describe a track as it is now."""
        return cls(track.standing, 100 * track.monitor.agreement, track.offset / MM)


@dataclass(frozen=True)
class Arms:
    """Tips and pictures are worked out only when asked for."""

    each: Mapping[str, Arm]
    iou: float
    """Between the model's own mask and the projection of the arms that agree, in percent."""
    fault: str
    """Why no arm can be projected, if none can."""
    _view: View | None = field(repr=False)
    _figures: Mapping[str, Figure] = field(repr=False)

    @property
    def tips(self) -> dict[str, tuple[float, float]]:
        """The pixel (x, y) between the jaws' ends, of each arm that agrees and has it in view."""
        view = self._view
        pixels = {name: view and view.in_frame(each.tip) for name, each in self._figures.items()}
        return {name: pixel for name, pixel in pixels.items() if pixel}

    @property
    def warnings(self) -> list[str]:
        """What an operator should look into."""
        if self.fault:
            return [self.fault]
        return [
            f"{name} is not where its calibration puts it, so its projection is not used: "
            "if a set-up joint has moved, calibrate again"
            for name, arm in self.each.items()
            if arm.standing is Standing.DISAGREES
        ]

    def image(self, mask: Mask) -> Mask:
        """Give each instrument pixel of the frame's mask the grey level of its arm."""
        if not (self._view and self._figures):
            return np.asarray(cv2.threshold(mask, 0, LEVELS[NO_ARM], cv2.THRESH_BINARY)[1])
        image = np.zeros_like(mask)
        picture = image[self._view.canvas.picture]
        territories = _territories(self._figures, self._view)
        cv2.resize(territories, picture.shape[::-1], picture, interpolation=cv2.INTER_NEAREST)
        return np.asarray(cv2.bitwise_and(image, mask, image))

    def overlay(self, rgb: Rgb, image: Mask) -> Rgb:
        """Return a copy of the picture with the arms of `image` coloured, and their tips named."""
        overlay = rgb.copy()
        for name in (NO_ARM, *self._figures):
            tint(overlay, (image == LEVELS[name]).view(np.uint8), COLOURS[name])
        for name, tip in self.tips.items():
            mark(overlay, tip, name, COLOURS[name])
        return overlay


def _territories(figures: Mapping[str, Figure], view: View) -> Mask:
    """Return, for the view's picture, the level that an instrument would get at each pixel.

    That is the level of the closest arm in the picture or, at a crossing, of the one in front.
    """
    axes = {name: _axis_points(figure) for name, figure in figures.items()}
    by_depth = cmp_to_key(_nearer)
    order = sorted(figures, key=lambda name: by_depth(axes[name]))
    image = np.full((_SCALE * GRID[1], _SCALE * GRID[0]), LEVELS[NO_ARM], np.uint8)
    for margin in _MARGINS:
        for name in order:
            fill(image, figures[name].rods(_SCALE, margin), LEVELS[name])
    return view.bend(image, cv2.INTER_NEAREST)


def _axis_points(figure: Figure) -> Doubles:
    points = np.vstack([Probes.of(figure).centres[::2], figure.tip])
    points[:, 2] = points[:, 2].clip(NEAR)
    return points


def _nearer(first: Doubles, second: Doubles) -> int:
    """Return 1 if the first instrument is in front where the two come closest in the picture."""
    flat = [points[:, :2] / points[:, 2:] for points in (first, second)]
    gaps = np.square(flat[0][:, None] - flat[1]).sum(axis=2)
    one, other = np.unravel_index(gaps.argmin(), gaps.shape)
    return 1 if first[one, 2] < second[other, 2] else -1
