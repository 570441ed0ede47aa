"""A U-Net with its CPC encoders: the one definition behind training and every back end."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.errors import ToolsegError
from toolseg_ros.models.accurate import AccurateUNet
from toolseg_ros.models.backbone import Backbone
from toolseg_ros.models.cpc import CODE_SIZE, ImageEncoder, KinematicEncoder
from toolseg_ros.models.file import ModelFile
from toolseg_ros.models.layers import last_frames, standardise
from toolseg_ros.models.live import LiveUNet
from toolseg_ros.models.spec import Architecture, ModelSpec
from toolseg_ros.models.ternaus import TernausNet
from toolseg_ros.models.unet3d import UNet3d
from toolseg_ros.stream import WINDOW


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


BACKBONES: dict[str, Callable[[Architecture], Backbone]] = {
    "live": LiveUNet,
    "accurate": AccurateUNet,
    "unet3d": UNet3d,
    "ternaus": TernausNet,
}
FUSIONS = {"convolution": ConvolutionFusion, "average": AverageFusion}
PARTNER_SHARE = 0.4
_MIRRORS: tuple[list[int], ...] = ([], [2], [3], [2, 3])


class Network(nn.Module):
    """Frames and joints in, logits out.

    `per_frame` turns a frame into features, and `predict` turns their histories into logits.
    `forward` does both for a window; a stream keeps the histories and encodes each frame once.
    """

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        architecture = spec.architecture
        self.backbone = BACKBONES[architecture.network](architecture)
        self.image_cpc = ImageEncoder() if architecture.image_cpc else None
        self.kinematic_cpc = KinematicEncoder(spec.layout) if architecture.kinematic_cpc else None
        code_sizes = [CODE_SIZE] * architecture.image_cpc
        code_sizes += [CODE_SIZE + len(spec.layout.arms)] * architecture.kinematic_cpc
        fusion = FUSIONS[architecture.fusion]
        self.fusion = fusion(self.backbone.bottleneck_width, code_sizes) if code_sizes else None
        self.spans = self.backbone.spans + [WINDOW] * len(code_sizes)
        self.partner = None
        if spec.partner:
            self.partner = Network(ModelSpec(architecture=spec.partner, channels=spec.channels))
            self.spans.append(1)

    @classmethod
    def from_file(cls, file: ModelFile) -> "Network":
        network = cls(file.spec)
        try:
            network.load_state_dict({name: torch.tensor(w) for name, w in file.weights.items()})
        except RuntimeError as error:
            raise ToolsegError("the model's weights do not fit the network it describes") from error
        return network.eval()

    def to_file(self) -> ModelFile:
        weights = self.state_dict().items()
        return ModelFile(self.spec, {name: w.cpu().numpy().copy() for name, w in weights})

    def forward(self, frames: Tensor, joints: Tensor) -> Tensor:
        """Turn uint8 (B, T, H, W, 3) frames and (B, T, J) joints into (B, T, C, h, w) logits.

        The logits are those of the last `masks_per_window` frames, and `spec.outputs` names their
        channels. A window may be shorter than ten frames.
        """
        return self.predict(self.histories(frames, joints))

    def histories(self, frames: Tensor, joints: Tensor) -> list[Tensor]:
        """Run `per_frame` over a window, and keep as much of each feature as is looked at."""
        frames, joints = frames[:, -max(self.spans) :], joints[:, -max(self.spans) :]
        features = self.per_frame(frames.flatten(0, 1), joints.flatten(0, 1))
        return [
            torch.unflatten(feature, 0, frames.shape[:2])[:, -span:]
            for feature, span in zip(features, self.spans, strict=True)
        ]

    def per_frame(self, frames: Tensor, joints: Tensor) -> list[Tensor]:
        images = standardise(frames)
        features = self.backbone.per_frame(images)
        if self.image_cpc:
            features.append(self.image_cpc.per_frame(images))
        if self.kinematic_cpc:
            features.append(self.kinematic_cpc.per_frame(joints))
        if self.partner:
            features.append(self.partner.still(frames))
        return features

    def predict(self, histories: list[Tensor]) -> Tensor:
        logits = self.backbone.decode(*self.encode(histories))
        if self.partner is None:
            return logits
        own = logits[:, -1].float()
        other = F.interpolate(histories[-1][:, -1], own.shape[2:], mode="bilinear")
        shared = min(own.shape[1], other.shape[1])
        mean = torch.lerp(own[:, :shared], other[:, :shared], PARTNER_SHARE)
        return torch.cat([mean, own[:, shared:]], dim=1)[:, None]

    @torch.no_grad()
    def still(self, frames: Tensor, mirrored: bool = True) -> Tensor:
        """Turn (N, H, W, 3) pictures of any size, each by itself, into (N, C, h, w) logits.

        They may be the mean over four mirror images, which is better than any one of them.
        """
        mirrors = _MIRRORS if mirrored else _MIRRORS[:1]
        size = self.spec.architecture.size[::-1]
        images = frames.permute(0, 3, 1, 2).float()
        images = F.interpolate(images, size, mode="bilinear", antialias=True)
        views = torch.cat([images.flip(axes) for axes in mirrors]).permute(0, 2, 3, 1)
        absent = views.new_full((len(views), 1, len(self.spec.channels)), torch.nan)
        logits = self(views[:, None], absent)[:, -1].float().chunk(len(mirrors))
        return torch.stack([x.flip(axes) for x, axes in zip(logits, mirrors, strict=True)]).mean(0)

    def encode(self, histories: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Return the skip connections, and z_e fused with z_f and z_k."""
        levels = len(self.backbone.spans)
        *skips, bottleneck = self.backbone.encode(histories[:levels])
        if self.fusion is None:
            return skips, bottleneck
        own = histories[levels : -1 if self.partner else None]
        terms = [last_frames(history, WINDOW) for history in own]
        codes = [self.image_cpc(terms[0])] if self.image_cpc else []
        if self.kinematic_cpc:
            z_k, presence = self.kinematic_cpc(terms[-1]), self.kinematic_cpc.presence(terms[-1])
            codes.append(torch.cat([z_k, presence], dim=1))
        masks = self.backbone.masks_per_window
        codes = [code[:, None].expand(-1, masks, -1).flatten(0, 1) for code in codes]
        return skips, self.fusion(bottleneck, codes)
