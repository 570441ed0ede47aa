"""The loss of supervised training."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.models.network import Network
from toolseg_ros.training.config import Stage, TrainingConfig
from toolseg_ros.training.consistency import CrossConsistency, add_noise


def dice_loss(probability: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Return one less the soft Dice score of each (T, H, W) clip, averaged over the batch."""
    # Smoothing by a share of the picture keeps a clip with no instrument from ruling the batch.
    smoothing = 1 + 0.002 * weight.sum((1, 2, 3))
    overlap = (probability * target * weight).sum((1, 2, 3))
    total = ((probability + target) * weight).sum((1, 2, 3))
    return (1 - (2 * overlap + smoothing) / (total + smoothing)).mean()


def near_outline(target: Tensor) -> Tensor:
    """Return how far each pixel differs from those around it: most on edges and thin parts."""
    across = F.avg_pool2d(target, (1, 9), 1, (0, 4), count_include_pad=False)
    return 2 * (F.avg_pool2d(across, (9, 1), 1, (4, 0), count_include_pad=False) - target).abs()


class SegmentationObjective(nn.Module):
    """Dice loss, with cross-entropy, bottleneck noise and cross-consistency as configured."""

    def __init__(self, network: Network, config: TrainingConfig, stage: Stage) -> None:
        super().__init__()
        self.network = network
        self.config = config
        self.stage = stage
        width = network.backbone.bottleneck_width
        self.consistency = CrossConsistency(width) if config.consistency else None

    def train(self, mode: bool = True) -> "SegmentationObjective":
        super().train(mode)
        # Batches of stills and absent arms would spoil the statistics of the CPC encoders.
        for encoder in (self.network.image_cpc, self.network.kinematic_cpc):
            if encoder:
                encoder.eval()
        backbone = self.network.backbone
        if self.stage.encoder_rate == 0:
            backbone.encoder.eval()
        if self.stage.frozen_norms:
            backbone.eval()
        return self

    def forward(
        self, progress: float, frames: Tensor, joints: Tensor, masks: Tensor, trusted: Tensor
    ) -> Tensor:
        skips, bottleneck = self.network.encode(self.network.histories(frames, joints))
        noise = self.config.bottleneck_noise
        logits = self.network.backbone.decode(skips, add_noise(bottleneck, noise))[:, :, 0].float()
        labelled = len(masks)
        loss = self._supervised(logits[:labelled, -masks.shape[1] :], masks / 255, trusted / 255)
        if self.consistency:
            features = bottleneck[labelled * logits.shape[1] :]
            disagreement = self.consistency(features, logits[labelled:].flatten(0, 1))
            # The main decoder's early guesses are not worth agreeing with.
            loss = loss + self.config.consistency * min(1, 3 * progress) ** 2 * disagreement
        return loss

    def _supervised(self, logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        logits = F.interpolate(logits, target.shape[2:], mode="bilinear")
        loss = dice_loss(torch.sigmoid(logits), target, weight)
        if self.config.cross_entropy:
            if self.stage.boundary:
                weight = weight * (1 + self.stage.boundary * near_outline(target))
            entropy = F.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
            loss = loss + self.config.cross_entropy * entropy / weight.sum().clamp(min=1)
        return loss
