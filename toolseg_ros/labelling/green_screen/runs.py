"""A first look at the two runs of a green-screen pair: the screen, the joints and the delay."""

import logging
from dataclasses import dataclass, replace
from itertools import islice
from statistics import mean
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Joints
from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labelling.green_screen.keying import Screen, ScreenFinder
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording, Survey, open_recording
from toolseg_ros.stream import JointLayout

logger = logging.getLogger(__name__)

_SAME_DELAY = 0.04  # Seconds by which two estimates of one rig's delay may differ.
_GLANCE = 30  # Frames of the tissue run that tell its shape, and whether it is the green one.


@dataclass(frozen=True)
class Runs:
    """Two runs that can be paired, each opened with its video delay."""

    tissue: Recording
    green: Recording
    screen: Screen
    layout: JointLayout
    channels: frozenset[str]
    """Those of `layout` that both runs hold."""

    def shared(self, joints: Joints) -> Joints:
        """Make absent what only one run holds."""
        return np.where([name in self.channels for name in self.layout.channels], joints, np.nan)


class _Look(NamedTuple):
    screen: Screen | None
    aspect: float
    delay: float | None


def look_over(tissue: Recording, green: Recording) -> Runs:
    """Refuse runs that are no pair, and measure the delay of any that does not state it."""
    if tissue.files() == green.files() or tissue.path.samefile(green.path):
        raise ToolsegError("name two recordings: the run over tissue, then the green-screen one")
    channels = _shared_channels(tissue, green)
    glance, seen = _look(tissue, _GLANCE), _look(green, None)
    if seen.screen is None and glance.screen is not None:
        raise ToolsegError(
            f"{tissue.path} has the green screen and {green.path} does not: swap the two"
        )
    if seen.screen is None:
        raise ToolsegError(f"{green.path} shows no green screen: it must fill most of the picture")
    if abs(glance.aspect / seen.aspect - 1) > 0.01:
        raise ToolsegError(f"the pictures of {tissue.path} and {green.path} differ in shape")

    stated = tissue.options.video_delay
    delays = [_look(tissue, None).delay if stated is None else stated, seen.delay]
    runs = map(_delayed, (tissue, green), _settled(delays))
    arms = sorted({name.partition("/")[0] for name in channels})
    return Runs(next(runs), next(runs), seen.screen, JointLayout.of_arms(*arms), channels)


def _shared_channels(tissue: Recording, green: Recording) -> frozenset[str]:
    held = [{c for c in run.layout.channels if c.count("/") == 1} for run in (tissue, green)]
    for run, channels in zip((tissue, green), held, strict=True):
        if not any(name.startswith("PSM") and name.endswith("/insertion") for name in channels):
            raise ToolsegError(
                f"{run.path} has no joint values of a PSM, by which frames are paired"
            )
    if odd := sorted(held[0] ^ held[1]):
        logger.warning(f"pairing without joints that only one run has ({some(odd)})")
    return frozenset(held[0] & held[1])


def _look(run: Recording, frames: int | None) -> _Look:
    finder, survey, delay, aspect = ScreenFinder(), Survey(), run.options.video_delay, 1.0
    measuring = delay is None and frames is None
    read = run.surveyed_frames(survey) if measuring else run.frames(JointLayout(()))
    for frame in track(islice(read, frames), "Looking", frames or run.frame_count):
        finder.add(frame.rgb)
        aspect = frame.rgb.shape[1] / len(frame.rgb)
    return _Look(finder.screen(), aspect, survey.delay.estimate().seconds if measuring else delay)


def _settled(delays: list[float | None]) -> list[float | None]:
    """Give both runs one delay if they can share it: an error in common mostly cancels."""
    known = [delay for delay in delays if delay is not None]
    if known and max(known) - min(known) <= _SAME_DELAY:
        return [mean(known)] * len(delays)
    return delays


def _delayed(run: Recording, delay: float | None) -> Recording:
    return open_recording(run.path, replace(run.options, video_delay=delay))
