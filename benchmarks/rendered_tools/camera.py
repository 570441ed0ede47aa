"""The camera: it sits at the origin and looks along z, with x to the right and y down."""

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.rendered_tools.materials import log_uniform

WIDTH, HEIGHT = 384, 288


def develop(radiance: np.ndarray, rng: Generator) -> np.ndarray:
    """Turn radiance into an 8-bit picture, with a video camera's optics, tone curve and noise."""
    level = 0.5 * radiance.mean() + 0.5 * np.percentile(radiance[::4, ::4], 90)
    brightness = log_uniform(rng, 0.04, 0.2) if rng.random() < 0.25 else rng.uniform(0.2, 0.65)
    light = radiance * (brightness / level * np.exp(rng.normal(0, 0.07, 3))).astype(np.float32)
    light = cv2.GaussianBlur(light, (0, 0), log_uniform(rng, 0.45, 1.1))
    if rng.random() < 0.15:
        streak = np.zeros((7, 7), np.float32)
        reach = rng.integers(-3, 4, 2)
        cv2.line(streak, (3 - reach).tolist(), (3 + reach).tolist(), (1.0,))
        light = cv2.filter2D(light, -1, streak / streak.sum())
    light += (
        cv2.blur(light, (15, 15)) * rng.uniform(0, 0.08) + brightness * rng.uniform(0, 0.15) ** 2
    )
    knee = rng.uniform(1.5, 4)
    picture = (light / (1 + light**knee) ** (1 / knee)) ** (1 / rng.uniform(1.6, 2.4))
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    picture = grey + (picture - grey) * rng.uniform(0.7, 1.1)
    grain = rng.standard_normal(picture.shape, np.float32)
    grain = cv2.GaussianBlur(0.5 * grain + grain[..., :1], (0, 0), rng.uniform(0.4, 0.9))
    picture += grain * log_uniform(rng, 0.003, 0.018)
    picture += (picture - cv2.GaussianBlur(picture, (0, 0), 1.2)) * rng.uniform(0, 0.7)
    return np.asarray((picture * 255).clip(0, 255).round(), np.uint8)
