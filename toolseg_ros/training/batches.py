"""Batches of augmented clips for supervised training."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Joints, Size
from toolseg_ros.simulation.occlusion import occlude
from toolseg_ros.simulation.scene import Scene
from toolseg_ros.stream.layout import JointLayout
from toolseg_ros.training.clips import (
    FIRST_SCENE,
    Clip,
    recorded_clip,
    simulated_clip,
    simulated_joints,
)
from toolseg_ros.training.config import Stage, TrainingConfig
from toolseg_ros.training.frame_cache import CachedRecording
from toolseg_ros.training.geometry import move_camera, transplant
from toolseg_ros.training.loop import Batch
from toolseg_ros.training.photometry import degrade, recolour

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

    def __call__(self, rng: Generator) -> Batch:
        """Return frames, joints, masks and trusted pixels. Unlabelled clips come last."""
        clips = [self._labelled_clip(rng) for _ in range(self.stage.batch_size)]
        masks = np.stack([clip.masks[-self.masks_per_window :] for clip in clips])
        trusted = np.stack([clip.trusted[-self.masks_per_window :] for clip in clips])
        if self.config.consistency:
            clips += [self._unlabelled_clip(rng) for _ in range(self.stage.batch_size)]
        frames = np.stack([clip.frames for clip in clips])
        return frames, np.stack([clip.joints for clip in clips]), masks, trusted

    @property
    def size(self) -> Size:
        width, height = (
            32 * max(1, round(s * self.stage.scale / 32)) for s in self.config.model.size
        )
        return width, height

    def _labelled_clip(self, rng: Generator) -> Clip:
        chance = self.config.augment
        clip = self._draw(rng, self.stage.frames)
        if rng.random() < chance.transplant:
            clip = transplant(clip, self._draw(rng, 1, move=False), rng)
        if rng.random() < chance.occlusion:
            clip = replace(
                clip, frames=occlude(clip.frames, (clip.masks > 127) * np.uint8(255), rng)
            )
        if rng.random() < chance.colour:
            clip = replace(clip, frames=recolour(clip.frames, rng))
        if rng.random() < chance.degrade:
            clip = replace(clip, frames=degrade(clip.frames, rng))
        clip = replace(clip, joints=self._unreliable(clip.joints, rng))
        if rng.random() < chance.cold_start:
            clip = clip.take(np.maximum(np.arange(len(clip)), rng.integers(len(clip))).tolist())
        return clip

    def _draw(self, rng: Generator, length: int, move: bool = True) -> Clip:
        chance = self.config.augment
        spacing = int(rng.integers(2, 4)) if rng.random() < chance.skip_frames else 1
        if rng.random() < self.config.simulation:
            return simulated_clip(rng, length, spacing, self.size, self.layout)
        shares = np.array([min(len(each.labelled), FULL_SHARE) for each in self.recordings])
        recording = self.recordings[rng.choice(len(shares), p=shares / shares.sum())]
        last = recording.labelled[rng.integers(len(recording.labelled))]
        has_joints = np.isfinite(recording.joints[last]).any()
        move = move and chance.geometry > 0 and (not has_joints or rng.random() < chance.geometry)
        # A still under a drifting camera gives smooth motion, which a slow recording lacks.
        drift = move and rng.random() < 0.5
        window = recording.window(last, length, 0 if drift else spacing)
        misses_tools = recording.name in self.config.unlabelled_tools
        clip = recorded_clip(recording, window, self.size, misses_tools)
        return move_camera(clip, rng, drift) if move else clip

    def _unlabelled_clip(self, rng: Generator) -> Clip:
        lengths = np.array([len(recording) for recording in self.recordings])
        recording = self.recordings[rng.choice(len(lengths), p=lengths / lengths.sum())]
        window = recording.window(int(rng.integers(len(recording))), self.stage.frames)
        return recorded_clip(recording, window, self.size)

    def _unreliable(self, joints: Joints, rng: Generator) -> Joints:
        """Make arms absent, for the whole clip or a part of it, or foreign."""
        chance = self.config.augment
        if np.isnan(joints).all() and rng.random() < chance.foreign_joints:
            scene = Scene(FIRST_SCENE + int(rng.integers(2**31)), (32, 32), varied=True)
            joints = simulated_joints(scene, list(np.arange(len(joints)) / 30), self.layout)
        joints = joints.copy()
        silent_robot = rng.random() < chance.drop_arm / 2
        for arm in self.layout.arms:
            if silent_robot or rng.random() < chance.drop_arm:
                moment = int(rng.integers(len(joints)))
                frames = (np.s_[:], np.s_[:], np.s_[moment:], np.s_[:moment])[rng.integers(4)]
                joints[np.s_[:] if silent_robot else frames, self.layout.indices(arm)] = np.nan
        return joints
