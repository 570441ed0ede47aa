"""A job under way: from opening its data to writing its file."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from pydantic import JsonValue

from toolseg_ros import __version__
from toolseg_ros.digests import digest_value
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import resolve_device
from toolseg_ros.models import ModelFile, ModelSpec
from toolseg_ros.models.network import Network
from toolseg_ros.outputs import check_free
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import DEFAULT_LAYOUT
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.training.cpc_tasks import image_task, kinematic_task
from toolseg_ros.training.dataset import Split, choose_layout, split
from toolseg_ros.training.devices import start_accelerator
from toolseg_ros.training.job import Job
from toolseg_ros.training.loop import Trainer
from toolseg_ros.training.run_folder import RunFolder, RunState
from toolseg_ros.training.task import Task
from toolseg_ros.training.weights import ENCODERS, load_encoders

log = logging.getLogger(__name__)

WRAP_UP_SECONDS = 3
"""Of a time budget, for writing the model and exiting."""


class Run:
    """The data, network and records that both `train` and `pretrain` need."""

    def __init__(
        self, job: Job, needs_labels: bool, base: ModelFile | None, encoders: dict[Path, ModelFile]
    ) -> None:
        check_free(job.out, job.overwrite)
        if job.out.is_dir():
            raise ToolsegError(f"{job.out} is a folder: --out names a file")
        self.job, self.folder = job, RunFolder(job.out)
        self.accelerator = start_accelerator(resolve_device(job.device))
        # Fine-tuning has few labels, and can spare none of them.
        share = 0 if base else job.held_out_share
        training, held_out = split(job.recordings, job.val, needs_labels, share)
        spec = base.spec if base else _new_spec(job.config, training, list(encoders.values()))
        self.config = job.config.model_copy(update={"model": spec.architecture})
        torch.manual_seed(job.config.seed)
        self.network = Network.from_file(base) if base else Network(spec)
        self.pretrained = set(ENCODERS if base else ())
        for path, file in encoders.items():
            self.pretrained |= load_encoders(self.network, path, file)
        self.data = Split.load(training, held_out, spec)
        if needs_labels and not any(each.labelled for each in self.data.training):
            raise ToolsegError("none of the labels belongs to a frame of its recording")
        sources = [file.checksum() for file in (base, *encoders.values()) if file]
        sides = [[each.fingerprint for each in side] for side in vars(self.data).values()]
        identity = digest_value((self.config, needs_labels, sources, sides))
        self.state = self.folder.resume(identity, job.overwrite)
        self.provenance: dict[str, JsonValue] = {
            "toolseg": __version__,
            "recordings": [each.name for each in training],
            "held_out": [each.name for each in held_out],
            "labels": sum(len(each.labelled) for each in self.data.training),
            "model_labelled": sum(len(each.model_labelled) for each in self.data.training),
            "encoders": {path.name: file.spec.provenance for path, file in encoders.items()},
            "precision": self.accelerator.mixed_precision,
            "config": self.config.model_dump(mode="json"),
        }

    def cpc_tasks(self) -> list[Task]:
        network, tasks = self.network, []
        if network.kinematic_cpc and "kinematic_cpc" not in self.pretrained:
            layout = network.spec.layout
            tasks.append(kinematic_task(network.kinematic_cpc, self.data, self.config, layout))
        if network.image_cpc and "image_cpc" not in self.pretrained:
            tasks.append(image_task(network.image_cpc, self.data, self.config))
        return [task for task in tasks if task]

    def optimise(self, tasks: Sequence[Task]) -> RunState:
        job, state = self.job, self.state
        self._announce()
        budget = None if job.minutes is None else 60 * job.minutes - WRAP_UP_SECONDS
        trainer = Trainer(
            self.accelerator, self.network, self.folder, state, job.config.seed, job.started, budget
        )
        trainer.run(tasks)
        self.provenance |= {
            "steps": state.total_steps,
            "minutes": round(state.seconds / 60, 1),
            "held_out_scores": {name: round(score, 2) for name, score in state.scores.items()},
        }
        return state

    def write(self, file: ModelFile) -> None:
        if self.accelerator.is_main_process:
            spec = file.spec.model_copy(update={"provenance": self.provenance})
            replace(file, spec=spec).halved().write(self.job.out, self.job.overwrite)
            self.folder.checkpoint.unlink()
            log.info("Wrote %s after %d steps.", self.job.out, self.state.total_steps)
        self.accelerator.wait_for_everyone()

    def _announce(self) -> None:
        """Say what was decided for the user."""
        if labels := self.provenance["labels"]:
            made = self.provenance["model_labelled"]
            log.info("Labels to train on: %s%s.", labels, f" ({made} model-labelled)" * bool(made))
        if not self.data.held_out:
            log.info("With no --val, all frames are trained on, and the final weights are kept.")
        elif not self.job.val:
            names = ", ".join(each.name for each in self.data.held_out)
            log.info("Holding out %s for validation; --val chooses others.", names)
        if self.job.config.model.kinematic_cpc and not self.network.kinematic_cpc:
            log.info("The model has no kinematic encoder, as there are no joints to train one on.")


def _new_spec(
    config: TrainingConfig, recordings: Sequence[Recording], encoders: Sequence[ModelFile]
) -> ModelSpec:
    architecture = config.model
    inherited = [file.spec.channels for file in encoders if file.spec.architecture.kinematic_cpc]
    has_joints = inherited or config.simulation or any(len(each.layout) for each in recordings)
    if architecture.kinematic_cpc and not has_joints:
        architecture = architecture.model_copy(update={"kinematic_cpc": False})
    found = DEFAULT_LAYOUT if config.simulation else choose_layout(recordings)
    channels = config.joints or (inherited[0] if inherited else found.channels)
    return ModelSpec(architecture=architecture, channels=channels)
