"""Finding the picture inside black bars, steadily and at almost no cost a frame."""

from typing import NamedTuple

from toolseg_ros.arrays import Rgb
from toolseg_ros.stream.bars import BLACK, NOISE, Box, measure_box

__all__ = ["Box", "Canvas", "PictureFinder"]

_PROBES = 48  # Along the frame's shorter side.
_REVIEW_EVERY = 15  # Frames.
_WORTH_MOVING = 0.02  # Of the frame's shorter side.
_JITTER = 2  # Pixels.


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
        self.reset()

    def reset(self) -> None:
        """Forget the box."""
        self._shape: tuple[int, ...] = ()
        self._box: Box | None = None
        self._proposed: Box | None = None
        self._bar_peak = 0
        self._frames = 0

    def find(self, rgb: Rgb, starts_window: bool = False) -> Box:
        """Return the box of the next frame's picture: the whole frame, if it has no bars."""
        if starts_window or rgb.shape != self._shape:
            self.reset()
            self._shape = rgb.shape
        self._frames += 1
        if self._box is None:
            if _is_blank(rgb):
                return Box(0, 0, rgb.shape[1], rgb.shape[0])
            return self._adopt(rgb, measure_box(rgb))
        if _bar_peak(rgb, self._box) > self._bar_peak + NOISE:
            return self._adopt(rgb, _grown(self._box, measure_box(rgb)))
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
        self._proposed = measured = measure_box(rgb)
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
