"""A model's masks for unlabelled frames, which the network then learns to find in harder views."""

import math
import time
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator

from toolseg_ros.arrays import Floats, Mask, Size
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
        teacher = self._teacher and _beside(self._teacher, self._network)
        network = teacher or self._network.eval()
        sample = np.random.default_rng(0).permutation(len(frames))[: self._stage.guesses]
        for index in track(sample.tolist(), "Labelling frames"):
            if time.monotonic() > end:
                break
            recording, frame = frames[index]
            with torch.autocast("cpu", enabled=bool(teacher) and cpu_has_bf16()):
                logits = _still(network, recording, frame, mirrored=not teacher)
            self._guesses.append((recording, frame, self._target(logits, recording)))

    def draw(self, rng: Generator) -> tuple[CachedRecording, int, Target]:
        """Pick a recording, one of its frames, and that frame's guess."""
        return self._guesses[rng.integers(len(self))]

    def _target(self, logits: Floats, recording: CachedRecording) -> Target:
        levels = np.empty(recording.size[::-1], np.uint8)
        write_levels(logits[0], levels)
        probability, mask = to_probability(levels), (levels > 127) * np.uint8(255)
        parts = likeliest_parts(logits, recording.size) & mask
        if self._teacher:  # Its doubts are worth learning too.
            return Target(probability, np.full_like(mask, 255), parts, np.zeros_like(mask))
        sure = np.maximum(probability, 255 - probability) > 255 * SURE
        return Target(mask, sure * np.uint8(255), parts, np.zeros_like(mask))


def guess_parts(
    network: Network,
    recordings: Sequence[CachedRecording],
    seconds: float = math.inf,
    most: int | None = None,
) -> None:
    """Give plain masks the parts that `network` sees in them, so that parts are learnt or kept."""
    end = time.monotonic() + seconds
    frames = [(recording, frame) for recording in recordings for frame in recording.partless]
    sample = np.random.default_rng(0).permutation(len(frames))[:most]
    for index in track(sample.tolist(), "Finding parts"):
        if time.monotonic() > end:
            break
        recording, frame = frames[index]
        with torch.autocast("cpu", enabled=cpu_has_bf16()):
            logits = _still(network, recording, frame, mirrored=False)
        recording.guessed_parts[frame] = likeliest_parts(logits, recording.size)


def teach_parts(
    teacher: ModelFile, network: Network, recordings: Sequence[CachedRecording], seconds: float
) -> None:
    """Do as `guess_parts` does, with the mean of a teacher and the network."""
    guess_parts(_beside(teacher, network), recordings, seconds)


def likeliest_parts(logits: Floats, size: Size) -> Mask:
    """Give every pixel a `Part`, as if it were on an instrument, or 0 if the model has no parts."""
    if len(logits) == 1:
        return np.zeros(size[::-1], np.uint8)
    return resize_classes(np.array(list(Part), np.uint8)[logits[1:4].argmax(axis=0)], size)


def _beside(teacher: ModelFile, network: Network) -> Network:
    device = next(network.parameters()).device
    return Network.from_file(teacher.with_partner(network.to_file())).to(device)


def _still(network: Network, recording: CachedRecording, frame: int, mirrored: bool) -> Floats:
    picture = torch.tensor(recording.pictures([frame]), device=next(network.parameters()).device)
    return network.still(picture, mirrored)[0].cpu().numpy()
