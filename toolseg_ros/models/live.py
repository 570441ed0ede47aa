"""The `live` network: a causal 3D U-Net that does one frame's work for each frame."""

from functools import partial
from typing import cast

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.models.backbone import Backbone
from toolseg_ros.models.layers import conv_block, last_frames
from toolseg_ros.models.spec import Architecture

MOST_WEIGHTS = 100_000_000
"""In an encoder. ResNet-50 has a quarter as many."""


class CausalConvolution(nn.Module):
    """A residual convolution over space and the recent past.

    It sees only how earlier frames differ from the newest, and has no bias. So it adds exactly
    nothing to a still, which lets training start frame by frame, and costs a cold start little.
    """

    def __init__(self, channels: int, span: int) -> None:
        super().__init__()
        self.span = span
        # A (span, 1, 1) kernel with one output step, as the 2D convolution that runs faster.
        self.over_time = nn.Conv2d((span - 1) * channels, channels, 1, bias=False)
        self.over_space = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
        self.gate = nn.Conv2d(2 * channels, channels, 1)
        nn.init.zeros_(self.over_space.weight)

    def forward(self, history: Tensor) -> Tensor:
        """Reduce (B, T, C, h, w) to the newest frame's (B, C, h, w)."""
        newest = history[:, -1]
        if history.shape[1] == 1:
            return newest
        earlier = last_frames(history, self.span)[:, :-1]
        change = self.over_time((earlier - newest[:, None]).flatten(1, 2))
        # The gate can shut out a past that no longer applies, as after a cut.
        gate = torch.sigmoid(self.gate(torch.cat([newest, change.abs()], dim=1)))
        update: Tensor = self.over_space(change * gate)
        return newest + update


class Detail(nn.Module):
    """Moves the logits' outlines onto the edges that the encoder's first features show."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.edges = nn.Conv2d(inputs, width, 1)
        self.guess = nn.Conv2d(outputs, width, 1, bias=False)
        last = nn.Conv2d(width, outputs, 1, bias=False)
        self.correction = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1, groups=width),
            nn.ReLU(),
            last,
        )
        nn.init.zeros_(last.weight)

    def forward(self, edges: Tensor, logits: Tensor) -> Tensor:
        correction: Tensor = self.correction(edges + self.guess(logits))
        return logits + correction


class LiveUNet(Backbone):
    """An ImageNet encoder, a causal convolution on each skip connection, and a light decoder."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = architecture.widths
        self.encoder_name = architecture.encoder
        self.spans = [1] * bool(architecture.detail) + list(architecture.spans)
        self.bottleneck_width = widths[-1]
        self.encoder = self._timm_encoder(pretrained=False)
        with torch.no_grad():
            probe = self.encoder.eval()(torch.zeros(1, 3, 64, 64))
        self.laterals = nn.ModuleList(
            conv_block(level.shape[1], width, 1)
            for level, width in zip(probe[-4:], widths, strict=True)
        )
        self.temporal = nn.ModuleList(
            CausalConvolution(width, span) if span > 1 else nn.Flatten(1, 2)
            for width, span in zip(widths, architecture.spans, strict=True)
        )
        self.narrow = nn.ModuleList(map(conv_block, widths[1:], widths[:-1]))
        self.head = nn.Sequential(
            conv_block(widths[0], widths[0]),
            nn.Conv2d(widths[0], 4 * len(architecture.outputs), 3, padding=1),
            nn.PixelShuffle(2),
        )
        self.detail = None
        if architecture.detail:
            self.detail = Detail(probe[0].shape[1], architecture.detail, len(architecture.outputs))
        self.to(memory_format=torch.channels_last)  # as pictures are

    def per_frame(self, images: Tensor) -> list[Tensor]:
        levels = self.encoder(images)
        edges = [self.detail.edges(levels[0])] if self.detail else []
        return edges + [layer(x) for layer, x in zip(self.laterals, levels[-4:], strict=True)]

    def encode(self, histories: list[Tensor]) -> list[Tensor]:
        edges = [history[:, -1] for history in histories[:-4]]
        return edges + [layer(x) for layer, x in zip(self.temporal, histories[-4:], strict=True)]

    def decode(self, skips: list[Tensor], bottleneck: Tensor) -> Tensor:
        features = bottleneck
        for skip, narrow in zip(reversed(skips[-3:]), reversed(self.narrow), strict=True):
            features = skip + F.interpolate(narrow(features), scale_factor=2, mode="bilinear")
        logits: Tensor = self.head(features)
        return (self.detail(skips[0], logits) if self.detail else logits)[:, None]

    def load_imagenet(self) -> bool:
        self.encoder.load_state_dict(self._timm_encoder(pretrained=True).state_dict())
        return True

    def early_blocks(self) -> list[nn.Module]:
        depthwise = [layer for layer in self.encoder.modules() if getattr(layer, "groups", 1) > 1]
        return self.stem() + list(getattr(self.encoder, "blocks", ()))[:2] + depthwise

    def stem(self) -> list[nn.Module]:
        return list(self.encoder.children())[:2]  # the first convolution and its norm

    def _timm_encoder(self, pretrained: bool) -> nn.Module:
        """Build the part of a classifier that gives features at each stride, up to 32."""
        name = self.encoder_name
        if not timm.is_model(name):
            raise ToolsegError(f"timm {timm.__version__} has no encoder named {name}")
        levels = tuple(range(-len(self.spans), 0))
        create = partial(timm.create_model, name, features_only=True, out_indices=levels)
        try:
            with torch.device("meta"):  # which takes no memory
                weights = sum(each.numel() for each in create().parameters())
        except (RuntimeError, AssertionError, IndexError) as error:
            raise ToolsegError(f"{name} cannot be an encoder: {one_line(error)}") from error
        if weights > MOST_WEIGHTS:
            raise ToolsegError(
                f"the encoder {name} has {weights:,} weights; the limit is {MOST_WEIGHTS:,}"
            )
        encoder = create(pretrained=pretrained)
        if name.startswith("mobilenetv"):
            # The last stage only widens the features for the classifier.
            cast(nn.Sequential, encoder.blocks)[-1] = nn.Identity()
        return encoder
