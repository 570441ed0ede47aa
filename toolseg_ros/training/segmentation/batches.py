"""Batches of augmented clips: drawn anew for each step, or once, for a frozen encoder."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from toolseg_ros.arrays import Size
from toolseg_ros.models.layers import cpu_has_bf16, standardise
from toolseg_ros.models.network import Network
from toolseg_ros.outputs import staged
from toolseg_ros.progress import track
from toolseg_ros.stream import JointLayout
from toolseg_ros.training.augment import augment
from toolseg_ros.training.augment.photometry import recolour
from toolseg_ros.training.config import Augmentation, Stage, TrainingConfig
from toolseg_ros.training.data.cache import CachedRecording, Target
from toolseg_ros.training.data.clips import Clip, doubt_colourless, recorded_clip, simulated_clip
from toolseg_ros.training.segmentation.pseudo_labels import PseudoLabels

FULL_SHARE = 50
"""Recordings with this many labels are drawn equally often, so that no long one dominates."""


class ClipBatch(NamedTuple):
    """The fields of `Clip`, with the batch as a first axis.

    The labels are those of the frames that get a mask. Clips with none at all come last.
    """

    frames: Tensor
    masks: Tensor
    trusted: Tensor
    parts: Tensor
    ids: Tensor
    joints: Tensor
    features: Tensor = torch.empty(0)
    """A frozen encoder's, (B, h, w, C), where they were computed beforehand."""


@dataclass(frozen=True)
class ClipBatches:
    """Makes a batch from a random generator alone, so that any step can be made again."""

    recordings: list[CachedRecording]
    layout: JointLayout
    config: TrainingConfig
    stage: Stage
    masks_per_window: int
    pseudo_labels: PseudoLabels | None = None

    def __call__(self, rng: Generator) -> ClipBatch:
        drawn = [self._draw(rng) for _ in range(self.stage.batch_size)]
        # Each clip's neighbour lends it instruments and cuts, which saves drawing twice as many.
        clips = [
            augment(clip, drawn[i - 1], self.chances, self.layout, rng)
            for i, clip in enumerate(drawn)
        ]
        labels = {
            name: torch.tensor(np.stack([vars(c)[name][-self.masks_per_window :] for c in clips]))
            for name in ("masks", "trusted", "parts", "ids")
        }
        if self.config.consistency:
            clips += [self._unlabelled_clip(rng) for _ in range(self.stage.batch_size)]
        frames = torch.from_numpy(np.stack([clip.frames for clip in clips]))
        return ClipBatch(frames, joints=torch.tensor(np.stack([c.joints for c in clips])), **labels)

    @cached_property
    def chances(self) -> Augmentation:
        return self.config.augment.model_copy(update=self.stage.augment)

    @property
    def size(self) -> Size:
        width, height = (
            32 * max(1, round(s * self.stage.scale / 32)) for s in self.config.model.size
        )
        return width, height

    def _draw(self, rng: Generator) -> Clip:
        spacing = int(rng.integers(2, 4)) if rng.random() < self.chances.skip_frames else 1
        if rng.random() < self.config.simulation:
            return simulated_clip(rng, self.stage.frames, spacing, self.size, self.layout)
        recording, last, guess = self._choose_frame(rng)
        # Half of the clips that have no joints are stills, which `_augment` sets moving.
        still = np.isnan(recording.joints[last]).all() and rng.random() < 0.5
        length = 1 if still and self.chances.geometry else self.stage.frames
        clip = recorded_clip(recording, recording.window(last, length, spacing), self.size, guess)
        if recording.name in self.config.unlabelled_tools:
            clip = doubt_colourless(clip)
        return clip if length > 1 else clip.take([0] * self.stage.frames)

    def _choose_frame(self, rng: Generator) -> tuple[CachedRecording, int, Target | None]:
        """Pick a labelled frame, or else one with a pseudo-label."""
        if self.pseudo_labels and rng.random() < self.stage.self_labels:
            return self.pseudo_labels.draw(rng)
        shares = np.array([min(len(each.labelled), FULL_SHARE) for each in self.recordings])
        shares = shares * [self.config.emphasis.get(each.name, 1) for each in self.recordings]
        recording = self.recordings[rng.choice(len(shares), p=shares / shares.sum())]
        # However many labels a machine has added, half of the draws go to the others.
        others = recording.otherwise_labelled
        frames = others if others and rng.random() < 0.5 else recording.labelled
        return recording, frames[rng.integers(len(frames))], None

    def _unlabelled_clip(self, rng: Generator) -> Clip:
        lengths = np.array([len(recording) for recording in self.recordings])
        recording = self.recordings[rng.choice(len(lengths), p=lengths / lengths.sum())]
        window = recording.window(int(rng.integers(len(recording))), self.stage.frames)
        return recorded_clip(recording, window, self.size)


class EncodedViews:
    """Augmented frames with a frozen encoder's features, which cost far more than a step does.

    They are kept in `folder`, one file each, so memory stays flat and a resumed run finds them.
    """

    def __init__(self, source: ClipBatches, network: Network, folder: Path) -> None:
        self._source, self._encoder, self._folder = source, network.backbone.encoder, folder
        self._files: list[Path] = []

    def make(self, seconds: float) -> None:
        """Encode the stage's `views`, or as many as `seconds` allow."""
        end, stage = time.monotonic() + seconds, self._source.stage
        for first in track(range(0, stage.views, stage.batch_size), "Encoding frames"):
            files = [self._folder / f"{first + row}.pt" for row in range(stage.batch_size)]
            if not files[-1].exists():
                batch = self._source(np.random.default_rng([self._source.config.seed, first]))
                for row, file in enumerate(files):
                    view = {name: x[row : row + 1].clone() for name, x in batch._asdict().items()}
                    with staged(file, overwrite=True) as draft:
                        torch.save(view | {"features": self._encode(view["frames"])}, draft)
            self._files += files
            if time.monotonic() > end:
                break

    def __call__(self, rng: Generator) -> ClipBatch:
        chosen = rng.integers(len(self._files), size=self._source.stage.batch_size)
        views = [torch.load(self._files[index], mmap=True) for index in chosen]
        batch = ClipBatch(**{name: torch.cat([view[name] for view in views]) for name in views[0]})
        # New colours keep the rest of the network from learning the pictures by heart.
        frames = np.stack([recolour(clip, rng) for clip in batch.frames.numpy()])
        return batch._replace(frames=torch.from_numpy(frames))

    def _encode(self, frames: Tensor) -> Tensor:
        images = standardise(frames[:, -1].to(next(self._encoder.buffers()).device))
        with torch.autocast("cpu", enabled=cpu_has_bf16()):
            features: Tensor = self._encoder(images)
        return features.permute(0, 2, 3, 1).to("cpu", torch.bfloat16)
