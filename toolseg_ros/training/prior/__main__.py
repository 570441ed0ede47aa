"""Trains the prior branch on simulation: `python -m toolseg_ros.training.prior OUT`."""

import logging
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import torch.nn.functional as F
import typer
from torch import Tensor, nn

from toolseg_ros import __version__
from toolseg_ros.inference import Segmenter
from toolseg_ros.models import ModelFile, ModelSpec
from toolseg_ros.models.prior import PriorBranch
from toolseg_ros.outputs import check_free
from toolseg_ros.progress import track
from toolseg_ros.training.checkpoint import Checkpoint, RunFolder
from toolseg_ros.training.config import Schedule
from toolseg_ros.training.loop import Trainer, start_accelerator
from toolseg_ros.training.phase import Phase
from toolseg_ros.training.prior.clips import Footage
from toolseg_ros.training.prior.examples import BATCH_SIZE, Examples, PriorBatch
from toolseg_ros.training.segmentation.loss import dice_loss


class PriorObjective(nn.Module):
    """Dice loss and cross-entropy, on logits enlarged as they are for a mask."""

    def __init__(self, branch: PriorBranch) -> None:
        super().__init__()
        self.branch = branch

    def forward(self, progress: float, batch: PriorBatch) -> Tensor:
        logits, planes, masks = batch
        mended = F.interpolate(self.branch(logits, planes), masks.shape[2:], mode="bilinear")
        target = masks / 255
        entropy = F.binary_cross_entropy_with_logits(mended, target)
        return dice_loss(torch.sigmoid(mended), target, torch.ones_like(target)) + 2 * entropy


def fit(examples: Examples, out: Path, steps: int) -> None:
    """Train a new branch, and write it."""
    torch.manual_seed(0)
    branch, folder, state = PriorBranch(), RunFolder(out), Checkpoint("prior")
    branch.to(memory_format=torch.channels_last)
    schedule = Schedule(steps=steps, batch_size=BATCH_SIZE, learning_rate=8e-3)
    trainer = Trainer(start_accelerator("cpu"), branch, folder, state, 0, time.monotonic(), None)
    trainer.run([Phase("prior branch", PriorObjective(branch), examples, schedule)])
    weights = {name: w.contiguous().numpy() for name, w in branch.state_dict().items()}
    spec = ModelSpec(
        provenance={"toolseg": __version__, "frames": len(examples.masks), "steps": steps}
    )
    ModelFile(spec, weights, "prior").write(out)
    folder.finish()


def main(
    out: Path,
    scenes: Annotated[int, typer.Option(min=1)] = 600,
    steps: Annotated[int, typer.Option(min=1)] = 8000,
    model: Annotated[
        Path | None, typer.Option(help="The model whose logits to learn from.")
    ] = None,
) -> None:
    """Simulate scenes, run an image model on them once, and train the branch on its logits."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    check_free(out, overwrite=False)
    segmenter = Segmenter.load(model, "cpu", torch.get_num_threads())
    clips = (Footage.shoot(np.random.default_rng([0, i]), segmenter) for i in range(scenes))
    fit(Examples.tracked(track(clips, "scenes", scenes), np.random.default_rng(1)), out, steps)


if __name__ == "__main__":
    typer.run(main)
