"""What a user asks of training."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolseg_ros.recordings import Recording
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.training.dataset import HELD_OUT_SHARE


@dataclass(frozen=True)
class Job:
    """One run of `train` or `pretrain`."""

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
