"""Which arm an instrument pixel belongs to: the closest in the picture, or the one in front."""

from collections.abc import Mapping
from functools import cmp_to_key

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles, Mask
from toolseg_ros.instruments.edges import Probes
from toolseg_ros.instruments.figure import MM, Figure, fill
from toolseg_ros.instruments.view import GRID, View
from toolseg_ros.robot import NEAR

NO_ARM = "no arm"
LEVELS = {"PSM1": 255, "PSM2": 128, "PSM3": 192, NO_ARM: 64}
"""The grey levels of the arms image, in which 0 is no instrument."""

_SCALE = 4
_MARGINS = (3 * MM, 1.2 * MM, 0.0)  # Beyond the first, an instrument is another one.


def draw_territories(figures: Mapping[str, Figure], view: View) -> Mask:
    """Return, for the view's picture, the level that an instrument would get at each pixel."""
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
