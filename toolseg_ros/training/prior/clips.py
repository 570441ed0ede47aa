"""Simulated clips for the prior branch: spoilt pictures, and a real rig's faulty kinematics."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Floats, Joints, Mask, Rgb
from toolseg_ros.inference import Segmenter
from toolseg_ros.robot import WRISTS, Calibration
from toolseg_ros.simulation import Occluder, Scene, misregistered
from toolseg_ros.stream import PictureFinder
from toolseg_ros.training.augment.photometry import blood, degrade, recolour, smoke

SIZE = (288, 224)

_FRAMES, _BLOCK = 12, 2  # Each block of frames is spoilt in its own way.
_WRIST_SLACK = np.tile([0.003, 0.003, 0.001, 0.1, 0.12, 0.12, 0.25], 2)


@dataclass(frozen=True)
class Footage:
    """A scene's pictures, true masks, and what an image model made of them."""

    seed: int
    varied: bool
    times: Floats
    frames: Rgb
    masks: Mask
    logits: Floats

    @classmethod
    def shoot(cls, rng: Generator, model: Segmenter) -> "Footage":
        """Draw a new scene. The model sees no joints, so that its layout does not matter."""
        masks = np.zeros(0, np.uint8)
        while not masks.any():
            seed, varied = int(rng.integers(2**32, 2**62)), rng.random() < 0.55
            scene = Scene(seed, SIZE, varied)
            masks = scene.render(0).mask
        times = np.arange(_FRAMES, dtype=np.float32) * rng.uniform(1 / 20, 1 / 6)
        shots = [scene.render(time) for time in times.tolist()]
        frames, masks = np.stack([s.rgb for s in shots]), np.stack([s.mask for s in shots])
        if rng.random() < 0.4:
            frames = recolour(frames, rng)
        for start in range(_BLOCK * int(rng.random() < 0.7), _FRAMES, _BLOCK):
            _spoil(frames[start : start + _BLOCK], masks[start : start + _BLOCK], rng)
        finder = PictureFinder()
        if any(frame[finder.find(frame).region].shape != frame.shape for frame in frames):
            return cls.shoot(rng, model)  # Its logits would cover only the part inside black bars.
        model.reset()
        predictions = [model.predict(frame) for frame in frames]
        return cls(seed, varied, times, frames, masks, np.stack([p.logits[0] for p in predictions]))

    def kinematics(self, rng: Generator) -> tuple[Calibration, Joints]:
        """Return a calibration and each frame's joints, with faults drawn at random."""
        scene = Scene(self.seed, SIZE, self.varied)
        error = rng.uniform(0.015, 0.05) if rng.random() < 0.08 else rng.uniform(0.003, 0.01)
        delay = rng.uniform(-0.04, 0.12) * (rng.random() < 0.15)
        joints = np.stack([scene.joints(time - delay) for time in self.times.tolist()])
        if rng.random() < 0.2:
            joints[:, :14] += rng.normal(0, _WRIST_SLACK)
        first = 7 * int(rng.integers(2))
        if rng.random() < 0.12:
            joints[:, first : first + 7] = np.nan
        elif rng.random() < 0.12:  # As when a set-up joint is moved.
            joints[rng.integers(2, _FRAMES) :, first : first + 3] += rng.normal(
                0, (0.15, 0.15, 0.01)
            )
        calibration = misregistered(scene, error, rng)
        if rng.random() < 0.3:  # As when the instrument has been changed for another.
            wrist = {"wrist_length": float(rng.choice(list(WRISTS)))}
            arms = {name: arm.model_copy(update=wrist) for name, arm in calibration.arms.items()}
            calibration = replace(calibration, arms=arms)
        return calibration, joints


def _spoil(frames: Rgb, masks: Mask, rng: Generator) -> None:
    """Change a block in place."""
    heavy = rng.random() < 0.5
    if rng.random() < (0.04 if heavy else 0.25):
        _bury(frames, masks, rng)
    elif rng.random() < (0.7 if heavy else 0.3):
        occluder = Occluder.over(masks[0], rng)
        frames[:] = [occluder.apply(*pair) for pair in zip(frames, masks, strict=True)]
    for fault, chance in ((blood, 0.8 * heavy), (smoke, 0.7 * heavy), (degrade, 0.25)):
        if rng.random() < chance:
            frames[:] = fault(frames, rng)


def _bury(frames: Rgb, masks: Mask, rng: Generator) -> None:
    """Lay a flap of tissue over an instrument. Unlike the paper's occlusion, it leaves the mask."""
    covered = masks.any(axis=0)
    if not covered.any():
        return
    row, column = rng.choice(np.argwhere(covered)).tolist()
    flap = np.zeros(covered.shape, np.uint8)
    cv2.ellipse(flap, ((column, row), rng.uniform(25, 110, 2).tolist(), rng.uniform(0, 180)), 1, -1)
    shifts = rng.integers(-100, 100, (12, 2)).tolist()
    shift = min(shifts, key=lambda each: np.roll(covered, each, (0, 1))[flap > 0].sum())
    frames[:, flap > 0] = np.roll(frames, shift, (1, 2))[:, flap > 0]
    masks[:, flap > 0] = np.roll(masks, shift, (1, 2))[:, flap > 0]
