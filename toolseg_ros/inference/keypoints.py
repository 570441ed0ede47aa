"""An instrument as one row of numbers, which `instruments.csv` and `~/keypoints` both carry."""

import math
from typing import NamedTuple

from toolseg_ros.instruments import Instrument


class Keypoints(NamedTuple):
    """Points are in pixels. NaN stands for what is unknown or out of sight."""

    id: int
    arm: float
    """1 for PSM1, and so on."""
    tip_x: float
    tip_y: float
    jaw1_x: float
    jaw1_y: float
    jaw2_x: float
    jaw2_y: float
    wrist_x: float
    wrist_y: float
    confidence: float

    @classmethod
    def of(cls, instrument: Instrument, left: int = 0) -> "Keypoints":
        """`left` is the column at which the instrument's eye begins, in an image of both eyes."""
        arm = int(instrument.arm.removeprefix("PSM")) if instrument.arm else math.nan
        places = (instrument.tip, *instrument.jaws, instrument.wrist)
        points = (point or (math.nan, math.nan) for point in places)
        numbers = [number for x, y in points for number in (x + left, y)]
        return cls._make([instrument.id, arm, *numbers, instrument.confidence])
