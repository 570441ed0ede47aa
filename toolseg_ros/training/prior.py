"""Trains the prior branch on simulation: `python -m toolseg_ros.training.prior OUT`."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
import torch.nn.functional as F
import typer
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from toolseg_ros import __version__
from toolseg_ros.arrays import Mask
from toolseg_ros.inference.arms.branch import LEAST_SIDE, stack_planes
from toolseg_ros.inference.arms.tracker import Tracker
from toolseg_ros.inference.arms.view import GRID, View
from toolseg_ros.inference.backend import Canvas, open_backend
from toolseg_ros.models.file import ModelFile
from toolseg_ros.models.prior import PriorBranch
from toolseg_ros.models.spec import ModelSpec
from toolseg_ros.outputs import check_free
from toolseg_ros.progress import track
from toolseg_ros.training.config import Schedule
from toolseg_ros.training.devices import start_accelerator
from toolseg_ros.training.loop import Trainer
from toolseg_ros.training.objective import dice_loss
from toolseg_ros.training.prior_clips import SIZE, Footage
from toolseg_ros.training.run_folder import RunFolder, RunState
from toolseg_ros.training.task import Batch, Task

_BATCH_SIZE = 12
_PART = np.array([LEAST_SIDE, 96])  # rows and columns of the grid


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
            tracker, view = Tracker(calibration), View(calibration.lens, canvas)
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

    def __call__(self, rng: Generator) -> Batch:
        """Draw a batch, mirrored at random, from models that are more and less sure."""
        parts = [
            self._part(index, rng)
            for index in rng.choice(len(self.masks), _BATCH_SIZE, p=self._odds)
        ]
        axes = tuple(axis for axis in (-2, -1) if rng.random() < 0.5)
        logits, planes, masks = (np.flip(each, axes).copy() for each in zip(*parts, strict=True))
        sureness = rng.uniform(0.65, 1.25, (_BATCH_SIZE, 1, 1))
        return (logits * sureness).astype(np.float32)[:, None], planes, masks[:, None]

    def _part(self, index: int, rng: Generator) -> Batch:
        """Cut a part out of a frame, around an arm."""
        pixel = rng.choice(np.argwhere(self.planes[index][2, ::4, ::4])) * 4
        start = np.clip(pixel - _PART // 2, 0, np.array(GRID[::-1]) - _PART)
        (rows, columns), fine = (tuple(map(slice, n * start, n * (start + _PART))) for n in (1, 2))
        logits, planes = self.logits[index][rows, columns], self.planes[index][:, rows, columns]
        return logits, planes, self.masks[index][fine]


class PriorObjective(nn.Module):
    """Dice loss and cross-entropy, on logits enlarged as they are for a mask."""

    def __init__(self, branch: PriorBranch) -> None:
        super().__init__()
        self.branch = branch

    def forward(self, progress: float, logits: Tensor, planes: Tensor, masks: Tensor) -> Tensor:
        mended = F.interpolate(self.branch(logits, planes), masks.shape[2:], mode="bilinear")
        target = masks / 255
        entropy = F.binary_cross_entropy_with_logits(mended, target)
        return dice_loss(torch.sigmoid(mended), target, torch.ones_like(target)) + 2 * entropy


def fit(examples: Examples, out: Path, steps: int) -> None:
    """Train a new branch, and write it."""
    torch.manual_seed(0)
    branch, folder, state = PriorBranch(), RunFolder(out), RunState("prior")
    branch.to(memory_format=torch.channels_last)
    schedule = Schedule(steps=steps, batch_size=_BATCH_SIZE, learning_rate=8e-3)
    trainer = Trainer(start_accelerator("cpu"), branch, folder, state, 0, time.monotonic(), None)
    trainer.run([Task("prior branch", PriorObjective(branch), examples, schedule)])
    weights = {name: w.contiguous().numpy() for name, w in branch.state_dict().items()}
    spec = ModelSpec(
        provenance={"toolseg": __version__, "frames": len(examples.masks), "steps": steps}
    )
    ModelFile(spec, weights, "prior").write(out)
    folder.checkpoint.unlink()


def main(
    out: Path,
    scenes: Annotated[int, typer.Option(min=1)] = 600,
    steps: Annotated[int, typer.Option(min=1)] = 8000,
    model: Annotated[
        Path | None, typer.Option(help="The model whose logits to learn from.")
    ] = None,
) -> None:
    """Simulate scenes, run an image model on them once, and train the branch to mend its logits."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    check_free(out, overwrite=False)
    file = ModelFile.read(model)
    backend = open_backend(file, "cpu", torch.get_num_threads())
    clips = (
        Footage.shoot(np.random.default_rng([0, i]), backend, file.spec) for i in range(scenes)
    )
    fit(Examples.tracked(track(clips, "scenes", scenes), np.random.default_rng(1)), out, steps)


if __name__ == "__main__":
    typer.run(main)
