"""Sets up the pre-training of a network's CPC encoders on the data at hand."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from toolseg_ros.arrays import Joints
from toolseg_ros.models.cpc import ImageEncoder, KinematicEncoder
from toolseg_ros.stream import WINDOW, JointLayout
from toolseg_ros.training.clips import SIMULATED_TRACKS, simulated_track
from toolseg_ros.training.config import Pretraining, TrainingConfig
from toolseg_ros.training.dataset import Split
from toolseg_ros.training.frame_cache import CachedRecording
from toolseg_ros.training.pretraining import (
    ContrastiveObjective,
    SequencePairs,
    Track,
    VideoTrack,
    shortest_track,
)
from toolseg_ros.training.task import Task

log = logging.getLogger(__name__)

MIN_SPREAD = 0.01
"""Radians or metres. A joint that hardly moved in training must not swamp the rest when it does."""


def image_task(encoder: ImageEncoder, data: Split, config: TrainingConfig) -> Task | None:
    """Pre-train on every recording's video, labelled or not. None if all are too short."""
    training, held_out = (
        [VideoTrack(recording, run) for recording in side for run in recording.runs]
        for side in (data.training, data.held_out)
    )
    return _task("image CPC", encoder, training, held_out, config.cpc.image_term, config.cpc)


def kinematic_task(
    encoder: KinematicEncoder, data: Split, config: TrainingConfig, layout: JointLayout
) -> Task | None:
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
    return _task("kinematic CPC", encoder, training, held_out, WINDOW, schedule)


def _joint_tracks(recordings: Sequence[CachedRecording]) -> list[Joints]:
    tracks = [each.joints[run.start : run.stop] for each in recordings for run in each.runs]
    return [track for track in tracks if np.isfinite(track).any()]


def _task(
    name: str,
    encoder: ImageEncoder | KinematicEncoder,
    training: Sequence[Track],
    held_out: Sequence[Track],
    term: int,
    schedule: Pretraining,
) -> Task | None:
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
        return Task(name, objective, pairs, schedule)
    validate = partial(objective.accuracy, held_out_pairs)
    metric = "held-out accuracy {:.1f}% (chance is 50%)"
    return Task(name, objective, pairs, schedule, validate=validate, metric=metric)
