"""The paper's 3D U-Net: ten frames in, ten masks out."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.models.backbone import Backbone
from toolseg_ros.models.layers import last_frames
from toolseg_ros.models.spec import Architecture
from toolseg_ros.stream import WINDOW

SPATIAL = (1, 2, 2)
"""Ten frames do not halve well, so pooling and upsampling leave time alone."""


class UNet3d(Backbone):
    """Full 3x3x3 convolutions at every level. Every mask sees later frames as well as earlier."""

    masks_per_window = WINDOW

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = architecture.widths
        self.spans = [WINDOW]
        self.bottleneck_width = widths[-1]
        self.encoder = nn.ModuleList(map(_double_conv, (3, *widths[:-1]), widths))
        self.upsample = nn.ModuleList(
            nn.ConvTranspose3d(wide, narrow, SPATIAL, SPATIAL)
            for wide, narrow in zip(widths[1:], widths[:-1], strict=True)
        )
        self.decoder = nn.ModuleList(_double_conv(2 * width, width) for width in widths[:-1])
        self.head = nn.Conv3d(widths[0], len(architecture.outputs), 1)
        self.to(memory_format=torch.channels_last_3d)  # which halves a step on the CPU

    def per_frame(self, images: Tensor) -> list[Tensor]:
        return [images]

    def encode(self, histories: list[Tensor]) -> list[Tensor]:
        clip = last_frames(histories[0], WINDOW).transpose(1, 2)
        levels: list[Tensor] = []
        for block in self.encoder.children():
            levels.append(block(F.max_pool3d(levels[-1], SPATIAL) if levels else clip))
        return [*levels[:-1], levels[-1].transpose(1, 2).flatten(0, 1)]

    def decode(self, skips: list[Tensor], bottleneck: Tensor) -> Tensor:
        features = bottleneck.reshape(-1, WINDOW, *bottleneck.shape[1:]).transpose(1, 2)
        for level in reversed(range(len(skips))):
            joined = torch.cat([skips[level], self.upsample[level](features)], dim=1)
            features = self.decoder[level](joined)
        logits: Tensor = self.head(features).transpose(1, 2)
        return logits


def _double_conv(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        convolution = nn.Conv3d(width, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
