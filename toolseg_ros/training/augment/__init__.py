"""Random changes to a clip, in the order in which light meets them."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Joints
from toolseg_ros.simulation import occlude
from toolseg_ros.stream import JointLayout
from toolseg_ros.training.augment.geometry import close_up, move_camera, transplant
from toolseg_ros.training.augment.overlays import add_console_text, add_field_stop, add_rim
from toolseg_ros.training.augment.photometry import (
    cast_shadow,
    degrade,
    hollow,
    lay_thread,
    light_harshly,
    polish,
    recolour,
)
from toolseg_ros.training.config import Augmentation
from toolseg_ros.training.data.clips import SIMULATED_TRACKS, Clip, simulated_track


def augment(
    clip: Clip, other: Clip, chance: Augmentation, layout: JointLayout, rng: Generator
) -> Clip:
    """Change a clip. `other` lends it instruments, and the scene before a cut."""
    clip = _change_camera(_change_scene(clip, other, chance, rng), chance, rng)
    clip = replace(clip, joints=_unreliable(clip.joints, chance, layout, rng))
    start = int(rng.integers(len(clip)))
    if rng.random() < chance.cold_start:
        return clip.take([start] * start + list(range(start, len(clip))))
    return clip.cut_from(other, start) if rng.random() < chance.cut else clip


def _change_scene(clip: Clip, other: Clip, chance: Augmentation, rng: Generator) -> Clip:
    gentle = rng.random() < chance.gentle
    if chance.geometry and (np.isnan(clip.joints).all() or rng.random() < chance.geometry):
        # A still under a drifting camera gives smooth motion, which a slow recording lacks.
        clip = move_camera(clip, rng, clip.is_still, gentle)
    # An empty scene teaches most with an instrument in it.
    if rng.random() < chance.transplant * (1 if clip.masks.any() else 2):
        clip = transplant(clip, other.take([-1]), rng, gentle)
    if rng.random() < chance.close_up:
        clip = close_up(clip, rng)
    if rng.random() < chance.polish:
        clip = replace(clip, frames=polish(clip.frames, clip.masks, clip.parts, rng))
    if rng.random() < chance.thread:
        clip = replace(clip, frames=lay_thread(clip.frames, clip.masks, rng))
    if rng.random() < chance.shadows:
        caster = (clip if rng.random() < 0.4 else other).masks[-1]
        clip = replace(clip, frames=cast_shadow(clip.frames, clip.masks, caster, rng))
    if rng.random() < chance.hollows:
        clip = replace(clip, frames=hollow(clip.frames, clip.masks, rng))
    if rng.random() < chance.occlusion:
        clip = replace(clip, frames=occlude(clip.frames, (clip.masks > 127) * np.uint8(255), rng))
    return clip


def _change_camera(clip: Clip, chance: Augmentation, rng: Generator) -> Clip:
    if rng.random() < chance.lamp:
        clip = replace(clip, frames=light_harshly(clip.frames, rng))
    if rng.random() < chance.rim:
        clip = add_rim(clip, rng)
    if rng.random() < chance.colour:
        clip = replace(clip, frames=recolour(clip.frames, rng))
    if rng.random() < chance.degrade:
        clip = replace(clip, frames=degrade(clip.frames, rng))
    if rng.random() < chance.field_stop:
        clip = add_field_stop(clip, rng)
    return add_console_text(clip, rng) if rng.random() < chance.console_text else clip


def _unreliable(
    joints: Joints, chance: Augmentation, layout: JointLayout, rng: Generator
) -> Joints:
    """Make arms absent, for the whole clip or a part of it, or foreign."""
    if np.isnan(joints).all() and rng.random() < chance.foreign_joints:
        track = simulated_track(int(rng.integers(SIMULATED_TRACKS)), layout)
        joints = track[rng.integers(len(track) - len(joints)) :][: len(joints)]
    joints = joints.copy()
    if rng.random() < chance.drop_arm / 2:
        joints[:] = np.nan
    for arm in layout.arms:
        if rng.random() < chance.drop_arm:
            moment = int(rng.integers(len(joints)))
            frames = (np.s_[:], np.s_[:], np.s_[moment:], np.s_[:moment])[rng.integers(4)]
            channels = layout.indices(arm)
            no_tool = rng.random() < 0.2  # then an arm gives only its first three joints
            joints[frames, channels[3:] if no_tool else channels] = np.nan
    return joints
