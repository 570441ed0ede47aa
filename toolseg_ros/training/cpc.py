"""CPC pre-training: do these three terms follow those three?"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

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
from toolseg_ros.stream import WINDOW, JointLayout
from toolseg_ros.training.augment.photometry import recolour
from toolseg_ros.training.config import Pretraining, TrainingConfig
from toolseg_ros.training.data.cache import CachedRecording
from toolseg_ros.training.data.clips import SIMULATED_TRACKS, simulated_track
from toolseg_ros.training.data.split import Split
from toolseg_ros.training.phase import Phase

log = logging.getLogger(__name__)

HELD_OUT_BATCHES = 25

MIN_SPREAD = 0.01
"""Radians or metres. A joint that hardly moved in training must not swamp the rest when it does."""


class PairBatch(NamedTuple):
    """Pictures or joints, as (batch, 2 sequences, 6 terms, frames of a term, ...)."""

    pairs: Tensor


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

    def __call__(self, rng: Generator) -> PairBatch:
        return PairBatch(torch.tensor(np.stack([self._pair(rng) for _ in range(self.batch_size)])))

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

    def forward(self, progress: float, batch: PairBatch) -> Tensor:
        true, false, unrelated = self.judge(batch.pairs)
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
            true, false, _ = self.judge(held_out(rng).pairs.to(device))
            right.append(torch.cat([true > 0, false <= 0]).float().mean().item())
        return 100 * float(np.mean(right))


def image_phase(encoder: ImageEncoder, data: Split, config: TrainingConfig) -> Phase | None:
    """Pre-train on every recording's video, labelled or not. None if all are too short."""
    training, held_out = (
        [VideoTrack(recording, run) for recording in side for run in recording.runs]
        for side in (data.training, data.held_out)
    )
    return _phase("image CPC", encoder, training, held_out, config.cpc.image_term, config.cpc)


def kinematic_phase(
    encoder: KinematicEncoder, data: Split, config: TrainingConfig, layout: JointLayout
) -> Phase | None:
    """Fit the encoder's normalisation, and pre-train it on recorded and simulated joints."""
    training, held_out = _joint_tracks(data.training), _joint_tracks(data.held_out)
    if config.simulation:
        tracks = [simulated_track(number, layout) for number in range(SIMULATED_TRACKS)]
        training += tracks[20:]
        held_out = held_out or tracks[:20]
    joints = np.ma.masked_invalid(np.concatenate([np.full((1, len(layout)), np.nan), *training]))
    encoder.mean.copy_(torch.tensor(joints.mean(0).filled(0)))
    encoder.scale.copy_(torch.tensor((1 / joints.std(0).clip(MIN_SPREAD)).filled(0)))
    # Joints are cheap, and the encoder's batch norm needs to see many.
    schedule = config.cpc.model_copy(update={"batch_size": 16 * config.cpc.batch_size})
    return _phase("kinematic CPC", encoder, training, held_out, WINDOW, schedule)


def _joint_tracks(recordings: Sequence[CachedRecording]) -> list[Joints]:
    tracks = [each.joints[run.start : run.stop] for each in recordings for run in each.runs]
    return [track for track in tracks if np.isfinite(track).any()]


def _phase(
    name: str,
    encoder: ImageEncoder | KinematicEncoder,
    training: Sequence[Track],
    held_out: Sequence[Track],
    term: int,
    schedule: Pretraining,
) -> Phase | None:
    needed = shortest_track(term)
    training, held_out = ([t for t in side if len(t) >= needed] for side in (training, held_out))
    pairs = SequencePairs(training, term, schedule.batch_size, augment=True)
    held_out_pairs = SequencePairs(held_out, term, schedule.batch_size)
    if not training:
        log.warning("The %s is not pre-trained: that needs %d frames in a row.", name, needed)
        return None
    objective = ContrastiveObjective(encoder)
    if not held_out:
        log.info("The %s has no held-out recording of %d frames to report on.", name, needed)
        return Phase(name, objective, pairs, schedule)
    validate = partial(objective.accuracy, held_out_pairs)
    metric = "held-out accuracy {:.1f}% (chance is 50%)"
    return Phase(name, objective, pairs, schedule, validate=validate, metric=metric)
