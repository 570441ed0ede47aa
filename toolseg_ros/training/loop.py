"""The optimisation loop that every stage shares: schedule, time budget, logs and checkpoints."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from toolseg_ros.errors import ToolsegError
from toolseg_ros.progress import progress_bar
from toolseg_ros.training.loader import load_batches
from toolseg_ros.training.pacing import Pace, learning_rate_factor
from toolseg_ros.training.run_folder import RunFolder, RunState
from toolseg_ros.training.task import Task, make_optimiser

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 15
PREPARATION_SHARE = 0.15


@dataclass
class Trainer:
    """Runs tasks in order on one network, alone or as one of torchrun's processes."""

    accelerator: Accelerator
    network: nn.Module
    folder: RunFolder
    state: RunState
    seed: int
    started: float
    """`time.monotonic` when the command began."""
    budget: float | None
    """Seconds for the whole run, interrupted parts included."""

    def run(self, tasks: Sequence[Task]) -> None:
        state = self.state
        self.started -= state.seconds
        self._saved = time.monotonic()
        self._validation_seconds = 0.0
        if state.network:
            self.network.load_state_dict(state.network)
            log.info("Resuming from step %d.", state.total_steps)
        is_main = self.accelerator.is_main_process
        self._writer = (
            SummaryWriter(self.folder.path, purge_step=state.total_steps + 1) if is_main else None
        )
        end = None if self.budget is None else self.started + self.budget
        while state.task < len(tasks):
            remaining = [task.schedule for task in tasks[state.task :]]
            self._optimise(tasks[state.task], Pace(remaining, state.progress, end))
            state.task, state.step, state.progress = state.task + 1, 0, 0.0
            state.objective, state.optimiser = {}, {}
            self._save()
        if self._writer:
            self._writer.close()

    def _optimise(self, task: Task, pace: Pace) -> None:
        state, accelerator = self.state, self.accelerator
        optimiser = make_optimiser(task, accelerator.device)
        if state.optimiser:
            task.objective.load_state_dict(state.objective)
            optimiser.load_state_dict(state.optimiser)
        if task.prepare:
            task.prepare(PREPARATION_SHARE * pace.seconds_left())
            pace.skip()
        objective, optimiser = accelerator.prepare(task.objective.train(), optimiser)
        affordable = pace.validations(self._validation_seconds * task.validation_cost)
        checks = self._agree(affordable) if task.selects else 1
        seed = (self.seed, state.task, accelerator.process_index)
        with progress_bar() as bar:
            row = bar.add_task(task.name, total=1)
            for batch in load_batches(task, seed, state.step, accelerator.device):
                before = state.progress
                self._step(task, objective, optimiser, batch)
                reserve = self._validation_seconds * task.validation_cost
                state.progress = self._agree(pace.advance(before, state.step, reserve))
                bar.update(row, completed=state.progress)
                if int(state.progress * checks) > int(before * checks):
                    self._validate(task)
                if state.progress >= 1:
                    break
                if time.monotonic() - self._saved > CHECKPOINT_SECONDS:
                    state.objective = task.objective.state_dict()
                    state.optimiser = optimiser.state_dict()
                    self._save()
        accelerator.free_memory()

    def _step(
        self,
        task: Task,
        objective: nn.Module,
        optimiser: torch.optim.Optimizer,
        batch: list[Tensor],
    ) -> None:
        state = self.state
        factor = learning_rate_factor(state.progress)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * factor
        # As the weights settle, the norms average over more batches than the last noisy few.
        for layer in objective.modules():
            if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
                layer.momentum = max(0.1 * factor, 1 / (10 + state.step / 4))
        loss = objective(state.progress, *batch)
        self.accelerator.backward(loss)
        self.accelerator.clip_grad_norm_(objective.parameters(), 5.0)
        optimiser.step()
        optimiser.zero_grad()
        state.step, state.total_steps = state.step + 1, state.total_steps + 1
        if not math.isfinite(loss.item()):
            raise ToolsegError(
                f"{task.name} diverged at step {state.step}: lower its learning_rate"
            )
        self._record(f"loss/{task.name}", loss.item())

    def _agree(self, value: float) -> float:
        """Give every process the first one's value."""
        return float(
            broadcast(torch.tensor(value, dtype=torch.float64, device=self.accelerator.device))
        )

    def _record(self, name: str, value: float) -> None:
        if self._writer:
            self._writer.add_scalar(name, value, self.state.total_steps)

    def _validate(self, task: Task) -> None:
        # Each process's batch norms have seen different batches. All take the first one's.
        broadcast(list(task.objective.buffers()))
        if task.validate is None:
            return
        state, began = self.state, time.monotonic()
        task.objective.eval()
        state.scores[task.name] = score = self._agree(task.validate())
        task.objective.train()
        self._validation_seconds = (time.monotonic() - began) / task.validation_cost
        log.info("%s, step %d: %s", task.name, state.step, task.metric.format(score))
        self._record(f"held out/{task.name}", score)
        if task.selects and score >= state.best_score:
            state.best_score = score
            state.best_network = {k: v.cpu().clone() for k, v in self.network.state_dict().items()}

    def _save(self) -> None:
        self._saved = time.monotonic()
        if self.accelerator.is_main_process:
            self.state.network = self.network.state_dict()
            self.state.seconds = self._saved - self.started
            self.folder.save(self.state)
