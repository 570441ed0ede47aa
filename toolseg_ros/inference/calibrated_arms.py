"""The stage that a calibration adds: it follows the arms, and corrects the logits with them."""

import copy
from pathlib import Path

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Joints, Mask, Rgb, Size
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference.backends.onnx_graphs import graphs_for
from toolseg_ros.instruments import GRID, Arm, ArmTracker, Projections, View
from toolseg_ros.models import PRIOR, ModelFile
from toolseg_ros.robot import Calibration, check_units
from toolseg_ros.stream import Canvas, JointLayout, shrink

LEAST_SIDE = 56
"""The branch never sees less of the grid than this, in training or in use."""

_STRIDE = 8
_CAMERA_LOST = (
    "the arms cannot be projected: the ECM is silent, or has left where it was calibrated"
)


class Prior:
    """Follows the calibrated arms, and runs the branch on those that agree with the picture."""

    def __init__(self, calibration: Calibration, model: JointLayout, strict: bool) -> None:
        """Unless `strict`, pictures of another shape and joints in wrong units only warn."""
        wanted = calibration.layout.channels
        self.calibration = calibration
        self.layout = JointLayout(tuple(dict.fromkeys(model.channels + wanted)))
        self._channels = np.array([self.layout.channels.index(channel) for channel in wanted])
        self._strict = strict
        self._branch = Branch()
        self._tracker = ArmTracker(calibration)
        self._view: View | None = None
        self._misfit = self._wrong_units = ""

    def step(self, canvas: Canvas, rgb: Rgb, joints: Joints, logits: Floats, reset: bool) -> Floats:
        """Correct a frame's logits. `rgb` is its picture at any size; `joints` are in `layout`."""
        if reset:
            self._tracker = ArmTracker(self.calibration)
        if not self._view or self._view.canvas != canvas:
            self._look_at(canvas)
        if not self._view:
            return logits
        on_grid = _resized(logits, GRID)
        own = joints[self._channels]
        own[np.isinf(own)] = np.nan
        try:
            self._wrong_units = ""
            check_units(self.calibration.layout, own)
        except ToolsegError as error:
            if self._strict:
                raise
            self._wrong_units, own[:] = str(error), np.nan
        arms = self._tracker.follow(self._view, on_grid, own)
        if not any(track.figure for track in self._tracker.tracks.values()):
            return logits
        mended = self._branch.mend(on_grid, arms, rgb)
        if on_grid is logits:
            return mended
        # Only the change is resized, so that a finer model keeps its detail.
        return logits + _resized(mended - on_grid, (logits.shape[1], logits.shape[0]))

    def projections(self) -> Projections:
        """Describe the last step."""
        tracks = self._tracker.tracks.items()
        return Projections(
            {name: Arm.of(track) for name, track in tracks},
            self._tracker.iou,
            self._misfit
            or self._wrong_units
            or (_CAMERA_LOST if self._tracker.camera_lost else ""),
            self._view,
            {name: track.figure for name, track in tracks if track.figure},
        )

    def twin(self) -> "Prior":
        """Share the compiled branch with another stream, which must begin with a reset."""
        return copy.copy(self)

    def _look_at(self, canvas: Canvas) -> None:
        try:
            self._view, self._misfit = View(self.calibration.lens, canvas), ""
        except ToolsegError as error:
            self._view, self._misfit = None, str(error)
            if self._strict:
                raise


def _resized(logits: Floats, size: Size) -> Floats:
    if logits.shape[::-1] == size:
        return logits
    how = cv2.INTER_AREA if logits.shape[1] > size[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(logits, size, interpolation=how))


class Branch:
    """A compiled `PriorBranch`. It has no state, so streams share one."""

    def __init__(self, path: Path = PRIOR) -> None:
        from toolseg_ros.inference.backends.onnx_runtime import Session  # A GPU alone needs none.

        file = ModelFile.read(path, "prior")
        self._session = Session(graphs_for(file)["prior"], file.weights, threads=1)  # It is small.

    def mend(self, logits: Floats, arms: Mask, rgb: Rgb) -> Floats:
        """Return new logits for those on the grid, given the planes of `ArmTracker.follow`."""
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
