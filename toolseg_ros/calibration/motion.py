"""Where the instruments are in every fitted frame, for any values of the unknowns."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.samples import Samples, delayed
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot import ECM_CLASSIC, JAW_LENGTH, PSM_CLASSIC, Pose, inverse

REAR, WRIST, GRIP, JAW_ENDS = 0, 1, 2, [3, 4]
"""An instrument's landmarks: a point far up the shaft, the wrist's two hinges, each jaw's end."""

REAR_DISTANCE = 0.25

NOWHERE = np.array([0, 0, -10.0])  # behind the camera
_STEP = 1e-6


@dataclass(frozen=True)
class Motion:
    """The joints of some arms. Classic and Si arms put a wrist in the same place.

    A base is given in the camera frame with the ECM at `home`, and turns about a `pivot` where
    the wrist works. Then no unknown must move far just to make up for another.
    """

    arms: tuple[str, ...]
    histories: dict[str, Doubles]
    pivots: dict[str, Doubles]
    home: Pose | None
    """The ECM's usual pose, or None if the camera stands still."""
    timed: bool

    @classmethod
    def of(cls, samples: Samples, arms: tuple[str, ...], moving: bool) -> "Motion":
        """Take the joints of the frames to be fitted. `moving` says whether the ECM moves."""
        histories = {arm: samples.history(arm) for arm in (*arms, *["ECM"] * moving)}
        pivots = {
            arm: np.nanmedian(_in_base(histories[arm][0], JAW_LENGTH)[:, WRIST], axis=0)
            for arm in arms
        }
        home = ECM_CLASSIC.frames(np.median(histories["ECM"][0], axis=0))[-1] if moving else None
        return cls(arms, histories, pivots, home, samples.timed)

    def of_frames(self, frames: NDArray[np.intp]) -> "Motion":
        """Keep some frames."""
        return replace(self, histories={arm: h[:, frames] for arm, h in self.histories.items()})

    def of_arms(self, *arms: str) -> "Motion":
        """Keep some arms, in this order."""
        return replace(self, arms=arms)

    def about_pivot(self, arm: str, numbers: Unknowns) -> Doubles:
        """Return the landmarks (n, frames, 5, 3) before the base is placed, from (n, 21)."""
        own = numbers[:, un.COMMON :]
        joints = delayed(self.histories[arm], numbers[:, un.DELAY])
        joints[..., 1:] += own[:, None, un.OFFSETS]
        return _in_base(joints, JAW_LENGTH + own[:, un.JAWS, None]) - self.pivots[arm]

    def views(self, numbers: Unknowns) -> Pose:
        """Return the camera at home, seen from the camera in each frame: (n, frames, 4, 4)."""
        if self.home is None:
            frames = self.histories[self.arms[0]].shape[1]
            return np.broadcast_to(np.eye(4), (len(numbers), frames, 4, 4))
        mount = un.as_pose(numbers[:, None, un.POSE])
        delays, which = np.unique(numbers[:, un.DELAY], return_inverse=True)
        ecm = ECM_CLASSIC.many_frames(delayed(self.histories["ECM"], delays))[-1]
        return inverse(mount) @ (inverse(ecm) @ self.home)[which] @ mount

    def landmarks(self, arm: str, numbers: Unknowns) -> Doubles:
        """Return landmarks (n, frames, 5, 3) in the camera frame, from common and own numbers."""
        poses = self.views(numbers) @ un.as_pose(numbers[:, None, un.COMMON :][..., un.POSE])
        return carried(poses, self.about_pivot(arm, numbers))

    def linearised(self, unknowns: Unknowns, free: NDArray[np.bool_]) -> tuple[Doubles, Doubles]:
        """Return landmarks (frames, arms * 5, 3), and their rates with a last axis of unknowns."""
        places, rates = [], []
        for index, arm in enumerate(self.arms):
            columns = np.array(un.columns(index))
            nudges = np.vstack([np.zeros(len(columns)), np.eye(len(columns))[free[columns]]])
            moved = self.landmarks(arm, unknowns[columns] + _STEP * nudges)
            rate = np.zeros((*moved.shape[1:], len(unknowns)))
            rate[..., columns[free[columns]]] = np.moveaxis(moved[1:] - moved[0], 0, -1) / _STEP
            places.append(moved[0])
            rates.append(rate)
        return np.concatenate(places, axis=1), np.concatenate(rates, axis=1)

    def free(self, details: bool) -> NDArray[np.bool_]:
        """Mark the unknowns to fit: poses and the delay, and with `details` all the rest."""
        free = np.full(un.COMMON + un.OWN * len(self.arms), details)
        free[un.POSE], free[un.DELAY] = self.home is not None, self.timed
        for index in range(len(self.arms)):
            free[un.own(index)][un.POSE] = True
        return free


def carried(poses: Pose, landmarks: Doubles) -> Doubles:
    """Apply poses (..., 4, 4) to landmarks (..., 5, 3). Those of an absent arm go out of sight."""
    points = landmarks @ poses[..., :3, :3].swapaxes(-1, -2) + poses[..., None, :3, 3]
    return np.where(np.isnan(points), NOWHERE, points)


def _in_base(joints: Doubles, jaw_length: Doubles | float) -> Doubles:
    """Return what `Skeleton.posed` does, for joints (..., 7) all at once."""
    shaft, _, grip = PSM_CLASSIC.many_frames(joints[..., :6])[3:]
    wrist, hinge = shaft[..., :3, 3], grip[..., :3, 3]
    half = np.fmax(joints[..., 6], 0) / 2
    middle = hinge + (jaw_length * np.cos(half))[..., None] * grip[..., :3, 1]
    aside = (jaw_length * np.sin(half))[..., None] * grip[..., :3, 0]
    rear = wrist - REAR_DISTANCE * shaft[..., :3, 2]
    points = np.stack([rear, wrist, hinge, middle - aside, middle + aside], axis=-2)
    return np.where(np.isnan(hinge)[..., None, :], np.nan, points)
