"""CPC pre-training: do these three terms follow those three?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from toolseg_ros.arrays import Joints, Rgb
from toolseg_ros.models.cpc import TERMS, ImageEncoder, KinematicEncoder, Predictor
from toolseg_ros.models.layers import standardise
from toolseg_ros.training.frame_cache import CachedRecording
from toolseg_ros.training.photometry import recolour
from toolseg_ros.training.task import Batch

HELD_OUT_BATCHES = 25


@dataclass(frozen=True)
class VideoTrack:
    """An unbroken run of a recording, sliced like an array into thumbnails."""

    recording: CachedRecording
    run: range

    def __len__(self) -> int:
        return len(self.run)

    def __getitem__(self, frames: slice) -> Rgb:
        height, width = ImageEncoder.THUMBNAIL
        pictures = (self.recording.pictures([frame])[0] for frame in self.run[frames])
        return np.stack([cv2.resize(picture, (2 * width, 2 * height)) for picture in pictures])


Track = VideoTrack | Joints


def shortest_track(term: int) -> int:
    """Count the frames that hold two sequences of six terms, a term apart."""
    return (2 * TERMS + 1) * term


@dataclass(frozen=True)
class SequencePairs:
    """Draws two sequences from one track. Each one's end is the other's negative example.

    Negatives from the same track cannot be told apart by their scene, only by time.
    """

    tracks: Sequence[Track]
    term: int
    batch_size: int
    augment: bool = False

    def __call__(self, rng: Generator) -> Batch:
        """Return an array of (batch, 2 sequences, 6 terms, frames of a term, ...)."""
        return (np.stack([self._pair(rng) for _ in range(self.batch_size)]),)

    def _pair(self, rng: Generator) -> NDArray[Any]:
        lengths = np.array([len(track) for track in self.tracks])
        track = self.tracks[rng.choice(len(lengths), p=lengths / lengths.sum())]
        slack = len(track) - shortest_track(self.term)
        starts = np.sort(rng.integers(slack + 1, size=2)) + np.array([0, self.term])
        pair: NDArray[Any] = np.stack(
            [track[start : start + 2 * TERMS * self.term] for start in starts]
        )
        if self.augment and isinstance(track, VideoTrack):
            pair = _another_view(pair, rng)
        return pair.reshape(2, 2 * TERMS, self.term, *pair.shape[2:])


def _another_view(pair: Rgb, rng: Generator) -> Rgb:
    """Crop, mirror, recolour and perhaps reverse two sequences alike, against learning by heart."""
    height, width = pair.shape[2:4]
    top, bottom, left, right = (rng.uniform(0, 0.25, 4) * [height, height, width, width]).astype(
        int
    )
    time, down, across = rng.choice([-1, 1], 3)
    view = pair[:, ::time, top : height - bottom, left : width - right]
    frames = np.stack([cv2.resize(frame, (width, height)) for frame in np.concatenate(view)])
    return recolour(frames, rng)[:, ::down, ::across].reshape(pair.shape)


class ContrastiveObjective(nn.Module):
    """Binary cross-entropy on whether each sequence's end follows each sequence's beginning."""

    def __init__(self, encoder: ImageEncoder | KinematicEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.predictor = Predictor()

    def forward(self, progress: float, pairs: Tensor) -> Tensor:
        true, false, unrelated = self.judge(pairs)
        # Ends from other tracks are easy to reject, and teach what likeness is early on.
        losses = F.softplus(-true), F.softplus(false), F.softplus(unrelated)
        return losses[0].mean() / 2 + losses[1].mean() / 4 + losses[2].mean() / 4

    def judge(self, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return logits for true ends, for false ones from the same track, and for all false."""
        frames = pairs.flatten(0, 3)
        inputs = standardise(frames) if isinstance(self.encoder, ImageEncoder) else frames
        terms = torch.unflatten(self.encoder.per_frame(inputs), 0, (-1, pairs.shape[3]))
        given, ends = self.encoder(terms).unflatten(0, (-1, 2 * TERMS)).split(TERMS, dim=1)
        logits = self.predictor(given, ends).float()
        rows = torch.arange(len(logits), device=logits.device)
        return logits[rows, rows], logits[rows, rows ^ 1], logits[rows[:, None] != rows]

    @torch.no_grad()
    def accuracy(self, held_out: SequencePairs) -> float:
        """Return the percentage of right answers on ends from the same track. Chance is 50."""
        rng, device = np.random.default_rng(0), next(self.parameters()).device
        right = []
        for _ in range(HELD_OUT_BATCHES):
            true, false, _ = self.judge(torch.from_numpy(held_out(rng)[0]).to(device))
            right.append(torch.cat([true > 0, false <= 0]).float().mean().item())
        return 100 * float(np.mean(right))
