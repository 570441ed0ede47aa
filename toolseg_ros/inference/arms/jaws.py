"""The length of an instrument's jaws, which no joint reports, as the masks show it."""

import numpy as np

from toolseg_ros.arrays import Floats
from toolseg_ros.inference.arms.figure import (
    ALONG,
    HINGE,
    JAW_OFFSET,
    MM,
    OPENING,
    ORIGIN,
    Figure,
)
from toolseg_ros.inference.arms.view import sample
from toolseg_ros.robot.instrument import JAW_LENGTH

LONGEST = 30 * MM

_PLACES = np.arange(6 * MM, LONGEST, MM)
_RAILS = np.array([-1.8, 0, 1.8]) * MM  # A fenestrated jaw is empty down its middle.
_POINTS = np.zeros((len(_RAILS), len(_PLACES), 6))
_POINTS[..., ORIGIN], _POINTS[..., OPENING] = 1, JAW_OFFSET
_POINTS[..., ALONG], _POINTS[..., HINGE] = _PLACES, _RAILS[:, None]
_MEMORY = 20  # looks
_SEEN_ENOUGH = 0.4  # Thin ends are missed more often than they are imagined.


class JawGauge:
    """Keeps how often the mask covers each millimetre along the jaws."""

    def __init__(self) -> None:
        self.length = JAW_LENGTH
        """In metres. A needle driver's, until the masks say otherwise."""
        self._shares = 1.0 * (_PLACES < JAW_LENGTH)
        self._looks = 0.5

    def look(self, figure: Figure, logits: Floats) -> None:
        """Measure each jaw that is masked at its root, ends in view, and is seen from the side."""
        axes = figure.axes[2:]
        values = sample(logits, figure.camera.project(_POINTS.reshape(-1, 6) @ axes))
        for jaw, along in zip(axes, values.reshape(2, len(_RAILS), -1).max(axis=1), strict=True):
            end = int((along > 0).argmin())
            end_on = (jaw[ALONG] @ jaw[ORIGIN]) ** 2 > 0.6 * (jaw[ORIGIN] @ jaw[ORIGIN])
            if end and along[end] <= 0 and not end_on:
                self._looks = min(self._looks + 1, _MEMORY)
                self._shares += ((_PLACES[end] > _PLACES) - self._shares) / self._looks
        self.length = _PLACES[0] + MM * (np.count_nonzero(self._shares > _SEEN_ENOUGH) - 0.5)
