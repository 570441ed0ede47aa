"""Finding the picture inside black bars, steadily and at almost no cost a frame.

A bar is a run of flat black lines from an edge of the frame. A dark scene has such lines too,
but fades into them. So a bar must end in a step, or mirror one that does, or be perfectly flat
and mirror another such run.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Rgb

BLACK = 24
"""The brightest level that counts as black: video black is 16."""

_NOISE = 16  # How far compression or an analogue capture may lift one pixel of a bar.
_FLAT = 2  # How far the mean of a bar's line may stray.
_GRAIN = 3  # How far its pixels may, on average.
_STEP = 10  # The least rise in contrast with the bar, over two lines, where the picture begins.
_RINGING = 16  # Lines next to the picture that JPEG may disturb.
_THINNEST = 4
_THICKEST = 0.4  # Of the frame.
_THICKEST_RIM = 0.01
_RIM_BLACK = 36  # The picture bleeds into lines this close to it.
_SAMPLES = 256  # Along each line.

_PROBES = 48  # Along the frame's shorter side.
_REVIEW_EVERY = 15  # Frames.
_WORTH_MOVING = 0.02  # Of the frame's shorter side.
_JITTER = 2  # Pixels.


class Box(NamedTuple):
    """Where the picture lies in a frame."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def region(self) -> tuple[slice, slice]:
        """The picture is `rgb[box.region]`."""
        return slice(self.top, self.bottom), slice(self.left, self.right)


class Canvas(NamedTuple):
    """A frame's height and width, and the part of it that lies inside its black bars."""

    shape: tuple[int, ...]
    picture: tuple[slice, slice]


class PictureFinder:
    """Measures the bars on the first lit frame, and from then on only probes them.

    The box grows at once if something appears in a bar. It shrinks only if two reviews in a row
    find the same, clearly smaller picture.
    """

    def __init__(self) -> None:
        self._box: Box | None = None
        self._proposed: Box | None = None
        self._bar_peak = self._frames = 0

    def find(self, rgb: Rgb, starts_window: bool = False) -> Box:
        """Return the box of the next frame's picture: the whole frame, if it has no bars.

        A frame that starts a window, as one of a new size does, is measured afresh.
        """
        if starts_window:
            self._box, self._frames = None, 0
        self._frames += 1
        if self._box is None:
            if _is_blank(rgb):
                return Box(0, 0, rgb.shape[1], rgb.shape[0])
            return self._adopt(rgb, _measure_box(rgb))
        if _bar_peak(rgb, self._box) > self._bar_peak + _NOISE:
            return self._adopt(rgb, _grown(self._box, _measure_box(rgb)))
        if self._frames % _REVIEW_EVERY == 0:
            return self._review(rgb, self._box)
        return self._box

    def _adopt(self, rgb: Rgb, box: Box) -> Box:
        self._box, self._proposed, self._bar_peak = box, None, _bar_peak(rgb, box)
        return box

    def _review(self, rgb: Rgb, box: Box) -> Box:
        earlier, self._proposed = self._proposed, None
        picture = rgb[box.region]
        edges = (picture[0], picture[-1], picture[:, 0], picture[:, -1])
        if min(edge.mean() for edge in edges) > BLACK or _is_blank(rgb):
            return box
        self._proposed = measured = _measure_box(rgb)
        agreed = earlier is not None and _distance(earlier, measured) <= _JITTER
        if agreed and _distance(box, measured) > _WORTH_MOVING * min(rgb.shape[:2]) + _JITTER:
            return self._adopt(rgb, measured)
        return box


def _stride(rgb: Rgb) -> int:
    return max(min(rgb.shape[0], rgb.shape[1]) // _PROBES, 1)


def _is_blank(rgb: Rgb) -> bool:
    return bool(rgb[:: _stride(rgb), :: _stride(rgb)].max() <= BLACK)


def _bar_peak(rgb: Rgb, box: Box) -> int:
    step = _stride(rgb)
    # Whole stretches of a few rows: NumPy reads those faster than scattered pixels.
    rows = rgb[::step]
    bars = (rows[:, : box.left], rows[:, box.right :], rgb[: box.top : step])
    return max(int(bar.max(initial=0)) for bar in (*bars, rgb[: box.bottom - 1 : -step]))


def _grown(box: Box, measured: Box) -> Box:
    union = Box(*map(min, box[:2], measured[:2]), *map(max, box[2:], measured[2:]))
    return union if _distance(box, union) > _JITTER else box


def _distance(first: Box, second: Box) -> int:
    return max(abs(a - b) for a, b in zip(first, second, strict=True))


class _Run(NamedTuple):
    """Lines from one edge that are flat black, perfectly flat, and before a step (if any)."""

    flat: int
    blank: int
    step: int


def _measure_box(rgb: Rgb) -> Box:
    """Return the part of a frame that is inside its bars, and inside any thin rim."""
    height, width = rgb.shape[:2]
    left = right = top = bottom = 0
    if min(rgb[:, 0].mean(), rgb[:, -1].mean()) <= BLACK:
        left, right = _opposite_bars(_grey(rgb, width, min(height, _SAMPLES)).T)
    if min(rgb[0].mean(), rgb[-1].mean()) <= BLACK:
        top, bottom = _opposite_bars(_grey(rgb[:, left : width - right], _SAMPLES, height))
    picture = rgb[top : height - bottom, left : width - right]
    columns = picture.swapaxes(0, 1)
    return Box(
        left + _rim(columns),
        top + _rim(picture),
        width - right - _rim(columns[::-1]),
        height - bottom - _rim(picture[::-1]),
    )


def _rim(lines: Rgb) -> int:
    """Count the few nearly black lines that a scaler or an earlier crop leaves at an edge."""
    limit = int(len(lines) * _THICKEST_RIM)
    near = lines[: 2 * limit + 1, :: max(lines.shape[1] // _SAMPLES, 1)].max(axis=2)
    levels = near.mean(axis=1)
    rim = _leading((levels <= _RIM_BLACK) & (near.max(axis=1) <= 2 * _RIM_BLACK))
    return rim if rim <= limit and levels[2 * rim] >= 2 * levels[0] + _STEP else 0


def _grey(rgb: Rgb, width: int, height: int) -> NDArray[np.uint8]:
    # In grey, because compression lets the picture's colour bleed into a bar.
    sampled = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY), np.uint8)


def _opposite_bars(lines: NDArray[np.uint8]) -> tuple[int, int]:
    reach = int(len(lines) * _THICKEST)
    if reach <= _THINNEST:
        return 0, 0
    near, far = _run(lines[:reach]), _run(lines[::-1][:reach])
    first, last = _thickness(near, far), _thickness(far, near)
    if reach in (first, last):  # A small light in the dark.
        return 0, 0
    return (first if first >= _THINNEST else 0), (last if last >= _THINNEST else 0)


def _thickness(run: _Run, opposite: _Run) -> int:
    if run.step:
        return run.step
    if opposite.step:  # Where the picture is itself dark at this edge.
        return min(run.flat, opposite.step)
    return min(run.blank, opposite.blank)


def _run(lines: NDArray[np.uint8]) -> _Run:
    level = float(lines[0].mean())
    if level > BLACK:
        return _Run(0, 0, 0)
    values = lines.astype(np.float32) - level
    peaks, contrast = values.max(axis=1), abs(values).mean(axis=1)
    is_flat = (abs(values.mean(axis=1)) <= _FLAT) & (peaks <= _NOISE) & (contrast <= _GRAIN)
    flat, edge = _leading(is_flat), _leading(contrast < _STEP)
    steps = 0 < flat <= edge <= flat + _RINGING and edge < len(lines)
    steps = steps and contrast[edge : edge + 2].max() - contrast[edge - 1] >= _STEP
    return _Run(flat, _leading(is_flat & (peaks <= 1)), edge if steps else 0)


def _leading(flags: NDArray[np.bool_]) -> int:
    return len(flags) if flags.all() else int(flags.argmin())
