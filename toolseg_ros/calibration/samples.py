"""The few hundred masks that are kept of a recording, however long, each with its joints."""

import logging
import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Mask, Rgb, Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import Segmenter
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording, has_only_masks, masks_alone
from toolseg_ros.robot import Lens
from toolseg_ros.stream import BLACK, NOMINAL_RATE, SECOND, Frame, JointLayout, shrink

LAGS = np.linspace(0, 0.4, 21)
"""The seconds before a picture's stamp at which its joints are kept."""

MOST_READ = 3600
"""The frames with a mask and joints after which reading stops, unless an end is given."""

_MOST_KEPT, _MOST_FITTED = 360, 80
_STRETCHES = 15  # Every third is held out, since a frame next to a fitted one proves little.
_LONGEST_SIDE = 640

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """A mask, a bit to the pixel, and the joints (lags, channels) that led up to it."""

    number: int
    """Of its frame, as `--frames` counts them."""
    bits: NDArray[np.uint8]
    width: int
    history: Doubles

    @classmethod
    def of(cls, number: int, mask: Mask, history: Doubles) -> "Sample":
        """Pack a mask."""
        return cls(number, np.packbits(mask > 127, axis=1), mask.shape[1], history)

    @property
    def mask(self) -> Mask:
        return np.unpackbits(self.bits, axis=1, count=self.width) * np.uint8(255)


@dataclass(frozen=True)
class Samples:
    """All that is kept of a recording. Every mask has the size of `lit`."""

    fitted: list[Sample]
    held_out: list[Sample]
    layout: JointLayout
    lens: Lens
    """At the size of the recording's pictures."""
    lit: Mask
    """255 where the camera sees anything: not in black bars, nor behind the scope's field stop."""
    timed: bool = False
    """Whether to fit the video's delay."""

    @property
    def size(self) -> Size:
        """The masks' size."""
        return self.lit.shape[1], self.lit.shape[0]

    def history(self, arm: str) -> Doubles:
        """Return an arm's joints (lags, frames, joints) over the fitted frames."""
        return np.stack([s.history[:, self.layout.indices(arm)] for s in self.fitted], axis=1)


def delayed(history: Doubles, delay: Doubles | float) -> Doubles:
    """Interpolate a history, whose first axis is `LAGS`, at one delay or at each of several."""
    steps = np.asarray(delay) / LAGS[1]
    index = np.clip(steps.astype(int), 0, len(LAGS) - 2)
    share = (steps - index).reshape(steps.shape + (1,) * (history.ndim - 1))
    return np.asarray(history[index] + share * (history[index + 1] - history[index]))


def within(size: Size, longest: int) -> Size:
    """Return `size`, scaled down if a side is over `longest`."""
    scale = min(longest / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


class LitArea:
    """Leaves out black bars and the scope's field stop, behind which no mask can show a shaft."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self._brightest = np.zeros((size[1], size[0], 3), np.uint8)

    def add(self, rgb: Rgb) -> None:
        """Take another picture, of any size."""
        small = cv2.resize(rgb, self.size, interpolation=cv2.INTER_NEAREST)
        np.maximum(self._brightest, cv2.blur(small, (3, 3)), out=self._brightest)

    def mask(self) -> Mask:
        """Return 255 within the hull of all that was ever lit, as a dark drape is in view too."""
        lit = (self._brightest.max(axis=2) > BLACK).view(np.uint8)
        hull = np.zeros_like(lit)
        if lit.any():
            cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(lit)), 255)
        # The blur spreads light a pixel into the dark, and a mask may stop a pixel short of it.
        return np.asarray(cv2.erode(hull, np.ones((5, 5), np.uint8)))


def read_samples(
    recording: Recording,
    segmenter: Segmenter | None,
    every: int | None,
    timed: bool,
    lens_at: Callable[[Size], Lens],
) -> Samples:
    """Take masks from the labels or from `segmenter`. `timed` asks for the delay to be fitted.

    With `every`, each Nth frame that has a mask is fitted, and the others are held out.
    """
    layout = JointLayout.of_arms(*recording.layout.arms)
    source = masks_alone(recording) if has_only_masks(recording) else recording
    span, chosen = source.frame_count, recording.options.frames
    most = MOST_READ if chosen is None or chosen.stop == sys.maxsize else span
    expected = min(span if segmenter else recording.label_count, span, most)
    stride = max(math.ceil(expected / _MOST_KEPT), 1)
    every = every and every * math.ceil(stride / every)

    frames = _with_pasts(recording, source.frames(layout))
    kept: dict[int, Sample] = {}
    lens, lit, index = None, LitArea((0, 0)), -1
    shown = track(frames, "Reading", min(span, most) if segmenter else span)
    for number, (frame, past) in enumerate(shown, source.numbers.start):
        if (segmenter is None and frame.label is None) or np.isnan(frame.joints).all():
            continue
        if (index := index + 1) == most:
            logger.info(f"Using the first {most:,} frames with masks; --frames chooses others")
            break
        if index % stride and (not every or index % every):
            continue
        picture = frame.rgb.shape[1], frame.rgb.shape[0]
        if lens is None:
            lens = lens_at(picture)
            lit = LitArea(within(picture, _LONGEST_SIDE))
        elif picture != lens.camera.size:
            raise ToolsegError(f"the picture's size changes at {frame.name}: choose with --frames")
        lit.add(frame.rgb)
        mask = shrink(_mask(frame, segmenter, layout), lit.size)
        kept[index] = Sample.of(number, mask, _history(past))
    if lens is None:
        raise ToolsegError(f"none of the {span} frames chosen has both a mask and joint values")
    return Samples(*_split(kept, every), layout, lens, lit.mask(), timed)


def _with_pasts(
    recording: Recording, frames: Iterator[Frame]
) -> Iterator[tuple[Frame, deque[tuple[float, Doubles]]]]:
    """Yield each frame with the seconds and joints of those just before it, and its own."""
    past: deque[tuple[float, Doubles]] = deque()
    for number, frame in enumerate(frames):
        now = frame.stamp_ns / SECOND if recording.rate else number / NOMINAL_RATE
        if frame.starts_window or (past and now <= past[-1][0]):
            past.clear()
        past.append((now, frame.joints.astype(float)))
        while len(past) > 2 and past[1][0] < now - LAGS[-1]:
            past.popleft()
        yield frame, past


def _history(past: deque[tuple[float, Doubles]]) -> Doubles:
    seconds, joints = (np.array(column) for column in zip(*past, strict=True))
    history = np.stack([np.interp(-LAGS, seconds - seconds[-1], c) for c in joints.T], axis=1)
    return np.where(np.isnan(history + joints[-1]), joints[-1], history)


def _mask(frame: Frame, segmenter: Segmenter | None, layout: JointLayout) -> Mask:
    if segmenter is None:
        assert frame.label is not None
        return frame.label
    values = dict(zip(layout.channels, frame.joints, strict=True))
    segmenter.reset()  # As a still: the frames between samples are never segmented.
    return segmenter.step(frame.rgb, [values.get(c, np.nan) for c in segmenter.layout.channels])


def _split(kept: dict[int, Sample], every: int | None) -> tuple[list[Sample], list[Sample]]:
    fitted: list[Sample] = []
    held_out: list[Sample] = []
    for place, (index, sample) in enumerate(kept.items()):
        stretch = place * min(_STRETCHES, len(kept)) // len(kept)
        (held_out if (index % every if every else stretch % 3 == 1) else fitted).append(sample)
    if len(fitted) > _MOST_FITTED:
        # Even steps of joint travel, so that a long rest does not crowd out the motion.
        steps = np.nan_to_num(np.abs(np.diff([s.history[0] for s in fitted], axis=0))).max(axis=1)
        travel = np.cumsum([0, *steps.clip(0.002, 0.05)])
        picks = np.searchsorted(travel, np.linspace(0, travel[-1], _MOST_FITTED))
        fitted = [fitted[pick] for pick in np.unique(picks)]
    return fitted, held_out
