"""Scores of one model, clean and occluded: causally as on the robot, and in blocks as the paper."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from toolseg_ros.ablation.study import CONDITIONS, Scores
from toolseg_ros.arrays import Mask
from toolseg_ros.evaluation import (
    FrameScore,
    evaluate_recording,
    make_condition,
    score_frame,
    summarise,
)
from toolseg_ros.inference import Preprocessor, Segmenter
from toolseg_ros.models import ModelFile
from toolseg_ros.models.network import Network
from toolseg_ros.recordings import Recording
from toolseg_ros.robot import Calibration
from toolseg_ros.stream import WINDOW, Frame, shrink, write_mask


def score_causally(
    model: Path,
    recordings: Sequence[Recording],
    device: str,
    calibrations: Sequence[Calibration] = (),
) -> Scores:
    """Score as `toolseg evaluate` does, with a calibration for each recording or with none."""
    alone = Segmenter.load(model, device, torch.get_num_threads())
    segmenters = [alone.calibrated(each) for each in calibrations] or [alone] * len(recordings)
    results = [
        evaluate_recording(segmenter, recording, CONDITIONS[1:])
        for segmenter, recording in zip(segmenters, recordings, strict=True)
    ]
    return {name: [result.summary(name) for result in results] for name in CONDITIONS}


def score_in_blocks(model: Path, recordings: Sequence[Recording], device: str) -> Scores:
    """Cut each recording into blocks of ten frames, and take all ten masks of each."""
    network = Network.from_file(ModelFile.read(model)).to(device)
    scores: Scores = {name: [] for name in CONDITIONS}
    for recording in recordings:
        frames: dict[str, list[FrameScore]] = {name: [] for name in CONDITIONS}
        for frame, masks in block_masks(network, recording.frames(network.spec.layout)):
            if frame.label is not None:
                for name, mask in zip(CONDITIONS, masks, strict=True):
                    frames[name].append(score_frame(mask, frame.label, frame.ignore))
        for name in CONDITIONS:
            scores[name].append(summarise(frames[name]))
    return scores


def block_masks(network: Network, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Mask]]:
    """Yield each frame with its masks, one for each of `CONDITIONS`."""
    conditions = [make_condition(name) for name in CONDITIONS]
    prepare = Preprocessor(network.spec.layout).prepare
    size, device = network.spec.architecture.size, next(network.parameters()).device
    for block in _blocks(frames):
        places, pictures = [], []
        for index, frame in block:
            places.append(prepare(frame.rgb, frame.joints, frame.starts_window).canvas.picture)
            pictures.append([shrink(spoil(frame, index)[places[-1]], size) for spoil in conditions])
        joints = [[frame.joints] * len(conditions) for _, frame in block]
        clips = (torch.tensor(np.stack(x, axis=1), device=device) for x in (pictures, joints))
        with torch.no_grad():
            # A short block's first frame stands in for missing ones, so its masks are the last.
            logits = network(*clips)[:, -len(block) :, 0].transpose(0, 1).cpu().numpy()
        for (_, frame), place, planes in zip(block, places, logits, strict=True):
            masks = np.zeros((len(conditions), *frame.rgb.shape[:2]), np.uint8)
            for plane, mask in zip(planes, masks, strict=True):
                write_mask(plane, mask[place])
            yield frame, masks


def _blocks(frames: Iterable[Frame]) -> Iterator[list[tuple[int, Frame]]]:
    """Group numbered frames by ten. No block spans a seam."""
    block: list[tuple[int, Frame]] = []
    for index, frame in enumerate(frames):
        if block and (frame.starts_window or len(block) == WINDOW):
            yield block
            block = []
        block.append((index, frame))
    if block:
        yield block
