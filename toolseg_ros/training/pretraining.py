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
from toolseg_ros.training.loop import Batch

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

    def __call__(self, rng: Generator) -> Batch:
        """Return an array of (batch, 2 sequences, 6 terms, frames of a term, ...)."""
        return (np.stack([self._pair(rng) for _ in range(self.batch_size)]),)

    def _pair(self, rng: Generator) -> NDArray[Any]:
        lengths = np.array([len(track) for track in self.tracks])
        track = self.tracks[rng.choice(len(lengths), p=lengths / lengths.sum())]
        slack = len(track) - shortest_track(self.term)
        starts = np.sort(rng.integers(slack + 1, size=2)) + np.array([0, self.term])
        pair = np.stack([track[start : start + 2 * TERMS * self.term] for start in starts])
        return pair.reshape(2, 2 * TERMS, self.term, *pair.shape[2:])


class ContrastiveObjective(nn.Module):
    """Binary cross-entropy on as many true continuations as false ones."""

    def __init__(self, encoder: ImageEncoder | KinematicEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.predictor = Predictor()

    def forward(self, progress: float, pairs: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(*self.judge(pairs))

    def judge(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits for "follows", and the true answers."""
        frames = pairs.flatten(0, 3)
        inputs = standardise(frames) if isinstance(self.encoder, ImageEncoder) else frames
        terms = torch.unflatten(self.encoder.per_frame(inputs), 0, (-1, pairs.shape[3]))
        given, following = self.encoder(terms).unflatten(0, pairs.shape[:3]).split(TERMS, dim=2)
        candidates = torch.cat([following, following.flip(1)]).flatten(0, 1)
        logits = self.predictor(torch.cat([given, given]).flatten(0, 1), candidates).float()
        answers = torch.arange(len(logits), device=logits.device) < len(logits) // 2
        return logits, answers.float()

    @torch.no_grad()
    def accuracy(self, held_out: SequencePairs) -> float:
        """Return the percentage of right answers. Chance is 50."""
        rng, device = np.random.default_rng(0), next(self.parameters()).device
        right = []
        for _ in range(HELD_OUT_BATCHES):
            logits, answers = self.judge(torch.from_numpy(held_out(rng)[0]).to(device))
            right.append(((logits > 0) == answers).float().mean().item())
        return 100 * float(np.mean(right))
