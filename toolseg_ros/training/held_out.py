"""A quick score of a network in training, on recordings that it does not learn from."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from toolseg_ros.evaluation import FrameScore, score_frame, summarise
from toolseg_ros.models.network import Network
from toolseg_ros.stream import WINDOW, write_mask
from toolseg_ros.training.clips import recorded_clip
from toolseg_ros.training.frame_cache import CachedRecording

VALIDATION_FRAMES = 24
"""For each recording, evenly spaced: enough to rank weights, and quick on a CPU."""

_BATCH_SIZE = 4  # On the CPU, torch convolves a lone 3D clip ten times slower than several.


def held_out_iou(
    network: Network, recordings: Sequence[CachedRecording], frames: int = WINDOW
) -> float:
    """Average the recordings' median IoU, in percent, at the network's input size."""
    medians = (summarise(_scores(network, each, frames)).median_iou for each in recordings)
    known = [median for median in medians if median is not None]
    return float(np.mean(known)) if known else 0.0


@torch.no_grad()
def _scores(network: Network, recording: CachedRecording, length: int) -> Iterator[FrameScore]:
    device = next(network.parameters()).device
    sample = recording.labelled[:: math.ceil(len(recording.labelled) / VALIDATION_FRAMES) or 1]
    for start in range(0, len(sample), _BATCH_SIZE):
        windows = (recording.window(last, length) for last in sample[start : start + _BATCH_SIZE])
        clips = [recorded_clip(recording, window, recording.size) for window in windows]
        inputs = np.stack([c.frames for c in clips]), np.stack([c.joints for c in clips])
        logits = network(*(torch.tensor(x, device=device) for x in inputs))[:, -1, 0]
        for clip, plane in zip(clips, logits.float().cpu().numpy(), strict=True):
            mask = np.empty_like(clip.masks[-1])
            write_mask(plane, mask)
            yield score_frame(mask, (clip.masks[-1] > 127).astype(np.uint8))
