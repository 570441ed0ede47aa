"""The prior branch, run by ONNX Runtime whatever runs the model."""

from pathlib import Path

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.inference.backends.onnx_graphs import graphs_for
from toolseg_ros.instruments import GRID
from toolseg_ros.models import PRIOR, ModelFile
from toolseg_ros.stream import shrink

LEAST_SIDE = 56
"""The branch never sees less of the grid than this, in training or in use."""

_STRIDE = 8


class Branch:
    """A compiled `PriorBranch`. It has no state, so streams share one."""

    def __init__(self, path: Path = PRIOR) -> None:
        from toolseg_ros.inference.backends.onnx_runtime import Session  # A GPU alone needs none.

        file = ModelFile.read(path, "prior")
        self._session = Session(graphs_for(file)["prior"], file.weights, threads=1)  # It is small.

    def mend(self, logits: Floats, arms: Mask, rgb: Rgb) -> Floats:
        """Return new logits for those on the grid, given the planes of `Tracker.follow`."""
        left, top, width, height = cv2.boundingRect(arms[2])
        rows, columns = _span(top, height, GRID[1]), _span(left, width, GRID[0])
        planes = stack_planes(arms, rgb)[None, :, rows, columns]
        window, mended = logits[None, None, rows, columns].copy(), logits.copy()
        mended[rows, columns] = self._session.run(logits=window, planes=planes.copy())[0][0, 0]
        return mended


def stack_planes(arms: Mask, rgb: Rgb) -> Mask:
    """Put the picture's colours, shrunk to the grid, after the arms' planes."""
    return np.concatenate([arms, shrink(rgb, GRID).transpose(2, 0, 1)])


def _span(start: int, length: int, side: int) -> slice:
    """Widen the rows or columns that hold arms, which alone need mending, to what can be run."""
    first, last = start // _STRIDE * _STRIDE, -(-(start + length) // _STRIDE) * _STRIDE
    first = min(first, side - LEAST_SIDE)
    return slice(first, max(last, first + LEAST_SIDE))
