"""Batches of augmented clips for supervised training."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Joints, Mask, Size
from toolseg_ros.simulation import occlude
from toolseg_ros.stream import JointLayout
from toolseg_ros.training.clips import (
    SIMULATED_TRACKS,
    Clip,
    doubt_colourless,
    recorded_clip,
    simulated_clip,
    simulated_track,
)
from toolseg_ros.training.config import Augmentation, Stage, TrainingConfig
from toolseg_ros.training.frame_cache import CachedRecording
from toolseg_ros.training.geometry import add_rim, move_camera, transplant
from toolseg_ros.training.photometry import degrade, hollow, recolour
from toolseg_ros.training.self_labels import SelfLabels, with_guess
from toolseg_ros.training.task import Batch

FULL_SHARE = 50
"""Recordings with this many labels are drawn equally often, so that no long one dominates."""


@dataclass(frozen=True)
class ClipBatches:
    """Makes a batch from a random generator alone, so that any step can be made again."""

    recordings: list[CachedRecording]
    layout: JointLayout
    config: TrainingConfig
    stage: Stage
    masks_per_window: int
    self_labels: SelfLabels | None = None

    def __call__(self, rng: Generator) -> Batch:
        """Return frames, joints, masks and trusted pixels. Unlabelled clips come last."""
        drawn = [self._draw(rng) for _ in range(self.stage.batch_size)]
        # Each clip's neighbour lends it instruments and cuts, which saves drawing twice as many.
        clips = [self._augment(clip, drawn[i - 1], rng) for i, clip in enumerate(drawn)]
        masks = np.stack([clip.masks[-self.masks_per_window :] for clip in clips])
        trusted = np.stack([clip.trusted[-self.masks_per_window :] for clip in clips])
        if self.config.consistency:
            clips += [self._unlabelled_clip(rng) for _ in range(self.stage.batch_size)]
        frames = np.stack([clip.frames for clip in clips])
        return frames, np.stack([clip.joints for clip in clips]), masks, trusted

    @cached_property
    def chances(self) -> Augmentation:
        return self.config.augment.model_copy(update=self.stage.augment)

    @property
    def size(self) -> Size:
        width, height = (
            32 * max(1, round(s * self.stage.scale / 32)) for s in self.config.model.size
        )
        return width, height

    def _augment(self, clip: Clip, other: Clip, rng: Generator) -> Clip:
        chance = self.chances
        gentle = rng.random() < chance.gentle
        if chance.geometry and (np.isnan(clip.joints).all() or rng.random() < chance.geometry):
            # A still under a drifting camera gives smooth motion, which a slow recording lacks.
            clip = move_camera(clip, rng, clip.is_still, gentle)
        if rng.random() < chance.transplant:
            clip = transplant(clip, other.take([-1]), rng, gentle)
        if rng.random() < chance.hollows:
            clip = replace(clip, frames=hollow(clip.frames, clip.masks, rng))
        if rng.random() < chance.occlusion:
            clip = replace(
                clip, frames=occlude(clip.frames, (clip.masks > 127) * np.uint8(255), rng)
            )
        if rng.random() < chance.rim:
            clip = add_rim(clip, rng)
        if rng.random() < chance.colour:
            clip = replace(clip, frames=recolour(clip.frames, rng))
        if rng.random() < chance.degrade:
            clip = replace(clip, frames=degrade(clip.frames, rng))
        clip = replace(clip, joints=self._unreliable(clip.joints, rng))
        start = int(rng.integers(len(clip)))
        if rng.random() < chance.cold_start:
            return clip.take([start] * start + list(range(start, len(clip))))
        return clip.cut_from(other, start) if rng.random() < chance.cut else clip

    def _draw(self, rng: Generator) -> Clip:
        spacing = int(rng.integers(2, 4)) if rng.random() < self.chances.skip_frames else 1
        if rng.random() < self.config.simulation:
            return simulated_clip(rng, self.stage.frames, spacing, self.size, self.layout)
        recording, last, guess = self._choose_frame(rng)
        # Half of the clips that have no joints are stills, which `_augment` sets moving.
        still = np.isnan(recording.joints[last]).all() and rng.random() < 0.5
        length = 1 if still and self.chances.geometry else self.stage.frames
        clip = recorded_clip(recording, recording.window(last, length, spacing), self.size)
        if guess is not None:
            clip = with_guess(clip, guess)
        if recording.name in self.config.unlabelled_tools:
            clip = doubt_colourless(clip)
        return clip if length > 1 else clip.take([0] * self.stage.frames)

    def _choose_frame(self, rng: Generator) -> tuple[CachedRecording, int, Mask | None]:
        """Pick a labelled frame, or else one with the network's own guess."""
        if self.self_labels and rng.random() < self.stage.self_labels:
            return self.self_labels.draw(rng)
        shares = np.array([min(len(each.labelled), FULL_SHARE) for each in self.recordings])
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

    def _unreliable(self, joints: Joints, rng: Generator) -> Joints:
        """Make arms absent, for the whole clip or a part of it, or foreign."""
        chance = self.chances
        if np.isnan(joints).all() and rng.random() < chance.foreign_joints:
            track = simulated_track(int(rng.integers(SIMULATED_TRACKS)), self.layout)
            joints = track[rng.integers(len(track) - len(joints)) :][: len(joints)]
        joints = joints.copy()
        if rng.random() < chance.drop_arm / 2:
            joints[:] = np.nan
        for arm in self.layout.arms:
            if rng.random() < chance.drop_arm:
                moment = int(rng.integers(len(joints)))
                frames = (np.s_[:], np.s_[:], np.s_[moment:], np.s_[:moment])[rng.integers(4)]
                channels = self.layout.indices(arm)
                no_tool = rng.random() < 0.2  # then an arm gives only its first three joints
                joints[frames, channels[3:] if no_tool else channels] = np.nan
        return joints
