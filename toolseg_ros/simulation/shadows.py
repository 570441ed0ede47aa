"""The shadows that instruments cast on the backdrop."""

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Rgb
from toolseg_ros.robot import SUBPIXEL_BITS, Camera, fixed_point
from toolseg_ros.simulation.chance import log_uniform
from toolseg_ros.simulation.painting import blurred, darken
from toolseg_ros.simulation.tool import PosedTool
from toolseg_ros.simulation.wrist_mesh import COLLAR_LENGTH


class Lamp:
    """A light beside or behind the lens. Each instrument's shadow is its view from there."""

    def __init__(self, rng: Generator, camera: Camera, depth: float, varied: bool) -> None:
        aside = rng.normal(0, rng.choice([0.12, 0.35, 0.7]), 2) if varied else (0.06, -0.12)
        self._place = depth * np.array([*aside, -rng.uniform(0, 1) if varied else 0.0])
        self._darkness = int(255 * (rng.uniform(0.2, 0.85) if varied else 0.4))
        blur = log_uniform(rng, 0.003, 0.03) if varied else 0.012
        self._softness = blur * camera.size[1]
        # Seen from the lamp through this camera, the backdrop fills the same picture.
        zoom = (depth - self._place[2]) / depth
        foot = camera.project(np.array([*self._place[:2], depth]))
        self._camera = Camera(camera.size, camera.fx * zoom, camera.fy * zoom, *foot)

    def cast(self, picture: Rgb, tools: list[PosedTool]) -> None:
        """Darken the picture in place."""
        shadow = np.zeros(self._camera.size[::-1], np.uint8)
        for tool in tools:
            skeleton = tool.skeleton.seen_from(self._place)
            shaft = self._camera.project(skeleton.shaft_outline(self._camera, COLLAR_LENGTH))
            wrist = fixed_point(self._camera.project(tool.corners[:, 0] - self._place))
            for shape in (fixed_point(shaft), *(wrist[piece] for piece in tool.pieces)):
                hull = cv2.convexHull(shape)
                cv2.fillConvexPoly(shadow, hull, self._darkness, cv2.LINE_8, SUBPIXEL_BITS)
        darken(picture, blurred(shadow, max(self._softness, 0.6)))
