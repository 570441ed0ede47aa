"""Training clips, cut from recordings or drawn by the simulator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from toolseg_ros.arrays import Joints, Mask, Rgb, Size
from toolseg_ros.simulation import Scene
from toolseg_ros.stream import DEFAULT_LAYOUT, JointLayout, shrink
from toolseg_ros.training.data.cache import CachedRecording, Target

FIRST_SCENE = 2**32
"""Training draws its scenes from this seed upwards, clear of any that people type and score."""

SIMULATED_TRACKS = 100
_RIM = 6
"""Pixels. Labels often stop short of the picture's edge."""


@dataclass(frozen=True)
class Clip:
    """Consecutive frames. Every array has time as its first axis."""

    frames: Rgb
    masks: Mask
    """Coverage by an instrument, 0 to 255."""
    trusted: Mask
    """255 where `masks` is to be learnt, and 0 elsewhere, as all over an unlabelled frame."""
    parts: Mask
    """A `Part`, or 0 where there is none or it is not known."""
    ids: Mask
    """A number for each instrument, or 0 where there is none or it is not known."""
    joints: Joints

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def size(self) -> Size:
        return self.frames.shape[2], self.frames.shape[1]

    @property
    def is_still(self) -> bool:
        return np.array_equal(self.frames[0], self.frames[-1])

    def take(self, order: Sequence[int]) -> "Clip":
        return Clip(*(array[list(order)] for array in vars(self).values()))

    def cut_from(self, earlier: "Clip", time: int) -> "Clip":
        """Show `earlier` until `time`, and then this clip."""
        pairs = zip(vars(earlier).values(), vars(self).values(), strict=True)
        return Clip(*(np.concatenate([before[:time], after[time:]]) for before, after in pairs))


def recorded_clip(
    recording: CachedRecording, window: list[int], size: Size, last: Target | None = None
) -> Clip:
    """Read the frames listed in `window`, with such labels as they have, or `last` for the last."""
    frames = np.stack([shrink(picture, size) for picture in recording.pictures(window)])
    masks, trusted, parts, ids = np.zeros((4, *frames.shape[:3]), np.uint8)
    targets = [*map(recording.label, window[:-1]), last or recording.label(window[-1])]
    for time, target in enumerate(targets):
        if target:
            masks[time], trusted[time], parts[time], ids[time] = target.resized(size)
            if not ids[time].any():
                ids[time] = lone_instruments(masks[time])
    return Clip(frames, masks, trusted, parts, ids, recording.joints[window])


def lone_instruments(mask: Mask) -> Mask:
    """Number the pieces of a mask that enter the picture just once, as one instrument does."""
    count, pieces = cv2.connectedComponents((mask > 127).view(np.uint8))
    inner = pieces[_RIM:-_RIM, _RIM:-_RIM]
    around = np.concatenate([inner[0], inner[:, -1], inner[-1, ::-1], inner[::-1, 0]])
    entries = np.bincount(around[around != np.roll(around, 1)], minlength=count)
    return np.asarray((np.arange(count) * (entries == 1)).astype(np.uint8)[pieces])


def doubt_colourless(clip: Clip) -> Clip:
    """Stop trusting background that is dark or grey, since an unlabelled tool would look so."""
    sure = np.stack([*map(_surely_labelled, clip.frames, clip.masks)])
    return replace(clip, trusted=clip.trusted & sure)


def simulated_clip(
    rng: Generator, length: int, spacing: int, size: Size, layout: JointLayout
) -> Clip:
    """Film a new scene at 25 to 60 Hz."""
    scene = Scene(FIRST_SCENE + int(rng.integers(2**31)), size, varied=True)
    times = rng.uniform(0, 30) + np.arange(length) * spacing / rng.uniform(25, 60)
    shots = [scene.render(time) for time in times]
    images = [(shot.rgb, shot.mask, shot.parts, shot.arms) for shot in shots]
    frames, masks, parts, ids = map(np.stack, zip(*images, strict=True))
    joints = _scene_joints(scene, list(times), layout)
    return Clip(frames, masks, np.full_like(masks, 255), parts, ids, joints)


@cache
def simulated_track(number: int, layout: JointLayout) -> Joints:
    """Return ten seconds of a scene's joints at 30 Hz, with no pictures."""
    scene = Scene(FIRST_SCENE + number, (32, 32), varied=True)
    return _scene_joints(scene, list(np.arange(300) / 30), layout)


def _scene_joints(scene: Scene, times: Sequence[float], layout: JointLayout) -> Joints:
    """Sample a scene's joints in `layout`. Channels that it does not simulate are absent."""
    columns = dict(
        zip(DEFAULT_LAYOUT.channels, np.stack([*map(scene.joints, times)]).T, strict=True)
    )
    absent = np.full(len(times), np.nan, np.float32)
    return np.stack([columns.get(channel, absent) for channel in layout.channels], axis=1)


def _surely_labelled(picture: Rgb, mask: Mask) -> Mask:
    hsv = cv2.cvtColor(cv2.blur(picture, (5, 5)), cv2.COLOR_RGB2HSV)
    doubtful = ((hsv[..., 1] < 70) | (hsv[..., 2] < 45)).astype(np.uint8)
    # A thin rim around each labelled instrument still teaches where its edge is.
    labelled = cv2.dilate(mask, np.ones((5, 5), np.uint8)) > 0
    return np.where(
        labelled | (cv2.dilate(doubtful, np.ones((5, 5), np.uint8)) == 0), 255, 0
    ).astype(np.uint8)
