"""What the lamps, the lens and the sensor do to a picture."""

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Doubles, Floats, Rgb, Size
from toolseg_ros.robot import SUBPIXEL_BITS, Camera, fixed_point
from toolseg_ros.simulation.instrument.tool import PosedTool
from toolseg_ros.simulation.noise import log_uniform, smooth_noise, white_noise
from toolseg_ros.simulation.painting import blurred, darken, spread, tinted

_UNIT_GAIN = 128
_GRID = 64
_BLIND = 0.1


class Optics:
    """Uneven light, vignetting, white balance, blur and noise: all that is fixed to the camera."""

    def __init__(self, rng: Generator, size: Size, ambient: Doubles, varied: bool) -> None:
        """`ambient` is the backdrop's colour, to which the camera partly adapts."""
        self.exposure = (rng.random() < 0.6) * rng.uniform(0, 1 / 30) if varied else 1 / 120
        """Seconds for which the shutter is open."""
        self.field_gap = 1 / 50 if varied and rng.random() < 0.15 else 0.0
        """Seconds between odd and even rows, where the video is interlaced."""
        self._size = size
        light, stop = _light(rng, ambient, varied)
        balance = np.exp(rng.normal(0, 0.05 * varied, 3))
        self._gain = cv2.resize(tinted(light * stop, _UNIT_GAIN * balance), size)
        self.blind = cv2.resize(stop, size) < _BLIND
        """True in the corners that the scope's round field stop hides."""
        self._blur = rng.uniform(0.5, 1.3) if varied and rng.random() < 0.25 else 0.0
        self._sharpen = rng.uniform(0.4, 1.4) if varied and rng.random() < 0.25 else 0.0
        self._noise = log_uniform(rng, 0.4, 6) if varied else 1.2
        self._black = rng.uniform(-6, 18) if varied and rng.random() < 0.4 else 0.0

    def develop(self, picture: Rgb, rng: Generator) -> Rgb:
        """Return the frame that the camera gives for this evenly lit picture."""
        frame = cv2.multiply(picture, self._gain, scale=1 / _UNIT_GAIN)
        if self._blur:
            frame = blurred(frame, self._blur)
        if self._sharpen:  # Endoscopes enhance edges, which leaves a halo.
            frame = cv2.addWeighted(frame, 1 + self._sharpen, blurred(frame, 1), -self._sharpen, 0)
        grain = cv2.convertScaleAbs(white_noise(rng, self._size), alpha=self._noise, beta=128)
        return np.asarray(cv2.addWeighted(frame, 1, spread(grain), 1, self._black - 128))


def _light(rng: Generator, ambient: Doubles, varied: bool) -> tuple[Floats, Floats]:
    """Return coarse maps of the light's strength, and of the share that passes the field stop."""
    axis = np.linspace(-1, 1, _GRID, dtype=np.float32)
    x, y = rng.normal(0, 0.22 if varied else 0.08, 2).tolist()
    radius2 = (axis - x) ** 2 + (axis[:, None] - y) ** 2
    stop = np.ones_like(radius2)
    if not varied:
        return 1.1 * np.exp(-rng.uniform(0.28, 0.42) * radius2), stop
    level = log_uniform(rng, 0.3, 0.8) if rng.random() < 0.15 else rng.uniform(0.85, 1.35)
    level *= min(130 / (float(ambient.mean()) + 1), 3) ** 0.4
    patches = rng.uniform(0, 0.2) * smooth_noise(rng, (_GRID, _GRID), 26)
    if rng.random() < 0.15:
        rim = (axis - x / 3) ** 2 + (0.8 * axis[:, None] - y / 3) ** 2
        stop = np.clip((rng.uniform(0.9, 1.5) - rim) * rng.uniform(2, 12), 0, 1)
    return level * np.exp(patches - log_uniform(rng, 0.05, 1.5) * radius2), stop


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
            shaft = self._camera.project(tool.shaft_outline(self._camera, self._place))
            wrist = fixed_point(self._camera.project(tool.corners[:, 0] - self._place))
            for shape in (fixed_point(shaft), *(wrist[piece] for piece in tool.pieces)):
                hull = cv2.convexHull(shape)
                cv2.fillConvexPoly(shadow, hull, self._darkness, cv2.LINE_8, SUBPIXEL_BITS)
        darken(picture, blurred(shadow, max(self._softness, 0.6)))
