"""The loss of supervised training."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.models.layers import standardise
from toolseg_ros.models.network import Network
from toolseg_ros.stream import Part
from toolseg_ros.training.config import Stage, TrainingConfig
from toolseg_ros.training.segmentation.batches import ClipBatch

PARTS_WEIGHT, SEAM_WEIGHT = 0.4, 0.8
"""Beside the mask's Dice loss."""
_PART_WEIGHTS = (1.0, 2.0, 3.0)  # Roughly evens out the areas of shafts, wrists and jaws.


def dice_loss(probability: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Return one less the soft Dice score of each (T, H, W) clip, averaged over the batch."""
    # Smoothing by a share of the picture keeps a clip with no instrument from ruling the batch.
    smoothing = 1 + 0.002 * weight.sum((1, 2, 3))
    overlap = (probability * target * weight).sum((1, 2, 3))
    total = ((probability + target) * weight).sum((1, 2, 3))
    return (1 - (2 * overlap + smoothing) / (total + smoothing)).mean()


def near_outline(target: Tensor) -> Tensor:
    """Return how far each pixel differs from those around it: most on edges and thin parts."""
    across = F.avg_pool2d(_as_channels(target), (1, 9), 1, (0, 4), count_include_pad=False)
    mean = F.avg_pool2d(across, (9, 1), 1, (4, 0), count_include_pad=False)
    return 2 * (target - mean.reshape(target.shape)).abs()


def parts_loss(logits: Tensor, parts: Tensor) -> Tensor:
    """Return the cross-entropy of (N, 3, h, w) logits, over the pixels whose part is known."""
    classes = parts.long() // Part.SHAFT - 1
    weights = logits.new_tensor(_PART_WEIGHTS)
    entropy = F.cross_entropy(logits, classes, weights, ignore_index=-1, reduction="sum")
    return entropy / weights[classes[classes >= 0]].sum().clamp(min=1)


def seams(ids: Tensor, inside: Tensor) -> Tensor:
    """Mark the pixels of (N, 1, h, w) that have two instruments within two pixels of them."""
    inside = inside & (ids > 0)  # An id is often missing along an outline.
    highest = F.max_pool2d(_as_channels(torch.where(inside, ids, -1.0)), 5, 1, 2)
    lowest = -F.max_pool2d(_as_channels(torch.where(inside, -ids, -256.0)), 5, 1, 2)
    return inside & (highest > lowest).reshape(inside.shape)


def _as_channels(planes: Tensor) -> Tensor:
    """Lay (N, C, h, w) out as one image, which torch pools several times as fast on a CPU."""
    return planes.flatten(0, 1)[None].contiguous(memory_format=torch.channels_last)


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
        # Batches of stills and absent arms would spoil the statistics of the CPC encoders,
        # and a partner is not trained.
        for part in (self.network.image_cpc, self.network.kinematic_cpc, self.network.partner):
            if part:
                part.eval()
        backbone = self.network.backbone
        if self.stage.encoder_rate == 0:
            backbone.encoder.eval()
        for block in backbone.early_blocks() if self.stage.frozen_early else ():
            block.eval()
        if self.stage.frozen_norms:
            backbone.eval()
        return self

    def forward(self, progress: float, batch: ClipBatch) -> Tensor:
        if batch.features.numel():
            images = standardise(batch.frames[:, -1])
            histories = [images[:, None], batch.features.float().permute(0, 3, 1, 2)[:, None]]
        else:
            histories = self.network.histories(batch.frames, batch.joints)
        skips, bottleneck = self.network.encode(histories)
        noise = self.config.bottleneck_noise
        logits = self.network.backbone.decode(skips, add_noise(bottleneck, noise)).float()
        labelled, frames = batch.masks.shape[:2]
        loss = self._mask_loss(logits[:labelled, -frames:, 0], batch)
        if logits.shape[2] > 1:
            loss = loss + self._instrument_loss(logits[:labelled, -frames:].flatten(0, 1), batch)
        if self.consistency:
            features = bottleneck[labelled * logits.shape[1] :]
            disagreement = self.consistency(features, logits[labelled:, :, 0].flatten(0, 1))
            # The main decoder's early guesses are not worth agreeing with.
            loss = loss + self.config.consistency * min(1, 3 * progress) ** 2 * disagreement
        return loss

    def _mask_loss(self, logits: Tensor, batch: ClipBatch) -> Tensor:
        target, weight = batch.masks / 255, batch.trusted / 255
        logits = F.interpolate(logits.contiguous(), target.shape[2:], mode="bilinear")
        loss = dice_loss(torch.sigmoid(logits), target, weight)
        if self.config.cross_entropy:
            if self.stage.boundary:
                weight = weight * (1 + self.stage.boundary * near_outline(target))
            if self.stage.jaws:
                weight = weight * (1 + self.stage.jaws * (batch.parts == Part.JAWS))
            entropy = F.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
            loss = loss + self.config.cross_entropy * entropy / weight.sum().clamp(min=1)
        return loss

    def _instrument_loss(self, logits: Tensor, batch: ClipBatch) -> Tensor:
        """Judge the parts and seams of (N, C, h, w) logits, where the labels tell them."""
        labels = torch.stack([batch.masks, batch.trusted, batch.parts, batch.ids], dim=2)
        small = F.interpolate(labels.flatten(0, 1), logits.shape[2:], mode="nearest-exact")
        masks, trusted, parts, ids = small.chunk(4, dim=1)
        inside = (masks > 127) & (trusted > 0)
        loss = PARTS_WEIGHT * parts_loss(logits[:, 1:4], (parts * inside)[:, 0])
        if logits.shape[1] > 4:
            known, target = (inside & (ids > 0)).float(), seams(ids.float(), inside).float()
            weight = known * (1 + target)  # Seams are rare.
            entropy = F.binary_cross_entropy_with_logits(
                logits[:, 4:], target, weight, reduction="sum"
            )
            loss = loss + SEAM_WEIGHT * entropy / weight.sum().clamp(min=1)
        return loss


def add_noise(features: Tensor, strength: float = 0.3) -> Tensor:
    """Scale each feature by a random factor within `strength` of one."""
    if not strength:
        return features
    return features * torch.empty_like(features).uniform_(1 - strength, 1 + strength)


def drop_strongest(features: Tensor) -> Tensor:
    """Blank the positions that respond most."""
    response = features.abs().mean(1, keepdim=True)
    limit = response.amax((2, 3), keepdim=True) * (0.7 + 0.2 * torch.rand(()).item())
    return features * (response < limit)


PERTURBATIONS: tuple[Callable[[Tensor], Tensor], ...] = (add_noise, drop_strongest, F.dropout2d)


class CrossConsistency(nn.Module):
    """Cross-consistency training (Ouali, Hudelot and Tami, 2020).

    Auxiliary decoders must agree with the main one from a perturbed bottleneck.
    That needs no label, and makes the encoder's features robust. The decoders are then discarded.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.decoders = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels, 32, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(32, 16, 1),
                nn.PixelShuffle(4),
            )
            for _ in PERTURBATIONS
        )

    def forward(self, bottleneck: Tensor, main_logits: Tensor) -> Tensor:
        """Return the mean squared disagreement with the main decoder's (N, h, w) logits."""
        guesses = torch.cat(
            [
                torch.sigmoid(decoder(perturb(bottleneck)).float())
                for decoder, perturb in zip(self.decoders, PERTURBATIONS, strict=True)
            ],
            dim=1,
        )
        main = torch.sigmoid(main_logits.detach())[:, None]
        return (guesses - F.interpolate(main, guesses.shape[2:], mode="area")).square().mean()
