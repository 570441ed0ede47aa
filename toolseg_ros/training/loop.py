"""The one loop that runs every phase: batches, steps, validation and checkpoints."""

import itertools
import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast, send_to_device
from numpy.random import Generator
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader, Dataset

from toolseg_ros.errors import ToolsegError
from toolseg_ros.models.layers import cpu_has_bf16
from toolseg_ros.progress import progress_bar
from toolseg_ros.startup import keep_large_buffers
from toolseg_ros.training.checkpoint import Checkpoint, RunFolder
from toolseg_ros.training.phase import Batch, Pace, Phase, learning_rate_factor, make_optimiser

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 15
PREPARATION_SHARE = 0.15


@dataclass
class Trainer:
    """Runs phases in order on one network, alone or as one of torchrun's processes."""

    accelerator: Accelerator
    network: nn.Module
    folder: RunFolder
    state: Checkpoint
    seed: int
    started: float
    """`time.monotonic` when the command began."""
    budget: float | None
    """Seconds for the whole run, interrupted parts included."""
    after_step: Callable[[], None] = lambda: None

    def run(self, phases: Sequence[Phase]) -> None:
        state = self.state
        self.started -= state.seconds
        self._saved = time.monotonic()
        self._validation_seconds = 0.0
        if state.network:
            self.network.load_state_dict(state.network)
            log.info("Resuming from step %d.", state.total_steps)
        if self.accelerator.is_main_process:
            self.folder.start_log(state.total_steps + 1)
        end = None if self.budget is None else self.started + self.budget
        while state.phase < len(phases):
            remaining = [phase.schedule for phase in phases[state.phase :]]
            self._optimise(phases[state.phase], Pace(remaining, state.progress, end))
            state.phase, state.step, state.progress = state.phase + 1, 0, 0.0
            state.objective, state.optimiser = {}, {}
            self._save()

    def _optimise(self, phase: Phase, pace: Pace) -> None:
        state, accelerator = self.state, self.accelerator
        optimiser = make_optimiser(phase, accelerator.device)
        if state.optimiser:
            phase.objective.load_state_dict(state.objective)
            optimiser.load_state_dict(state.optimiser)
        for prepare in phase.preparations:
            prepare(PREPARATION_SHARE * pace.seconds_left())
            pace.skip()
        objective, optimiser = accelerator.prepare(phase.objective.train(), optimiser)
        affordable = pace.validations(self._validation_seconds * phase.validation_cost)
        checks = self._agree(affordable) if phase.selects else 1
        seed = (self.seed, state.phase, accelerator.process_index)
        with progress_bar() as bar:
            row = bar.add_task(phase.name, total=1)
            for batch in _load_batches(phase, seed, state.step, accelerator.device):
                before = state.progress
                self._step(phase, objective, optimiser, batch)
                reserve = self._validation_seconds * phase.validation_cost
                state.progress = self._agree(pace.advance(before, state.step, reserve))
                bar.update(row, completed=state.progress)
                self.after_step()
                if int(state.progress * checks) > int(before * checks):
                    self._validate(phase)
                if state.progress >= 1:
                    break
                if time.monotonic() - self._saved > CHECKPOINT_SECONDS:
                    state.objective = phase.objective.state_dict()
                    state.optimiser = optimiser.state_dict()
                    self._save()
        accelerator.free_memory()

    def _step(
        self,
        phase: Phase,
        objective: nn.Module,
        optimiser: torch.optim.Optimizer,
        batch: Batch,
    ) -> None:
        state = self.state
        factor = learning_rate_factor(state.progress)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * factor
        # As the weights settle, the norms average over more batches than the last noisy few.
        for layer in objective.modules():
            if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
                layer.momentum = max(0.1 * factor, 1 / (10 + state.step / 4))
        bf16 = phase.bf16 and cpu_has_bf16()
        with torch.autocast("cpu", enabled=bf16), _FullDepthwise() if bf16 else nullcontext():
            loss = objective(state.progress, batch)
        self.accelerator.backward(loss)
        self.accelerator.clip_grad_norm_(objective.parameters(), 5.0)
        optimiser.step()
        optimiser.zero_grad()
        state.step, state.total_steps = state.step + 1, state.total_steps + 1
        if not math.isfinite(loss.item()):
            raise ToolsegError(
                f"{phase.name} diverged at step {state.step}: lower its learning_rate"
            )
        self._record(f"loss/{phase.name}", loss.item())

    def _agree(self, value: float) -> float:
        """Give every process the first one's value."""
        return float(
            broadcast(torch.tensor(value, dtype=torch.float64, device=self.accelerator.device))
        )

    def _record(self, name: str, value: float) -> None:
        if self.accelerator.is_main_process:
            self.folder.log(name, value, self.state.total_steps)

    def _validate(self, phase: Phase) -> None:
        # Each process's batch norms have seen different batches. All take the first one's.
        broadcast(list(phase.objective.buffers()))
        if phase.validate is None:
            return
        state, began = self.state, time.monotonic()
        phase.objective.eval()
        state.scores[phase.name] = score = self._agree(phase.validate())
        phase.objective.train()
        self._validation_seconds = (time.monotonic() - began) / phase.validation_cost
        log.info("%s, step %d: %s", phase.name, state.step, phase.metric.format(score))
        self._record(f"held out/{phase.name}", score)
        if phase.selects and score >= state.best_score:
            state.best_score = score
            state.best_network = {k: v.cpu().clone() for k, v in self.network.state_dict().items()}

    def _save(self) -> None:
        self._saved = time.monotonic()
        if self.accelerator.is_main_process:
            self.state.network = self.network.state_dict()
            self.state.seconds = self._saved - self.started
            self.folder.save(self.state)


class _FullDepthwise(TorchFunctionMode):
    """Keeps depthwise convolutions in float32 where bfloat16 gradients are ten times slower."""

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        if func is torch.conv2d:
            images, kernel, _, stride = args[:4]
            slow = kernel.requires_grad or (images.requires_grad and stride[0] > 1)
            if slow and kernel.shape[1] == 1:
                with torch.autocast("cpu", enabled=False):
                    return torch.conv2d(images.float(), *args[1:]).to(images.dtype)
        return func(*args, **kwargs or {})


def start_accelerator(device: str) -> Accelerator:
    """Use mixed precision on CUDA, and join the other processes if torchrun started this one."""
    cv2.setNumThreads(1)  # its threads and torch's would fight over the same cores
    keep_large_buffers()  # a step on the CPU is a fifth quicker for it
    precision = "no"
    if device != "cpu":
        if "LOCAL_RANK" not in os.environ:
            os.environ["ACCELERATE_TORCH_DEVICE"] = device
        torch.backends.cudnn.benchmark = True
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    accelerator = Accelerator(
        cpu=device == "cpu",
        mixed_precision=precision,
        # Stages on single frames leave the temporal layers unused.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    if not accelerator.is_main_process:
        logging.getLogger("toolseg_ros").setLevel(logging.ERROR)
    return accelerator


@dataclass(frozen=True)
class _Steps(Dataset[Batch]):
    batches: Callable[[Generator], Batch]
    seed: tuple[int, ...]

    def __getitem__(self, step: int) -> Batch:
        return self.batches(np.random.default_rng([*self.seed, step]))


def _load_batches(
    phase: Phase, seed: tuple[int, ...], first_step: int, device: torch.device
) -> Iterator[Batch]:
    """Yield batches on `device`, seeding torch for each, so that a resumed run goes alike."""
    on_gpu = device.type == "cuda"
    # On a few cores a worker would only take time from the network.
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = min(cores - 1, 15) if on_gpu else cores // 4
    dataset, steps = _Steps(phase.batches, seed), itertools.count(first_step)
    loader = DataLoader(dataset, None, sampler=steps, num_workers=workers, pin_memory=on_gpu)
    for step, batch in enumerate(loader, first_step):
        torch.manual_seed(hash((*seed, step)))
        yield send_to_device(batch, device, non_blocking=True)
