"""The phases of supervised training, and their score on recordings that are held out."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation import FrameScore, score_frame, summarise
from toolseg_ros.models import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.stream import WINDOW, Part, at_size_of, resize_classes, write_mask
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.training.data.cache import CachedRecording, ScoredLabel
from toolseg_ros.training.data.split import Split
from toolseg_ros.training.phase import Phase
from toolseg_ros.training.segmentation.batches import ClipBatches, EncodedViews
from toolseg_ros.training.segmentation.loss import SegmentationObjective
from toolseg_ros.training.segmentation.pseudo_labels import (
    PseudoLabels,
    likeliest_parts,
    teach_parts,
)
from toolseg_ros.training.verdict import Case, Verdict, judge

CPC_RATE = 0.1
"""Fine-tuning should adapt what the CPC encoders have learnt, not replace it."""
_BATCH_SIZE = 4  # On the CPU, torch convolves a lone 3D clip ten times slower than several.


def segmentation_phases(
    network: Network,
    data: Split,
    config: TrainingConfig,
    scratch: Path,
    *,
    fresh: bool,
    keep_stem: bool,
) -> list[Phase]:
    """Make a phase of each stage. A `fresh` network has had no supervised training."""
    backbone = network.backbone
    # Until a `live` network has seen clips, it gives a window the mask of its last frame.
    ignores_past = fresh and backbone.masks_per_window == 1
    phases = []
    for number, stage in enumerate(config.stages, 1):
        if stage.views and config.model.network != "accurate":
            raise ToolsegError("`views` is for the accurate network, whose encoder is frozen")
        ignores_past &= stage.frames == 1
        frames = 1 if ignores_past else max(network.spans)
        rates: dict[nn.Module, float] = {backbone.encoder: stage.encoder_rate}
        rates |= {part: CPC_RATE for part in (network.image_cpc, network.kinematic_cpc) if part}
        rates |= dict.fromkeys(backbone.stem() if keep_stem else (), 0.0)
        rates |= dict.fromkeys(backbone.early_blocks() if stage.frozen_early else (), 0.0)
        rates |= {network.partner: 0.0} if network.partner else {}
        guesses = PseudoLabels(network, data.training, stage)
        batches = ClipBatches(
            data.training, network.spec.layout, config, stage, backbone.masks_per_window, guesses
        )
        views = EncodedViews(batches, network, scratch / str(number))
        preparations: list[Callable[[float], None]] = [guesses.make] * bool(stage.self_labels)
        if stage.parts_teacher:
            teacher = ModelFile.read(stage.parts_teacher)
            preparations.append(partial(teach_parts, teacher, network, data.training))
        preparations += [views.make] * bool(stage.views)
        phase = Phase(
            f"segmentation {number} of {len(config.stages)}",
            SegmentationObjective(network, config, stage),
            views if stage.views else batches,
            stage,
            rates,
            partial(held_out_iou, network, data.held_out, frames) if data.held_out else None,
            validation_cost=frames,
            metric="held-out median IoU {:.1f}",
            selects=True,
            preparations=preparations,
            bf16=config.bf16,
        )
        phases.append(phase)
    return phases


def held_out_iou(
    network: Network, recordings: Sequence[CachedRecording], frames: int = WINDOW
) -> float:
    """Average the recordings' median IoU, in percent, as `evaluate` would give it."""
    medians = (summarise(_scores(network, each, frames)).median_iou for each in recordings)
    known = [median for median in medians if median is not None]
    return float(np.mean(known)) if known else 0.0


@torch.no_grad()
def scored_logits(network: Network, recording: CachedRecording, length: int) -> list[Floats]:
    """Run the network on the window of `length` that ends at each of the scored frames."""
    device, found = next(network.parameters()).device, []
    length = min(length, max(map(len, recording.runs)))
    for start in range(0, len(recording.scored), _BATCH_SIZE):
        windows = [
            recording.window(last, length) for last in recording.scored[start:][:_BATCH_SIZE]
        ]
        inputs = np.stack([*map(recording.pictures, windows)]), recording.joints[windows]
        logits = network(*(torch.tensor(x, device=device) for x in inputs))[:, -1]
        found += list(logits.float().cpu().numpy())
    return found


class Comparison:
    """Remembers what a network makes of the held-out frames, to judge it after it has learnt."""

    def __init__(self, network: Network, held_out: Sequence[CachedRecording]) -> None:
        self._network, self._held_out = network, held_out
        began = time.monotonic()
        self._before = self._logits()
        self.seconds = time.monotonic() - began
        """About what the verdict will take."""

    def verdict(self) -> Verdict:
        labels = (each.scored_label(frame) for each in self._held_out for frame in each.scored)
        by_model = any(each.model_labelled for each in self._held_out)
        return judge(map(_case, labels, self._before, self._logits()), by_model)

    def _logits(self) -> list[Floats]:
        network = self._network.eval()
        return [x for each in self._held_out for x in scored_logits(network, each, WINDOW)]


def _scores(network: Network, recording: CachedRecording, length: int) -> Iterator[FrameScore]:
    for frame, logits in zip(
        recording.scored, scored_logits(network, recording, length), strict=True
    ):
        label = recording.scored_label(frame)
        yield score_frame(_mask(logits, label), label.mask, ignore=label.ignore)


def _case(label: ScoredLabel, before: Floats, after: Floats) -> Case:
    parts = np.zeros(label.canvas.shape, np.uint8)
    picture = parts[label.canvas.picture]
    picture[:] = np.maximum(*(likeliest_parts(x, picture.shape[::-1]) for x in (before, after)))
    # Where the label tells no part, jaws are what either model would call so.
    parts = np.where(label.parts, label.parts, resize_classes(parts, label.mask.shape[::-1]))
    jaws = (parts == Part.JAWS) * np.uint8(255)
    masks = _mask(before, label), _mask(after, label)
    return Case(label.mask, label.ignore, jaws, label.draft, masks)


def _mask(logits: Floats, label: ScoredLabel) -> Mask:
    mask = np.zeros(label.canvas.shape, np.uint8)
    write_mask(logits[0], mask[label.canvas.picture])
    return at_size_of(label.mask, mask)
