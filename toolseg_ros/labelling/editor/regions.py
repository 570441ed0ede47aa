"""What a click or a box selects, by SAM 2, in a whole frame or in the part that is zoomed in on."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb

if TYPE_CHECKING:
    from toolseg_ros.labelling.propagate.sam import Sam

SAM_SIZE = 512

_CELLS = 8  # A side of the frame has this many, so that a small move keeps its window.
_SPECK_AREA, _SPECK_SHARE = 8, 0.05  # In SAM's own coarse pixels, and of the whole selection.
_MARGIN = 0.25  # Cells around the view, for context.


class Window(NamedTuple):
    """A part of the frame, in cells. SAM's outlines are as much finer as it is smaller."""

    left: int = 0
    top: int = 0
    right: int = _CELLS
    bottom: int = _CELLS

    @classmethod
    def around(cls, view: Sequence[float]) -> "Window":
        """Cover (left, top, right, bottom), given as shares of the frame's size."""
        left, top = (max(math.floor(edge * _CELLS - _MARGIN), 0) for edge in view[:2])
        right, bottom = (min(math.ceil(edge * _CELLS + _MARGIN), _CELLS) for edge in view[2:])
        is_close = left < right and top < bottom and (right - left) * (bottom - top) < _CELLS**2 / 2
        return cls(left, top, right, bottom) if is_close else cls()

    def slices(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Return its rows and columns in a frame of `shape`."""
        rows, columns = shape[0] / _CELLS, shape[1] / _CELLS
        return (
            slice(int(self.top * rows), math.ceil(self.bottom * rows)),
            slice(int(self.left * columns), math.ceil(self.right * columns)),
        )


class Extent(str, Enum):
    """Which of SAM's three answers to take: a click may mean a jaw, a tip or an instrument."""

    AUTO = "auto"
    SMALL = "small"
    MEDIUM = "medium"
    LARGE = "large"


class EncodedWindow:
    """A window that SAM has looked at. That takes a second, and each selection then very little."""

    def __init__(self, sam: "Sam", rgb: Rgb, window: Window) -> None:
        self._sam, self._shape, self._slices = sam, rgb.shape[:2], window.slices(rgb.shape)
        self._features = sam.encode(rgb[self._slices])

    def select(self, prompt: Sequence[float], extent: Extent) -> Mask:
        """Return the one piece at (x, y), or what lies in (left, top, right, bottom), in pixels."""
        import torch  # SAM has loaded it by now. To do so at the top would slow the start.

        # For this thread only. Several would wait for each other behind the background work.
        torch.set_num_threads(1)
        region = np.zeros(self._shape, np.uint8)
        inside, (rows, columns) = region[self._slices], self._slices
        size = np.array(inside.shape[::-1])
        points = (np.reshape(prompt, (-1, 2)) - (columns.start, rows.start)).clip(0, size - 1)
        logits, scores = self._sam.regions(self._features, (points / size).ravel().tolist())
        by_area = np.argsort((logits > 0).sum(axis=(1, 2)))
        chosen = dict(zip(Extent, [scores.argmax(), *by_area], strict=True))[extent]
        found = (cv2.resize(_without_specks(logits[chosen]), size.tolist()) > 0).astype(np.uint8)
        (x, y), (right, bottom) = points[[0, -1]].astype(int).tolist()
        if len(points) == 2:
            box = slice(y, bottom + 1), slice(x, right + 1)
            inside[box] = found[box]
        elif found[y, x]:
            cv2.floodFill(found, None, (x, y), (2,), flags=8)
            inside[:] = found == 2
        return region


def _without_specks(logits: Floats) -> Floats:
    """Drop the tiny islands and holes that a person would otherwise have to brush away."""
    limit = min(_SPECK_AREA, _SPECK_SHARE * (logits > 0).sum())
    for sign in (1, -1):
        _, pieces, stats, _ = cv2.connectedComponentsWithStats((sign * logits > 0).astype(np.uint8))
        is_speck = (pieces > 0) & (stats[:, cv2.CC_STAT_AREA][pieces.astype(int)] <= limit)
        logits = np.where(is_speck, -logits, logits)
    return logits
