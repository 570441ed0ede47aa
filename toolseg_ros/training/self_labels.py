"""The network's own masks for unlabelled frames, which it then learns to find in harder views."""

import time
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator

from toolseg_ros.arrays import Mask
from toolseg_ros.models.network import Network
from toolseg_ros.stream import shrink, to_probability, write_levels
from toolseg_ros.training.clips import Clip
from toolseg_ros.training.frame_cache import CachedRecording

MOST_FRAMES = 2000
SURE = 0.8
"""Pixels that are less likely than this to be either instrument or background are not learnt."""


class SelfLabels:
    """Guesses that live in memory for one stage. They are never stored, and never scored."""

    def __init__(self, network: Network, recordings: Sequence[CachedRecording]) -> None:
        self._network, self._recordings = network, recordings
        self._guesses: list[tuple[CachedRecording, int, Mask]] = []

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
        self._network.eval()
        for index in np.random.default_rng(0).permutation(len(frames))[:MOST_FRAMES]:
            if time.monotonic() > end:
                break
            recording, frame = frames[int(index)]
            self._guesses.append((recording, frame, self._probability(recording, frame)))

    def draw(self, rng: Generator) -> tuple[CachedRecording, int, Mask]:
        """Pick a recording, one of its frames, and that frame's probabilities, 0 to 255."""
        return self._guesses[rng.integers(len(self))]

    @torch.no_grad()
    def _probability(self, recording: CachedRecording, frame: int) -> Mask:
        """Average over mirror images, which is better than any one of them."""
        device = next(self._network.parameters()).device
        picture = torch.tensor(recording.pictures([frame]), device=device)
        flips = [[], [1], [2], [1, 2]]
        views = torch.stack([picture.flip(axes) for axes in flips])
        no_joints = torch.full((len(flips), 1, recording.joints.shape[1]), torch.nan, device=device)
        logits = self._network(views, no_joints)[:, -1, :1].float()
        mean = torch.stack([x.flip(axes) for x, axes in zip(logits, flips, strict=True)]).mean(0)
        levels = np.empty(recording.size[::-1], np.uint8)
        write_levels(mean[0].cpu().numpy(), levels)
        return to_probability(levels)


def with_guess(clip: Clip, probability: Mask) -> Clip:
    """Label a clip's last frame, trusting the guess only where it is sure."""
    guess = shrink(probability, clip.size)
    masks, trusted = clip.masks.copy(), clip.trusted.copy()
    masks[-1] = cv2.threshold(guess, 127, 255, cv2.THRESH_BINARY)[1]
    trusted[-1] = 255 * (np.maximum(guess, 255 - guess) > 255 * SURE)
    return replace(clip, masks=masks, trusted=trusted)
