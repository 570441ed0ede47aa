"""Dividing a frame's mask among its instruments."""

from dataclasses import dataclass

import cv2
import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.instruments.planes import Planes, as_contour, outlines, unit

_LEAST_AREA = 30


@dataclass
class Region:
    """The pixels of one instrument, on the grid."""

    pixels: Mask
    start: complex
    end: complex
    way: complex
    area: int


def divide(planes: Planes) -> list[Region]:
    """Return a region for each connected piece of the mask."""
    regions = []
    for outline in outlines(planes.inside):
        pixels = np.zeros_like(planes.inside)
        cv2.fillPoly(pixels, [as_contour(outline)], (255,))
        start = complex(outline[planes.depth(outline).argmin()])
        end = complex(outline[abs(outline - start).argmax()])
        regions.append(Region(pixels, start, end, unit(end - start), cv2.countNonZero(pixels)))
    return [region for region in regions if region.area >= _LEAST_AREA]
