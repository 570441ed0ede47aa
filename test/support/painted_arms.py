"""Simulated arms painted grey on red, and a stand-in model that reads that paint."""

from functools import cache

import cv2
import numpy as np

from toolseg_ros.inference import segmenter
from toolseg_ros.inference.onnx_backend import OnnxBackend
from toolseg_ros.models import ModelSpec
from toolseg_ros.simulation import Scene, misregistered

SIZE = (288, 216)
RATE = 15
LEVELS = np.array([0, 255, 128, 192], np.uint8)
"""The documented grey level for each value of `Shot.arms`."""


class PaintReader(OnnxBackend):
    """Gives logits about as sharp and as sure as a trained model's."""

    description = "cpu (paint reader)"

    def __init__(self, size=(144, 112)):
        self._size = size

    def step(self, frame, joints, reset):
        paint = (frame[..., 1].astype(np.float32) - 60) / 80
        share = cv2.resize(cv2.GaussianBlur(paint, (0, 0), 1.6), self._size)
        self._logits = np.minimum(30 * share - 15, 12).astype(np.float32)

    def step_all(self, inputs, workers):
        for given in inputs:
            self.step(*given)
            yield self._logits

    def twin(self):
        return PaintReader(self._size)


def read_paint(monkeypatch):
    """Make every model that is loaded a `PaintReader`."""
    monkeypatch.setattr(segmenter, "open_backend", lambda *_: PaintReader())


def paint_segmenter(calibration, size=(144, 112), spec=None):
    return segmenter.Segmenter(spec or ModelSpec(), PaintReader(size)).calibrated(calibration)


def painted(arms):
    return np.where(arms[..., None] > 0, np.uint8([140, 140, 140]), np.uint8([170, 60, 60]))


@cache
def scene(seed=12):
    return Scene(seed, SIZE)


@cache
def clip(seed=12, frames=30):
    """Return each frame's true arms and joints."""
    times = [index / RATE for index in range(frames)]
    return [(scene(seed).render(time).arms, scene(seed).joints(time)) for time in times]


def calibration(error=0.005, seed=12):
    return misregistered(scene(seed), error, np.random.default_rng(0))


def iou(first, second):
    return 100 * np.logical_and(first, second).sum() / np.logical_or(first, second).sum()
