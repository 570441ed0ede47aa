"""What one frame shows of the calibrated arms."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.instruments.figure import MM, Figure
from toolseg_ros.instruments.monitor import Standing
from toolseg_ros.instruments.territory import LEVELS, NO_ARM, draw_territories
from toolseg_ros.instruments.track import ArmTrack
from toolseg_ros.instruments.view import View
from toolseg_ros.stream import mark, tint

COLOURS = {
    "PSM1": (0, 255, 170),
    "PSM2": (255, 225, 0),
    "PSM3": (60, 150, 255),
    NO_ARM: (235, 130, 255),
}
"""RGB, in the overlay."""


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
        territories = draw_territories(self._figures, self._view)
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
