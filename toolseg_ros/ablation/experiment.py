"""One run: pre-trains and trains what is not yet there, and scores it."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from toolseg_ros.ablation.data import simulated_calibrations
from toolseg_ros.ablation.plan import Scoring
from toolseg_ros.ablation.scoring import score_causally, score_in_blocks
from toolseg_ros.ablation.study import MODELS, Result, Run, Scores, Study
from toolseg_ros.cache import digest_value
from toolseg_ros.errors import ToolsegError
from toolseg_ros.models import ModelFile
from toolseg_ros.robot import Calibration
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.training.train import TrainingRequest, pretrain, train

log = logging.getLogger(__name__)


def carry_out(study: Study, run: Run, device: str) -> Result:
    """Return a run's result. Its model and encoders stay in the study's folder."""
    trainer = study.trainer(run)
    shuffle = study.plan.rows[trainer.row].shuffle_joints
    make = partial(_train, study, trainer, device)
    model = _once(study, str(trainer), study.settings(trainer), make)
    spec = ModelFile.read(model).spec
    log.info("Scoring %s.", run)
    recordings = [each.open(shuffle) for each in study.data.scored]
    calibrations = _calibrations(study, run)
    causal = score_causally(model, recordings, device, calibrations)
    if not any(each.instrument_frames for each in causal["clean"]):
        raise ToolsegError("no label of the scored recordings shows an instrument")
    scores: dict[Scoring, Scores] = {"causal": causal}
    network = spec.architecture.network
    if network == "ternaus" and not calibrations:
        scores["blocks"] = causal  # It sees one frame either way.
    if network == "unet3d" and not calibrations:
        scores["blocks"] = score_in_blocks(model, recordings, device)
    provenance = cast(dict[str, Any], spec.provenance)
    accuracies = [each["held_out_scores"] for each in provenance["encoders"].values()]
    precision = provenance["precision"]
    return Result(
        row=run.row,
        seed=run.seed,
        scores=scores,
        imagenet=None if network == "unet3d" else provenance["imagenet"],
        cpc_accuracy={name: value for each in accuracies for name, value in each.items()},
        trained_on="CPU" if precision == "no" else f"GPU ({precision})",
        settings=study.settings(run),
    )


def _train(study: Study, run: Run, device: str, out: Path) -> None:
    encoders = []
    for name, config in study.encoder_configs(run).items():
        make = partial(_pretrain, study, config, device)
        identity = study.data.identity(), config.cpc, config.joints, config.model.size
        encoders.append(_once(study, f"{name}.{run.seed}", identity, make))
    log.info("Training %s.", run)
    recordings = [
        each.open(study.plan.rows[run.row].shuffle_joints) for each in study.data.training
    ]
    # The file's name vouches for the settings, so a checkpoint that does not fit them is only
    # damaged or from another machine, and is overwritten.
    job = TrainingRequest(
        recordings, out, study.config(run), device=device, overwrite=True, held_out_share=0
    )
    train(job, encoders=encoders)


def _pretrain(study: Study, config: TrainingConfig, device: str, out: Path) -> None:
    log.info("Pre-training %s.", out.name)
    recordings = [each.open() for each in study.data.training]
    pretrain(TrainingRequest(recordings, out, config, device=device, overwrite=True))


def _once(study: Study, name: str, identity: object, make: Callable[[Path], None]) -> Path:
    """Return a model file named after what it depends on. One process makes it, and others wait."""
    path = study.out / MODELS / f"{name}.{digest_value(identity)}.safetensors"
    with study.lock(path.name):
        if not path.exists():
            make(path)
    return path


def _calibrations(study: Study, run: Run) -> list[Calibration]:
    if not study.plan.rows[run.row].projects_onto:
        return []
    if study.calibration:
        return [Calibration.read(study.calibration)] * len(study.data.scored)
    return simulated_calibrations(study.plan.simulation, run.seed)
