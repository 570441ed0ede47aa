"""An endless supply of batches, each of which depends only on a seed and its step."""

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from toolseg_ros.training.task import Batch, Task


@dataclass(frozen=True)
class _Steps(Dataset[Batch]):
    batches: Callable[[Generator], Batch]
    seed: tuple[int, ...]

    def __getitem__(self, step: int) -> Batch:
        return self.batches(np.random.default_rng([*self.seed, step]))


def load_batches(
    task: Task, seed: tuple[int, ...], first_step: int, device: torch.device
) -> Iterator[list[Tensor]]:
    """Yield batches on `device`, seeding torch for each, so that a resumed run goes alike."""
    on_gpu = device.type == "cuda"
    # On a few cores a worker would only take time from the network.
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = min(cores - 1, 15) if on_gpu else cores // 4
    dataset, steps = _Steps(task.batches, seed), itertools.count(first_step)
    loader = DataLoader(dataset, None, sampler=steps, num_workers=workers, pin_memory=on_gpu)
    for step, batch in enumerate(loader, first_step):
        torch.manual_seed(hash((*seed, step)))
        yield [array.to(device, non_blocking=True) for array in batch]
