"""Contrastive predictive coding: term encoders for joints and video, and their training head."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from toolseg_ros.models.layers import conv_block
from toolseg_ros.stream import WINDOW, JointLayout

CODE_SIZE = 80
TERMS = 3
"""Terms given, and also terms predicted."""

MAX_DEVIATIONS = 4.0
"""Joints from another rig may lie far outside the training range; they are clamped to this."""


class KinematicEncoder(nn.Module):
    """z_k: the paper's Figure 8, with the joints' normalisation in front."""

    mean: Tensor
    scale: Tensor
    membership: Tensor

    def __init__(self, layout: JointLayout) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(len(layout)))
        self.register_buffer("scale", torch.ones(len(layout)))  # 0 for a joint never trained on
        membership = torch.zeros(len(layout), len(layout.arms))
        for column, arm in enumerate(layout.arms):
            membership[layout.indices(arm), column] = 1
        self.register_buffer("membership", membership, persistent=False)
        self.layers = nn.Sequential(
            nn.Conv1d(len(layout), 8, kernel_size=1),
            nn.LeakyReLU(),
            nn.Flatten(),
            nn.Linear(8 * WINDOW, 4),
            nn.BatchNorm1d(4),
            nn.LeakyReLU(),
            nn.Linear(4, CODE_SIZE),
        )

    def per_frame(self, joints: Tensor) -> Tensor:
        """Normalise (N, J) joints, absent ones to the mean, and append a flag for each arm."""
        present = torch.isfinite(joints) & (self.scale > 0)
        values = (torch.where(present, joints, self.mean) - self.mean) * self.scale
        flags = (present.float() @ self.membership).clamp(max=1)
        return torch.cat([values.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS), flags.float()], dim=1)

    def presence(self, term: Tensor) -> Tensor:
        """Return the flags of a term's last frame, (B, arms)."""
        return term[:, -1, len(self.mean) :]

    def forward(self, term: Tensor) -> Tensor:
        """Encode (B, 10, ...) outputs of `per_frame` as (B, 80)."""
        code: Tensor = self.layers(term[:, :, : len(self.mean)].transpose(1, 2))
        return code


class ImageEncoder(nn.Module):
    """z_f: a small code for each frame, then a convolution over the term.

    It pools over time, so an encoder pre-trained on 15-frame terms serves 10-frame windows.
    """

    THUMBNAIL = (32, 40)

    def __init__(self) -> None:
        super().__init__()
        self.frame = nn.Sequential(
            conv_block(3, 16, stride=2),
            conv_block(16, 24, stride=2),
            conv_block(24, 32, stride=2),
            nn.Flatten(),
            nn.Linear(32 * 4 * 5, 48),
        )
        self.motion = nn.Sequential(nn.Conv1d(48, 64, kernel_size=3), nn.LeakyReLU())
        self.code = nn.Sequential(nn.BatchNorm1d(64), nn.Linear(64, CODE_SIZE))

    def per_frame(self, images: Tensor) -> Tensor:
        """Encode standardised (N, 3, H, W) images of any size as (N, 48)."""
        height, width = self.THUMBNAIL
        doubled = F.interpolate(images, (2 * height, 2 * width), mode="bilinear")
        features: Tensor = self.frame(F.avg_pool2d(doubled, 2))
        return features

    def forward(self, term: Tensor) -> Tensor:
        """Encode (B, T, 48) outputs of `per_frame` as (B, 80)."""
        code: Tensor = self.code(self.motion(term.transpose(1, 2)).mean(2))
        return code


class Predictor(nn.Module):
    """Judges whether three terms follow three others. It serves pre-training only."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(CODE_SIZE, 256, batch_first=True)
        self.heads = nn.ModuleList(nn.Linear(TERMS * 256, CODE_SIZE) for _ in range(TERMS))
        # Start by predicting that the last term goes on: each head undoes the GRU's projection of
        # its input. From a random start it is quicker to learn the recordings by heart.
        projection = self.gru.get_parameter("weight_ih_l0").data[-256:]
        for head in self.heads:
            head.get_parameter("weight").data[:, -256:] = 16 * projection.T

    def forward(self, given: Tensor, candidates: Tensor) -> Tensor:
        """Return (G, C) logits for (G, 3, 80) given codes against (C, 3, 80) candidates."""
        context = self.gru(given)[0].flatten(1)
        predicted = torch.cat([head(context) for head in self.heads], dim=1)
        return predicted @ candidates.flatten(1).T / CODE_SIZE
