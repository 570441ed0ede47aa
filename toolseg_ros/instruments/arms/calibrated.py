"""A frame's instruments, seen by arm: the arms' tips, their pixels and how well they fit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.instruments.arms.track import ArmTrack, Standing
from toolseg_ros.instruments.instrument import IdImage, Instrument
from toolseg_ros.instruments.planes import Point
from toolseg_ros.robot import MM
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
    """The calibrated arms in one frame."""

    each: Mapping[str, Arm]
    iou: float
    """Between the model's own mask and the projection of the arms that agree, in percent."""
    fault: str
    """Why no arm can be projected, if none can."""
    tips: dict[str, Point]
    """Of each arm that agrees and has its tip in the picture, hidden or not."""
    _ids: IdImage = field(repr=False)
    _instruments: Sequence[Instrument] = field(repr=False)
    """Those of the arms that agree, and of arms that are not calibrated."""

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
        return draw_arms(self._ids, self._instruments, mask)

    def overlay(self, rgb: Rgb, image: Mask) -> Rgb:
        """Return a copy of the picture with the arms of `image` coloured, and their tips named."""
        overlay = rgb.copy()
        for name in LEVELS:
            tint(overlay, (image == LEVELS[name]).view(np.uint8), COLOURS[name])
        for name, tip in self.tips.items():
            mark(overlay, tip, name, COLOURS[name])
        return overlay


def draw_arms(ids: IdImage, instruments: Iterable[Instrument], mask: Mask) -> Mask:
    """Return the mask in the grey level of each of these instruments' arms, and else of no arm."""
    levels = np.full(256, LEVELS[NO_ARM], np.uint8)
    for each in instruments:
        levels[each.id] = LEVELS[each.arm or NO_ARM]
    return np.asarray(cv2.LUT(ids.image, levels), np.uint8) & mask
