"""Instruments drawn from lines, whose every point is known, and a model that reads the drawing."""

from typing import NamedTuple

import cv2
import numpy as np
from support.fast_paths import FunctionBackend

from toolseg_ros import Segmenter
from toolseg_ros.models import Architecture, ModelSpec
from toolseg_ros.models.spec import OUTPUTS

SIZE = (400, 300)
TISSUE = (150, 20, 0)


class Tool(NamedTuple):
    """A straight instrument from `entry` to the end of its closed jaws. Places are x + yj."""

    entry: complex
    tip: complex
    opening: float = 0.0
    width: int = 26

    def back(self, widths):
        way = self.tip - self.entry
        return self.tip - widths * self.width * way / abs(way)

    @property
    def wrist(self):
        return self.back(2)

    @property
    def ends(self):
        hinge = self.back(1.5)
        return [hinge + (self.tip - hinge) * np.exp(0.5j * side * self.opening) for side in (1, -1)]

    def parts(self):
        parts = np.zeros(SIZE[::-1], np.uint8)

        def rod(start, end, width, part):
            aside = 0.5j * width * (end - start) / abs(end - start)
            corners = np.array([start + aside, end + aside, end - aside, start - aside])
            cv2.fillPoly(parts, [np.int32(np.round([corners.real, corners.imag]).T)], part)

        for end in self.ends:
            rod(self.back(1.5), end, 0.35 * self.width, 255)
        rod(self.back(2.5), self.back(1.5), 0.8 * self.width, 170)
        rod(self.back(30), self.back(2.5), self.width, 85)
        return parts


def draw(*tools):
    """Return a picture, with the last tool in front, and each pixel's tool counted from 1."""
    rgb, truth = np.full((*SIZE[::-1], 3), TISSUE, np.uint8), np.zeros(SIZE[::-1], np.uint8)
    for number, parts in enumerate((tool.parts() for tool in tools), 1):
        seen = parts > 0
        rgb[seen, 1], rgb[seen, 2], truth[seen] = 220, parts[seen], number
    return rgb, truth


def drawing_reader(outputs=OUTPUTS[:4]):
    """A segmenter that reads the mask from green, and the parts from blue."""

    def logits(frame):
        share = (np.float32(frame[..., 1]) - 20) / 200
        part = frame[..., 2] / np.maximum(share, 0.1)
        planes = [12 * share - 6, *(-abs(part - level) / 20 for level in (85, 170, 255))]
        return [cv2.resize(plane, (144, 112)) for plane in planes[: len(outputs)]]

    return Segmenter(ModelSpec(architecture=Architecture(outputs=outputs)), FunctionBackend(logits))
