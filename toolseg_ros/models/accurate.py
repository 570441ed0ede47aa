"""The `accurate` network: a small U-Net on the features of DINOv2, which stays as published."""

import os
import re
from pathlib import Path
from typing import cast

import timm
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from toolseg_ros.cache import digest_files
from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.models.backbone import Backbone
from toolseg_ros.models.layers import conv_block
from toolseg_ros.models.spec import Architecture

REPOSITORY = "facebook/dinov2-base"
REVISION = "f9e44c814b77203eaa57a6bdbbd535f21ede1415"
FOLDER_VARIABLE = "TOOLSEG_DINOV2"
"""Names a folder with that repository's `model.safetensors`, for a machine with no network."""

_DIGEST = "d73036b56966966d"
_BLOCKS = [4, 7, 11]
_PATCH, _STRIDE = 14, 16
_TIMM_NAMES = {
    r"^embeddings\.": "",
    r"^encoder\.layer": "blocks",
    r"^layernorm": "norm",
    r"position_embeddings": "pos_embed",
    r"patch_embeddings\.projection": "patch_embed.proj",
    r"attention\.output\.dense": "attn.proj",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
}


class MissingBackboneError(ToolsegError):
    """DINOv2 is not on this machine, and cannot be downloaded."""


class Dinov2(nn.Module):
    """Three layers of DINOv2's patch features, side by side, at a sixteenth of the image's size.

    Its weights are buffers that no state dict holds, so they are neither trained nor stored.
    """

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.shape = [side // _STRIDE * _PATCH for side in size[::-1]]
        self.vit = load_transformer(self.shape)
        self.width = len(_BLOCKS) * self.vit.embed_dim
        for layer in self.vit.modules():
            for name, weight in list(layer.named_parameters(recurse=False)):
                delattr(layer, name)
                layer.register_buffer(name, weight.data, persistent=False)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        images = F.interpolate(images, self.shape, mode="bilinear")
        layers = self.vit.forward_intermediates(
            images, _BLOCKS, norm=True, output_fmt="NLC", intermediates_only=True
        )
        tokens = torch.cat(cast(list[Tensor], layers), dim=2)
        return torch.unflatten(tokens, 1, (self.shape[0] // _PATCH, -1)).permute(0, 3, 1, 2)


class AccurateUNet(Backbone):
    """DINOv2 says what is where, and the picture itself gives the outlines."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        *fine, self.bottleneck_width = widths = architecture.widths
        self.spans = [1, 1]
        self.encoder = Dinov2(architecture.size)
        self.context = nn.Sequential(
            nn.Dropout2d(0.15),
            conv_block(self.encoder.width, widths[-1], 1),
            conv_block(widths[-1], widths[-1]),
            conv_block(widths[-1], widths[-1]),
        )
        self.picture = nn.ModuleList(
            conv_block(inputs, width, stride=2)
            for inputs, width in zip([3, *fine], fine, strict=False)
        )
        self.narrow = nn.ModuleList(map(conv_block, widths[1:], fine))
        self.merge = nn.ModuleList(conv_block(width, width) for width in fine)
        self.head = nn.Conv2d(widths[0], len(architecture.outputs), 1)
        self.to(memory_format=torch.channels_last)

    def per_frame(self, images: Tensor) -> list[Tensor]:
        return [images, self.encoder(images)]

    def encode(self, histories: list[Tensor]) -> list[Tensor]:
        images, features = (history[:, -1] for history in histories)
        levels = [images := layer(images) for layer in self.picture]
        return [*levels, self.context(features)]

    def decode(self, skips: list[Tensor], bottleneck: Tensor) -> Tensor:
        features = bottleneck
        for level in reversed(range(len(skips))):
            coarse = F.interpolate(self.narrow[level](features), scale_factor=2, mode="bilinear")
            features = self.merge[level](skips[level] + coarse)
        logits: Tensor = self.head(features)
        return logits[:, None]


def load_transformer(shape: list[int]) -> VisionTransformer:
    """Load the published weights into timm's transformer, for images of this height and width."""
    weights = load_file(_weights_file())
    del weights["embeddings.mask_token"]
    for name in [name for name in weights if ".query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        weights[name.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    for pattern, replacement in _TIMM_NAMES.items():
        weights = {re.sub(pattern, replacement, name): w for name, w in weights.items()}
    with torch.device("meta"):  # which spares drawing 86 million random weights
        vit = cast(VisionTransformer, timm.create_model("vit_base_patch14_dinov2"))
    vit.load_state_dict(weights, assign=True)
    vit.set_input_size((shape[0], shape[1]))
    return vit


def _weights_file() -> Path:
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder, "model.safetensors").expanduser()
        if not path.is_file() or digest_files([path]) != _DIGEST:
            raise ToolsegError(f"{FOLDER_VARIABLE}: {path} is not the one from {REPOSITORY}")
        return path
    try:
        return Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except OSError as error:
        raise MissingBackboneError(
            f"the accurate model needs {REPOSITORY} (346 MB) from the Hugging Face hub, or in a "
            f"folder that {FOLDER_VARIABLE} names: {one_line(error)}"
        ) from error
