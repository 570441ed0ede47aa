"""How well a calibration's silhouettes match masks that it was not fitted to."""

from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.calibration.samples import Samples, delayed
from toolseg_ros.robot import SHAFT_RADIUS, Calibration

ALL = "all"

_IN_VIEW = 4  # squares of a shaft's radius that a silhouette must cover for its frame to count


class Agreement(NamedTuple):
    """One arm's scores, or those of all together, in percent."""

    frames: int = 0
    iou: float = 0.0
    """The median."""
    low_iou: float = 0.0
    """The lower quartile."""
    share: float = 0.0
    """How much of the masks' area the silhouettes cover."""

    @property
    def offset(self) -> float:
        """The metres by which a shaft must be off sideways to score the median."""
        return 2 * SHAFT_RADIUS * (100 - self.iou) / (100 + self.iou)


def agreements(
    calibration: Calibration, samples: Samples, delay: float, radius: float
) -> dict[str, Agreement]:
    """Score each arm and `ALL` on the held-out frames. `radius` is a shaft's, in their pixels.

    `ALL` is the plain IoU. An arm is scored against what lies within a shaft's width of it and
    under no other arm, since one mask holds every instrument.
    """
    raster = calibration.raster(samples.lens.camera.size, samples.size)
    channels = [samples.layout.channels.index(name) for name in calibration.layout.channels]
    reach = np.ones((4 * round(radius) + 1,) * 2, np.uint8)
    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    masked = 0
    for sample in samples.held_out:
        skeletons = calibration.skeletons(delayed(sample.history, delay)[channels])
        if not skeletons:
            continue
        mask = sample.mask & samples.lit
        drawn = {arm: raster.silhouette(posed) & samples.lit for arm, posed in skeletons.items()}
        union = np.bitwise_or.reduce(list(drawn.values()))
        masked += cv2.countNonZero(mask)
        if (overlap := _overlap(union, mask))[1]:
            counts[ALL].append(overlap)
        for arm, own in drawn.items():
            if cv2.countNonZero(own) >= _IN_VIEW * radius**2:
                near = np.asarray(cv2.dilate(own, reach), np.uint8) & (own | ~union)
                counts[arm].append(_overlap(own, mask & near))
    return {name: _summary(counts[name], masked) for name in (*calibration.arms, ALL)}


def _overlap(first: Mask, second: Mask) -> tuple[int, int]:
    return cv2.countNonZero(first & second), cv2.countNonZero(first | second)


def _summary(counts: list[tuple[int, int]], masked: int) -> Agreement:
    if not counts:
        return Agreement()
    both, either = np.array(counts).T
    low, median = np.percentile(100 * both / either, [25, 50]).tolist()
    return Agreement(len(counts), median, low, float(100 * both.sum() / max(masked, 1)))
