"""Sets up the stages of supervised training."""

from functools import partial

from torch import nn

from toolseg_ros.models.network import Network
from toolseg_ros.stream import WINDOW
from toolseg_ros.training.batches import ClipBatches
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.training.dataset import Split
from toolseg_ros.training.held_out import held_out_iou
from toolseg_ros.training.objective import SegmentationObjective
from toolseg_ros.training.self_labels import SelfLabels
from toolseg_ros.training.task import Task

CPC_RATE = 0.1
"""Fine-tuning should adapt what the CPC encoders have learnt, not replace it."""


def segmentation_tasks(
    network: Network, data: Split, config: TrainingConfig, fresh: bool, keep_stem: bool
) -> list[Task]:
    """Make a task of each stage. A `fresh` network has had no supervised training."""
    backbone = network.backbone
    # Until a `live` network has seen clips, it gives a window the mask of its last frame.
    ignores_past = fresh and backbone.masks_per_window == 1
    tasks = []
    for number, stage in enumerate(config.stages, 1):
        ignores_past &= stage.frames == 1
        rates: dict[nn.Module, float] = {backbone.encoder: stage.encoder_rate}
        rates |= {part: CPC_RATE for part in (network.image_cpc, network.kinematic_cpc) if part}
        if keep_stem:
            rates |= dict.fromkeys(backbone.stem(), 0.0)
        layout = network.spec.layout
        frames = 1 if ignores_past else WINDOW
        validate = partial(held_out_iou, network, data.held_out, frames)
        guesses = SelfLabels(network, data.training)
        task = Task(
            f"segmentation {number} of {len(config.stages)}",
            SegmentationObjective(network, config, stage),
            ClipBatches(data.training, layout, config, stage, backbone.masks_per_window, guesses),
            stage,
            rates,
            validate if data.held_out else None,
            validation_cost=frames,
            metric="held-out median IoU {:.1f}",
            selects=True,
            prepare=guesses.make if stage.self_labels else None,
        )
        tasks.append(task)
    return tasks
