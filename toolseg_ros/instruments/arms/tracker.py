"""Every calibrated arm in one stream of logits, on the grid where the two meet."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Floats, Joints, Mask, Size
from toolseg_ros.instruments.arms.track import ArmTrack, Standing
from toolseg_ros.robot import (
    Calibration,
    Lens,
    Raster,
    fill,
)
from toolseg_ros.stream import PSM_JOINTS, Canvas

GRID: Size = (144, 112)
"""The size at which the prior works, whatever the picture's and the model's."""

_FINE = (4 * GRID[1], 4 * GRID[0])
_STRAY_SHARE = 0.012  # of the picture
_MARGIN = np.ones((7, 7), np.uint8)


class View(Raster):
    """The picture on a canvas, stretched to the grid."""

    def __init__(self, lens: Lens, canvas: Canvas) -> None:
        """Refuse a canvas of another shape than the lens was calibrated for."""
        rows, columns = canvas.picture
        self.canvas = canvas
        self._crop = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        super().__init__(
            lens.scaled((canvas.shape[1], canvas.shape[0])).resampled(GRID, self._crop)
        )

    def in_frame(self, point: Doubles) -> tuple[float, float] | None:
        """Return where a point (3,) is in the whole frame, or None if the picture lacks it."""
        if (on_grid := self.pixel(point)) is None:
            return None
        (x, y), (left, top, width, height) = on_grid, self._crop
        return left + (x + 0.5) * width / GRID[0] - 0.5, top + (y + 0.5) * height / GRID[1] - 0.5


class ArmTracker:
    """Follows the arms, and draws those that agree with the mask."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self.tracks = {name: ArmTrack(arm) for name, arm in sorted(calibration.arms.items())}
        self.iou = float("nan")
        """Between the last mask and the arms drawn for it, in percent. NaN if both are empty."""
        self.camera_lost = False
        """Whether arms have joints, but the ECM does not say where the camera is."""
        self._strays = False
        self._frames = 0

    def follow(self, view: View, logits: Floats, joints: Joints) -> Mask:
        """Take logits on the grid, and joints in the calibration's layout.

        Return three planes of the grid's size: how much of each pixel shafts and wrists cover,
        how much jaws do, and the confidence in the arm that is near it, or 0 if none is.
        """
        skeletons, straight = self._calibration.skeletons(joints), view.straighten(logits)
        self.camera_lost = not skeletons and self._has_an_arm(joints)
        fine = np.zeros((2, *_FINE), np.uint8)
        planes = np.zeros((3, *GRID[::-1]), np.uint8)
        for index, (name, track) in enumerate(self.tracks.items()):
            if name not in skeletons:
                track.lose_joints()
            elif (self._frames + index) % 2 and track.standing is not Standing.NO_JOINTS:
                track.coast(skeletons[name], view.camera)  # Taking turns halves the cost.
            else:
                track.look(skeletons[name], view.camera, straight, self._strays)
            if track.figure:
                rods = track.figure.rods(4)
                fill(fine[0], rods[:2])
                fill(fine[1], rods[2:])
                fill(planes[2], rods, 1 + round(254 * track.monitor.confidence), halvings=2)
        self._frames += 1
        coverage: NDArray[Any] = fine.reshape(-1, _FINE[1])
        for _ in range(2):  # Halving is the quick case of area averaging.
            coverage = cv2.resize(coverage, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        planes[:2] = coverage.reshape(planes[:2].shape)
        planes[2] = cv2.dilate(planes[2], _MARGIN)
        for plane in planes:
            plane[:] = view.bend(plane)
        self._compare(logits > 0, planes)
        return planes

    def _has_an_arm(self, joints: Joints) -> bool:
        arms = joints[: len(PSM_JOINTS) * len(self.tracks)].reshape(len(self.tracks), -1)
        return bool(np.isfinite(arms[:, :-1]).all(axis=1).any())

    def _compare(self, mask: NDArray[np.bool_], planes: Mask) -> None:
        drawn = (planes[0] > 127) | (planes[1] > 127)
        union = np.count_nonzero(mask | drawn)
        self.iou = 100 * np.count_nonzero(mask & drawn) / union if union else float("nan")
        self._strays = int(np.count_nonzero(mask & (planes[2] == 0))) > _STRAY_SHARE * mask.size
