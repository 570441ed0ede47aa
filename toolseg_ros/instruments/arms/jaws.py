"""An instrument's jaws, as the masks show them."""

import numpy as np

from toolseg_ros.arrays import Floats
from toolseg_ros.robot import (
    JAW_OFFSET,
    MM,
    RAIL_OFFSET,
    Axis,
    Figure,
    Shape,
    sample,
)

_ALONG_JAW = np.arange(6, 30) * MM
_RAILS = np.array([-1, 0, 1]) * RAIL_OFFSET
_JAW_POINTS = np.zeros((len(_RAILS), len(_ALONG_JAW), 6))
_JAW_POINTS[..., Axis.ORIGIN], _JAW_POINTS[..., Axis.OPENING] = 1, JAW_OFFSET
_JAW_POINTS[..., Axis.ALONG], _JAW_POINTS[..., Axis.HINGE] = _ALONG_JAW, _RAILS[:, None]
_WINDOW = (_ALONG_JAW > 10.5 * MM) & (_ALONG_JAW < 14.5 * MM)
_MEMORY = 24  # measurements
_SEEN_ENOUGH = 0.35  # Thin parts are missed more often than they are imagined.


class JawGauge:
    """Keeps how often the mask covers each millimetre along the jaws, and how often two rails."""

    def __init__(self, calibrated: Shape) -> None:
        self.shape = calibrated
        """Until the masks say otherwise, as they do once the instrument is changed."""
        self._covered = 1.0 * (calibrated.jaw_length > _ALONG_JAW)
        self._wide = 0.0
        self._lengths = self._widths = 0.5

    def look(self, figure: Figure, logits: Floats) -> None:
        """Measure each jaw that is masked at its root, ends in view, and is seen from the side."""
        axes = figure.axes[2:]
        values = sample(logits, figure.camera.project(_JAW_POINTS.reshape(-1, 6) @ axes))
        for jaw, rails in zip(axes, values.reshape(2, len(_RAILS), -1), strict=True):
            along = rails.max(axis=0)
            end = int((along > 0).argmin())
            foreshortened = (jaw @ jaw[Axis.ORIGIN]) ** 2 / (jaw[Axis.ORIGIN] @ jaw[Axis.ORIGIN])
            if not (end and along[end] <= 0 and foreshortened[Axis.ALONG] < 0.6):
                continue
            self._lengths = min(self._lengths + 1, _MEMORY)
            self._covered += ((_ALONG_JAW[end] > _ALONG_JAW) - self._covered) / self._lengths
            if foreshortened[Axis.HINGE] < 0.4 and along[_WINDOW].min() > 0:
                self._widths = min(self._widths + 1, _MEMORY)
                wide = np.mean(np.minimum(rails[0], rails[-1])[_WINDOW] > 0)
                self._wide += (float(wide) - self._wide) / self._widths
        length = _ALONG_JAW[0] + MM * (np.count_nonzero(self._covered > _SEEN_ENOUGH) - 0.5)
        fenestrated = bool(length > 15 * MM and self._wide > _SEEN_ENOUGH)
        self.shape = self.shape._replace(jaw_length=float(length), fenestrated=fenestrated)
