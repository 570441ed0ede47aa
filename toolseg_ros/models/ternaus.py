"""TernausNet, the paper's baseline: a per-frame U-Net on VGG11 (Iglovikov and Shvets, 2018)."""

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.errors import ToolsegError
from toolseg_ros.models.backbone import Backbone
from toolseg_ros.models.spec import Architecture

VGG11_WIDTHS = (64, 128, 256, 512, 512)
VGG11_DEPTHS = (1, 1, 2, 2, 2)


class TernausNet(Backbone):
    """With `VGG11_WIDTHS` this is the published network; narrower ones suit a CPU."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.widths = widths = architecture.widths
        self.spans = [1] * (len(widths) + 1)
        self.bottleneck_width = widths[-1]
        self.encoder = nn.ModuleList(map(_convolutions, (3, *widths[:-1]), widths, VGG11_DEPTHS))
        self.decoder = nn.ModuleList()
        inputs = widths[-1]
        for middle, skip in zip((widths[-1], *widths[:0:-1]), widths[::-1], strict=True):
            upsample = nn.ConvTranspose2d(middle, skip // 2, 3, 2, padding=1, output_padding=1)
            self.decoder.append(_convolutions(inputs, middle).extend([upsample, nn.ReLU()]))
            inputs = skip // 2 + skip
        self.head = _convolutions(inputs, widths[0] // 2)
        self.head.append(nn.Conv2d(widths[0] // 2, len(architecture.outputs), 1))

    def per_frame(self, images: Tensor) -> list[Tensor]:
        levels = []
        for block in self.encoder.children():
            levels.append(block(images))
            images = F.max_pool2d(levels[-1], 2)
        return [*levels, images]

    def encode(self, histories: list[Tensor]) -> list[Tensor]:
        return [history[:, -1] for history in histories]

    def decode(self, skips: list[Tensor], bottleneck: Tensor) -> Tensor:
        features = bottleneck
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            features = torch.cat([block(features), skip], dim=1)
        logits: Tensor = self.head(features)
        return logits[:, None]

    def load_imagenet(self) -> bool:
        if self.widths != VGG11_WIDTHS:
            raise ToolsegError(f"VGG11's weights fit only the widths {list(VGG11_WIDTHS)}")
        vgg = timm.create_model("vgg11.tv_in1k", pretrained=True).get_submodule("features")
        pairs = zip(self.encoder.state_dict(), vgg.state_dict().values(), strict=True)
        self.encoder.load_state_dict(dict(pairs))
        return True


def _convolutions(inputs: int, outputs: int, depth: int = 1) -> nn.Sequential:
    layers = nn.Sequential()
    for width in [inputs] + [outputs] * (depth - 1):
        convolution = nn.Conv2d(width, outputs, 3, padding=1)
        # With no batch norm, the signal fades under the default initialisation.
        nn.init.kaiming_normal_(convolution.weight)
        layers.extend([convolution, nn.ReLU(inplace=True)])
    return layers
