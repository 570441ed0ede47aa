"""The prior branch: a small network that mends any model's logits with the projected arms."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.models.layers import conv_block

_SURE = 12.0
"""A logit beyond which a model is no surer."""


class PriorBranch(nn.Module):
    """Decides, pixel by pixel, how far to believe the logits and how far the projection.

    It changes nothing away from the arms that are drawn. Sides must be multiples of 8.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(7, 16, 2, 2, bias=False), nn.BatchNorm2d(16), nn.ReLU())
        self.quarter = conv_block(16, 16, stride=2)
        self.eighth = conv_block(16, 32, stride=2)
        self.whole_picture = nn.Conv2d(32, 32, 1)
        self.context = nn.Sequential(conv_block(32, 32), conv_block(32, 16, 1))
        self.merge = conv_block(16, 16)
        last = nn.Conv2d(16, 8, 1)
        self.head = nn.Sequential(
            nn.Conv2d(16, 16, 3, padding=1, groups=16, bias=False),
            conv_block(16, 16, 1),
            last,
            nn.PixelShuffle(2),
        )
        for parameter in last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, logits: Tensor, planes: Tensor) -> Tensor:
        """Take logits (B, 1, h, w) and uint8 planes (B, 6, h, w), and return new logits.

        The planes are the three that `Tracker.follow` draws, and the picture's colours.
        """
        shares = planes.float() * (1 / 255)
        seen = logits.clamp(-_SURE, _SURE)
        half = self.stem(torch.cat([seen * (1 / _SURE), shares], dim=1))
        quarter = self.quarter(half)
        eighth = self.eighth(quarter)
        # Whether the picture is clear, and how sure this model usually is, show in the whole.
        eighth = eighth + self.whole_picture(F.adaptive_avg_pool2d(eighth, 1))
        quarter = self.merge(quarter + F.interpolate(self.context(eighth), scale_factor=2))
        weights = self.head(half + F.interpolate(quarter, scale_factor=2))
        belief, bias = weights.split(1, dim=1)
        drawn = 2 * _SURE * torch.maximum(shares[:, :1], shares[:, 1:2]) - _SURE
        return torch.where(shares[:, 2:3] > 0, seen + belief * (drawn - seen) + 3 * bias, logits)
