"""A model's masks for unlabelled frames, which the network then learns to find in harder views."""

import time
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator

from toolseg_ros.arrays import Floats
from toolseg_ros.models import ModelFile
from toolseg_ros.models.layers import cpu_has_bf16
from toolseg_ros.models.network import Network
from toolseg_ros.progress import track
from toolseg_ros.stream import Part, resize_classes, to_probability, write_levels
from toolseg_ros.training.config import Stage
from toolseg_ros.training.data.cache import CachedRecording, Target

SURE = 0.8
"""A network learns its own masks only where instrument, or background, is this likely."""


class PseudoLabels:
    """Guesses that live in memory for one stage. They are never stored, and never scored."""

    def __init__(
        self, network: Network, recordings: Sequence[CachedRecording], stage: Stage
    ) -> None:
        self._network, self._recordings, self._stage = network, recordings, stage
        self._teacher = ModelFile.read(stage.teacher) if stage.teacher else None
        self._guesses: list[tuple[CachedRecording, int, Target]] = []

    def __len__(self) -> int:
        return len(self._guesses)

    def make(self, seconds: float) -> None:
        """Label a random sample of the unlabelled frames: as many as `seconds` allow."""
        end = time.monotonic() + seconds
        frames = [
            (recording, frame)
            for recording in self._recordings
            for frame in sorted(set(range(len(recording))) - set(recording.labelled))
        ]
        device = next(self._network.parameters()).device
        teacher = self._teacher and self._teacher.with_partner(self._network.to_file())
        network = Network.from_file(teacher).to(device) if teacher else self._network.eval()
        sample = np.random.default_rng(0).permutation(len(frames))[: self._stage.guesses]
        for index in track(sample.tolist(), "Labelling frames"):
            if time.monotonic() > end:
                break
            recording, frame = frames[index]
            picture = torch.tensor(recording.pictures([frame]), device=device)
            with torch.autocast("cpu", enabled=bool(teacher) and cpu_has_bf16()):
                logits = network.still(picture, mirrored=not teacher)[0].cpu().numpy()
            self._guesses.append((recording, frame, self._target(logits, recording)))

    def draw(self, rng: Generator) -> tuple[CachedRecording, int, Target]:
        """Pick a recording, one of its frames, and that frame's guess."""
        return self._guesses[rng.integers(len(self))]

    def _target(self, logits: Floats, recording: CachedRecording) -> Target:
        levels = np.empty(recording.size[::-1], np.uint8)
        write_levels(logits[0], levels)
        probability, mask = to_probability(levels), (levels > 127) * np.uint8(255)
        parts = np.zeros_like(mask)
        if len(logits) > 1:
            codes = np.array(list(Part), np.uint8)[logits[1:4].argmax(axis=0)]
            parts = resize_classes(codes, recording.size) & mask
        if self._teacher:  # Its doubts are worth learning too.
            return Target(probability, np.full_like(mask, 255), parts)
        sure = np.maximum(probability, 255 - probability) > 255 * SURE
        return Target(mask, sure * np.uint8(255), parts)
