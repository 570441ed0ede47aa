"""Simulated arms painted grey on red, and a stand-in model that reads that paint."""

from functools import cache

import cv2
import numpy as np
from support.fast_paths import FunctionBackend

from toolseg_ros.inference import segmenter
from toolseg_ros.models import ModelSpec
from toolseg_ros.simulation import Scene, misregistered
from toolseg_ros.stream import Part

SIZE = (288, 216)
RATE = 15
LEVELS = np.array([0, 255, 128, 192], np.uint8)
"""The documented grey level for each value of `Shot.arms`."""


def paint_reader(size=(144, 112), outputs=("mask",)):
    """Gives logits about as sharp and as sure as a trained model's. Blue paint marks parts."""

    def logits(frame):
        paint = (frame[..., 1].astype(np.float32) - 60) / 80
        share = cv2.resize(cv2.GaussianBlur(paint, (0, 0), 1.6), size)
        mask = np.minimum(30 * share - 15, 12).astype(np.float32)
        blue = cv2.resize(frame[..., 2].astype(np.float32), size)
        parts = {"shaft": np.zeros_like(mask), "wrist": blue / 5 - 32, "jaws": blue / 2 - 92}
        others = [parts.get(name, np.full_like(mask, -5)) for name in outputs[1:]]
        return np.stack([mask, *others])

    return FunctionBackend(logits)


def read_paint(monkeypatch):
    """Make every model that is loaded a `paint_reader`."""
    monkeypatch.setattr(
        segmenter, "open_backend", lambda file, *_: paint_reader(outputs=file.spec.outputs)
    )


def paint_segmenter(calibration, size=(144, 112), spec=None):
    return segmenter.Segmenter(spec or ModelSpec(), paint_reader(size)).calibrated(calibration)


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


@cache
def moving_arms():
    """Return pictures at 15 Hz in which both arms earn their names, with true arms and joints."""
    frames = []
    for time in np.arange(52) / RATE:
        shot = scene(3).render(time)
        rgb = painted(shot.arms)
        rgb[shot.parts == Part.WRIST, 2], rgb[shot.parts == Part.JAWS, 2] = 180, 255
        frames.append((rgb, shot.arms, scene(3).joints(time)))
    return frames


def calibration(error=0.005, seed=12):
    return misregistered(scene(seed), error, np.random.default_rng(0))


def iou(first, second):
    return 100 * np.logical_and(first, second).sum() / np.logical_or(first, second).sum()


def stereo_pair():
    """One shaft that comes down right of the left eye's middle, and left of the right eye's."""
    bar = np.zeros(SIZE[::-1], np.uint8)
    bar[:130, 134:154] = 1
    return [painted(np.roll(bar, shift, axis=1)) for shift in (8, -8)]
