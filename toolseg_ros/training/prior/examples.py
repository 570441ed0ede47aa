"""Batches for the prior branch: a model's logits beside the arms as they were tracked."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from toolseg_ros.arrays import Mask
from toolseg_ros.inference.calibrated_arms import LEAST_SIDE, stack_planes
from toolseg_ros.instruments import GRID, ArmTracker, View
from toolseg_ros.stream import Canvas
from toolseg_ros.training.prior.clips import SIZE, Footage

BATCH_SIZE = 12
_PART = np.array([LEAST_SIDE, 96])  # rows and columns of the grid


class PriorBatch(NamedTuple):
    """What the branch is given, and the true masks at twice that size."""

    logits: torch.Tensor
    planes: torch.Tensor
    masks: torch.Tensor


@dataclass(frozen=True)
class Examples:
    """Frames in which an arm is drawn: in the others the branch is never run."""

    logits: list[NDArray[np.float16]]
    planes: list[Mask]
    masks: list[Mask]

    @classmethod
    def tracked(cls, clips: Iterable[Footage], rng: Generator) -> "Examples":
        """Follow the arms through each clip as a `Segmenter` would, from faulty kinematics."""
        examples, canvas = cls([], [], []), Canvas(SIZE[::-1], np.s_[0 : SIZE[1], 0 : SIZE[0]])
        for clip in clips:
            calibration, joints = clip.kinematics(rng)
            tracker, view = ArmTracker(calibration), View(calibration.lens, canvas)
            on_grid = [np.asarray(cv2.resize(logits, GRID)) for logits in clip.logits]
            if rng.random() < 0.8:  # Most frames of a stream come long after its start.
                for index in (*range(len(joints)), *reversed(range(len(joints)))):
                    tracker.follow(view, on_grid[index], joints[index])
            for rgb, mask, logits, vector in zip(
                clip.frames, clip.masks, on_grid, joints, strict=True
            ):
                if (arms := tracker.follow(view, logits, vector))[2, ::4, ::4].any():
                    examples.logits.append(logits.astype(np.float16))
                    examples.planes.append(stack_planes(arms, rgb))
                    examples.masks.append(mask.copy())
        return examples

    @cached_property
    def _odds(self) -> NDArray[np.float64]:
        """Favour frames in which the model and the projection differ, whichever is right."""
        shares = np.array(
            [
                np.mean(((planes[:2].max(axis=0) > 127) != (logits > 0))[planes[2] > 0])
                for logits, planes in zip(self.logits, self.planes, strict=True)
            ]
        ).clip(0.03, 0.2)
        return np.asarray(shares / shares.sum())

    def __call__(self, rng: Generator) -> PriorBatch:
        """Draw a batch, mirrored at random, from models that are more and less sure."""
        parts = [
            self._part(index, rng)
            for index in rng.choice(len(self.masks), BATCH_SIZE, p=self._odds)
        ]
        axes = tuple(axis for axis in (-2, -1) if rng.random() < 0.5)
        logits, planes, masks = (np.flip(each, axes).copy() for each in zip(*parts, strict=True))
        sureness = rng.uniform(0.65, 1.25, (BATCH_SIZE, 1, 1))
        arrays = (logits * sureness).astype(np.float32)[:, None], planes, masks[:, None]
        return PriorBatch(*map(torch.from_numpy, arrays))

    def _part(self, index: int, rng: Generator) -> tuple[NDArray[np.float16], Mask, Mask]:
        """Cut a part out of a frame, around an arm."""
        pixel = rng.choice(np.argwhere(self.planes[index][2, ::4, ::4])) * 4
        start = np.clip(pixel - _PART // 2, 0, np.array(GRID[::-1]) - _PART)
        (rows, columns), fine = (tuple(map(slice, n * start, n * (start + _PART))) for n in (1, 2))
        logits, planes = self.logits[index][rows, columns], self.planes[index][:, rows, columns]
        return logits, planes, self.masks[index][fine]
