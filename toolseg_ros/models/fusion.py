"""Where the CPC codes join the U-Net's bottleneck."""

import torch
from torch import Tensor, nn


class ConvolutionFusion(nn.Module):
    """Concatenate the codes to every position of the bottleneck, and mix by a 1x1 convolution."""

    def __init__(self, channels: int, code_sizes: list[int]) -> None:
        super().__init__()
        self.mix = nn.Conv2d(channels + sum(code_sizes), channels, kernel_size=1)
        # Start as the identity, so that the codes weigh in only as far as they prove useful.
        nn.init.dirac_(self.mix.weight)

    def forward(self, bottleneck: Tensor, codes: list[Tensor]) -> Tensor:
        """Fuse (N, C, h, w) features with (N, size) codes."""
        tiled = torch.cat(codes, dim=1)[:, :, None, None].expand(-1, -1, *bottleneck.shape[2:])
        fused: Tensor = self.mix(torch.cat([bottleneck, tiled], dim=1))
        return fused


class AverageFusion(nn.Module):
    """Project each code to the bottleneck's width, and average them all."""

    def __init__(self, channels: int, code_sizes: list[int]) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(size, channels) for size in code_sizes)

    def forward(self, bottleneck: Tensor, codes: list[Tensor]) -> Tensor:
        """Fuse (N, C, h, w) features with (N, size) codes."""
        for project, code in zip(self.projections, codes, strict=True):
            bottleneck = bottleneck + project(code)[:, :, None, None]
        return bottleneck / (1 + len(codes))
