"""Cross-consistency training (Ouali, Hudelot and Tami, 2020), and its bottleneck noise."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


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
    """Auxiliary decoders must agree with the main one from a perturbed bottleneck.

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
