"""From recordings to a model file: CPC pre-training, then the stages of segmentation."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from pydantic import JsonValue

from toolseg_ros import __version__
from toolseg_ros.cache import digest_value
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import resolve_device
from toolseg_ros.models import ModelFile, ModelSpec, model_path
from toolseg_ros.models.layers import cpu_has_bf16
from toolseg_ros.models.network import Network
from toolseg_ros.outputs import check_free, check_outputs
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import DEFAULT_LAYOUT
from toolseg_ros.training.checkpoint import RunFolder
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.training.cpc import image_phase, kinematic_phase
from toolseg_ros.training.data.split import (
    HELD_OUT_SHARE,
    Split,
    choose_layout,
    split,
    split_off_stretch,
)
from toolseg_ros.training.loop import Trainer, start_accelerator
from toolseg_ros.training.phase import Phase
from toolseg_ros.training.segmentation.phases import Comparison, segmentation_phases
from toolseg_ros.training.segmentation.pseudo_labels import guess_parts
from toolseg_ros.training.verdict import Outcome, Verdict
from toolseg_ros.training.weights import ENCODERS, encoders_file, grow, load_encoders, load_imagenet

log = logging.getLogger(__name__)

WRAP_UP_SECONDS = 3
"""Of a time budget, for writing the model and exiting."""
GUESSED_PARTS = 300
"""Fine-tuning guesses the parts in this many plain masks, which is enough to keep them."""


@dataclass(frozen=True)
class TrainingRequest:
    """What a user asks of `train` or `pretrain`."""

    recordings: Sequence[Recording]
    out: Path
    config: TrainingConfig
    val: Sequence[Recording] = ()
    minutes: float | None = None
    device: str = "auto"
    overwrite: bool = False
    started: float = field(default_factory=time.monotonic)
    """When the time budget began to run."""
    held_out_share: float = HELD_OUT_SHARE
    """Of the recordings, to validate on where there is no `val`."""
    config_file: Path | None = None
    """Where `config` came from, which the output must not replace."""
    after_step: Callable[[], None] = lambda: None


def train(
    request: TrainingRequest, base: Path | None = None, encoders: Sequence[Path] = ()
) -> Network:
    """Train a model, or fine-tune `base`, and write it. `encoders` skip their pre-training."""
    training = _Training(request, base, encoders, needs_labels=True)
    training.announce()
    file, verdict = training.segmentation()
    if verdict:
        log.info("\n".join([*verdict.details, verdict.headline]))
    if training.base and verdict and verdict.outcome is Outcome.WORSE:
        if training.config.keep_best:
            log.warning("So %s keeps the starting weights.", request.out)
            training.write(training.base)
            return Network.from_file(training.base)
        if request.out.exists():
            raise ToolsegError(f"the new model is worse, so it does not replace {request.out}")
        log.warning("Warning: the new model is worse. Keep using the one that it started from.")
    training.write(file)
    return training.network


def fine_tune(request: TrainingRequest, base: Path, data: Split) -> tuple[ModelFile, Verdict]:
    """Fine-tune on frames that the caller has chosen, and leave it to write the model."""
    file, verdict = _Training(request, base, (), needs_labels=True, data=data).segmentation()
    assert verdict
    return file, verdict


def pretrain(request: TrainingRequest) -> Network:
    """Pre-train the configuration's CPC encoders alone, and write them for `train` to reuse."""
    training = _Training(request, None, (), needs_labels=False)
    network, phases = training.network, training.cpc_phases()
    if not phases or len(phases) < sum(getattr(network, name) is not None for name in ENCODERS):
        raise ToolsegError("the recordings are too short, or lack the joints, for pre-training")
    training.announce()
    training.optimise(phases)
    training.write(training.described(encoders_file(network)))
    return network


class _Training:
    """The data, network and records that both `train` and `pretrain` need."""

    def __init__(
        self,
        request: TrainingRequest,
        base: Path | None,
        encoders: Sequence[Path],
        needs_labels: bool,
        data: Split | None = None,
    ) -> None:
        self.request, self.folder, config = request, RunFolder(request.out), request.config
        self.base = ModelFile.read(base) if base else None
        encoder_files = {path: ModelFile.read(path, "encoders") for path in encoders}
        training, held_out = ([], []) if data else self._choose_recordings(needs_labels)
        self._check_output([*training, *held_out], base, encoders)
        self.accelerator = start_accelerator(resolve_device(request.device))

        torch.manual_seed(config.seed)
        if self.base is None:
            self.network = Network(_new_spec(config, training, list(encoder_files.values())))
        else:
            self.network = (
                grow(self.base, config.model) if config.grow else Network.from_file(self.base)
            )
        spec = self.network.spec
        self.config = config.model_copy(update={"model": spec.architecture})
        self._pretrained = set(ENCODERS if base else ())
        for path, file in encoder_files.items():
            self._pretrained |= load_encoders(self.network, path, file)

        self.data = data or Split.load(
            training, held_out, spec, strict=bool(request.val) or not base
        )
        if needs_labels and not any(each.labelled for each in self.data.training):
            raise ToolsegError("none of the labels belongs to a frame of its recording")
        sources = [file.checksum() for file in (self.base, *encoder_files.values()) if file]
        sides = [[each.fingerprint for each in side] for side in vars(self.data).values()]
        identity = digest_value((self.config, needs_labels, sources, sides))
        self.state = self.folder.resume(identity, request.overwrite)
        on_cpu_in_bf16 = config.bf16 and self.accelerator.device.type == "cpu" and cpu_has_bf16()
        self.provenance: dict[str, JsonValue] = {
            "toolseg": __version__,
            "recordings": [each.name for each in self.data.training],
            "held_out": [each.name for each in self.data.held_out],
            "labels": sum(len(each.labelled) for each in self.data.training),
            "model_labelled": sum(len(each.model_labelled) for each in self.data.training),
            "encoders": {path.name: file.spec.provenance for path, file in encoder_files.items()},
            "precision": "bf16" if on_cpu_in_bf16 else self.accelerator.mixed_precision,
            "config": self.config.model_dump(mode="json"),
        }
        if self.base:
            self.provenance["fine_tuned_from"] = self.base.spec.provenance

    def segmentation(self) -> tuple[ModelFile, Verdict | None]:
        """Run every phase. Return the new model and, if there was an old one, the verdict on it."""
        network, data, config, state = self.network, self.data, self.config, self.state
        keep_stem = config.imagenet
        if not self.base:
            self.provenance["imagenet"] = keep_stem = config.imagenet and load_imagenet(network)
        comparison = Comparison(network, data.held_out) if self.base else None
        if self.base and not config.grow:
            if len(network.spec.outputs) > 1:
                guess_parts(network, data.training, most=GUESSED_PARTS)
            # To choose weights by the held-out labels would spoil the verdict that they give.
            data = Split(data.training, [])
        scratch = self.folder.scratch / state.fingerprint / str(self.accelerator.process_index)
        stages = segmentation_phases(
            network, data, config, scratch, fresh=not self.base, keep_stem=keep_stem
        )
        self.optimise(self.cpc_phases() + stages, comparison.seconds if comparison else 0)
        if config.keep_best and state.best_network:
            network.load_state_dict(state.best_network)
            self.provenance["best_held_out_iou"] = round(state.best_score, 2)
            log.info("Keeping the best weights: held-out median IoU %.1f.", state.best_score)
        if verdict := comparison.verdict() if comparison else None:
            self.provenance["verdict"] = verdict.headline
        return self.described(network.to_file()), verdict

    def cpc_phases(self) -> list[Phase]:
        network, phases = self.network, []
        if network.kinematic_cpc and "kinematic_cpc" not in self._pretrained:
            layout = network.spec.layout
            phases.append(kinematic_phase(network.kinematic_cpc, self.data, self.config, layout))
        if network.image_cpc and "image_cpc" not in self._pretrained:
            phases.append(image_phase(network.image_cpc, self.data, self.config))
        return [phase for phase in phases if phase]

    def optimise(self, phases: Sequence[Phase], reserve: float = 0) -> None:
        """Run the phases, and leave `reserve` seconds of a time budget for what follows."""
        request, state = self.request, self.state
        budget = (
            None if request.minutes is None else 60 * request.minutes - WRAP_UP_SECONDS - reserve
        )
        trainer = Trainer(
            self.accelerator,
            self.network,
            self.folder,
            state,
            request.config.seed,
            request.started,
            budget,
            request.after_step,
        )
        trainer.run(phases)
        self.provenance |= {
            "steps": state.total_steps,
            "minutes": round(state.seconds / 60, 1),
            "held_out_scores": {name: round(score, 2) for name, score in state.scores.items()},
        }

    def described(self, file: ModelFile) -> ModelFile:
        """Add how the weights were made, and from which labelled frames."""
        learnt = {d for each in self.data.training for frame in each.digests for d in frame}
        trained_on = tuple(sorted(learnt.union(file.spec.trained_on)))
        changes = {"provenance": self.provenance, "trained_on": trained_on}
        return replace(file, spec=file.spec.model_copy(update=changes)).halved()

    def write(self, file: ModelFile) -> None:
        if self.accelerator.is_main_process:
            file.write(self.request.out, self.request.overwrite)
            self.folder.finish()
            log.info("Wrote %s after %d steps.", self.request.out, self.state.total_steps)
        self.accelerator.wait_for_everyone()

    def _choose_recordings(self, needs_labels: bool) -> tuple[list[Recording], list[Recording]]:
        recordings, val = self.request.recordings, self.request.val
        if not self.base or val:
            return split(recordings, val, needs_labels, self.request.held_out_share)
        # Fine-tuning has few labels, and cannot spare a whole recording.
        recordings, stretches = split_off_stretch(recordings)
        for each in stretches:
            each.name += f" from frame {each.numbers.start}"
        return split(recordings, (), needs_labels, share=0)[0], stretches

    def _check_output(
        self, recordings: Sequence[Recording], base: Path | None, encoders: Sequence[Path]
    ) -> None:
        out, stages = self.request.out, self.request.config.stages
        if out.is_dir():
            raise ToolsegError(f"{out} is a folder: --out names a file")
        inputs = [
            self.request.config_file,
            *encoders,
            model_path("starter"),
            model_path("accurate"),
        ]
        inputs += [
            model_path(name) for s in stages for name in (s.teacher, s.parts_teacher) if name
        ]
        inputs += [path for each in recordings for path in (each.path, *each.files())]
        # A model may be fine-tuned in place, so `base` is an input to the run's folder alone.
        check_outputs([out, self.folder.path], inputs)
        check_outputs([self.folder.scratch], [base])
        check_free(out, self.request.overwrite)

    def announce(self) -> None:
        """Say what was decided for the user."""
        if labels := self.provenance["labels"]:
            made = self.provenance["model_labelled"]
            log.info("Labels to train on: %s%s.", labels, f" ({made} model-labelled)" * bool(made))
        if not self.data.held_out:
            log.info("With no --val, all frames are trained on, and the final weights are kept.")
        elif not self.request.val:
            names = ", ".join(each.name for each in self.data.held_out)
            log.info("Holding out %s for validation; --val chooses others.", names)
        wanted = self.request.config.model.kinematic_cpc and not self.base
        if wanted and not self.network.kinematic_cpc:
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
