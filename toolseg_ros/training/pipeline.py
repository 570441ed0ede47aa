"""From recordings to a model file: CPC pre-training, then fine-tuning."""

import logging
from collections.abc import Sequence
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.models import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.training.held_out import held_out_iou
from toolseg_ros.training.job import Job
from toolseg_ros.training.run import Run
from toolseg_ros.training.segmentation_tasks import segmentation_tasks
from toolseg_ros.training.weights import ENCODERS, encoders_file, load_imagenet

log = logging.getLogger(__name__)


def train(job: Job, base: Path | None = None, encoders: Sequence[Path] = ()) -> Network:
    """Train a model, or fine-tune `base`, and write it. `encoders` skip their pre-training."""
    base_file = ModelFile.read(base) if base else None
    encoder_files = {path: ModelFile.read(path, "encoders") for path in encoders}
    run = Run(job, needs_labels=True, base=base_file, encoders=encoder_files)
    network, data = run.network, run.data
    if base_file:
        run.provenance["fine_tuned_from"] = base_file.spec.provenance
        keep_stem = job.config.imagenet
    else:
        run.provenance["imagenet"] = keep_stem = job.config.imagenet and load_imagenet(network)
    before = held_out_iou(network, data.held_out) if base_file and data.held_out else None
    stages = segmentation_tasks(network, data, run.config, not base, keep_stem)
    state = run.optimise(run.cpc_tasks() + stages)
    after = state.scores.get(stages[-1].name)
    if job.config.keep_best and state.best_network:
        network.load_state_dict(state.best_network)
        run.provenance["best_held_out_iou"] = after = round(state.best_score, 2)
        log.info("Keeping the best weights: held-out median IoU %.1f.", after)
    if before is not None and after is not None:
        _compare(before, after)
    run.write(network.to_file())
    return network


def pretrain(job: Job) -> Network:
    """Pre-train the configuration's CPC encoders alone, and write them for `train` to reuse."""
    run = Run(job, needs_labels=False, base=None, encoders={})
    tasks = run.cpc_tasks()
    if not tasks or len(tasks) < sum(getattr(run.network, name) is not None for name in ENCODERS):
        raise ToolsegError("the recordings are too short, or lack the joints, for pre-training")
    run.optimise(tasks)
    run.write(encoders_file(run.network))
    return run.network


def _compare(before: float, after: float) -> None:
    log.info("Held-out median IoU: %.1f before, %.1f after.", before, after)
    if round(after, 1) < round(before, 1):
        log.warning("Warning: the new model is worse. Keep using the one that it started from.")
