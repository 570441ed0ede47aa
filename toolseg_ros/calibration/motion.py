"""Where the instruments are in every fitted frame, for any values of the unknowns."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.samples import Samples, delayed
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot import (
    ECM_CLASSIC,
    JAW_RADIUS,
    SHAFT_RADIUS,
    Calibration,
    Ecm,
    Landmark,
    Lens,
    PlacedArm,
    Pose,
    as_rows,
    inverse,
    landmarks,
)

NOWHERE = np.array([0, 0, -10.0])  # behind the camera
_STEP = 1e-6
_MOST_SWELL = 0.0005  # metres: more is the masks' fault, and not the instrument's size


@dataclass(frozen=True)
class Motion:
    """The joints of some arms.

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
            arm: np.nanmedian(landmarks(histories[arm][0], 0, 0)[:, Landmark.WRIST], axis=0)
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

    def without(self, index: int, unknowns: Unknowns) -> tuple["Motion", Unknowns]:
        """Leave one arm out, and its unknowns."""
        others = self.of_arms(*self.arms[:index], *self.arms[index + 1 :])
        return others, np.delete(unknowns, un.own(index))

    def about_pivot(self, arm: str, numbers: Unknowns) -> Doubles:
        """Return the landmarks (n, frames, 5, 3) before the base is placed, from (n, numbers)."""
        own = numbers[:, un.COMMON :]
        joints = delayed(self.histories[arm], numbers[:, un.DELAY])
        joints[..., 1:] += own[:, None, un.OFFSETS]
        wrist, jaws = un.lengths(own[:, None])  # A rod's round end reaches past its landmark.
        return landmarks(joints, wrist, jaws - JAW_RADIUS) - self.pivots[arm]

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
            own = free[un.own(index)]
            own[un.POSE], own[un.WRIST] = True, False
        return free


def carried(poses: Pose, marks: Doubles) -> Doubles:
    """Apply poses (..., 4, 4) to landmarks (..., 5, 3). Those of an absent arm go out of sight."""
    points = marks @ poses[..., :3, :3].swapaxes(-1, -2) + poses[..., None, :3, 3]
    return np.where(np.isnan(points), NOWHERE, points)


def calibration_of(lens: Lens, motion: Motion, unknowns: Unknowns) -> Calibration:
    """Place the arms of `motion` as `unknowns` say."""
    camera, ecm = np.eye(4), None
    if motion.home is not None:
        mount = un.as_pose(unknowns[un.POSE])
        camera, ecm = motion.home @ mount, Ecm(mount=as_rows(mount))
    swell = np.clip(unknowns[un.SWELL] * SHAFT_RADIUS, -_MOST_SWELL, _MOST_SWELL)
    arms = {}
    for index, arm in enumerate(motion.arms):
        own = unknowns[un.own(index)]
        base = un.as_pose(own[un.POSE])
        base[:3, 3] -= base[:3, :3] @ motion.pivots[arm]
        wrist, jaws = np.round(un.lengths(own), 5).tolist()
        arms[arm] = PlacedArm(
            base=as_rows(camera @ base),
            joint_offsets=(0.0, *own[un.OFFSETS].round(5).tolist()),
            wrist_length=wrist,
            jaw_length=jaws,
            radius_offset=round(float(swell), 5),
        )
    return Calibration(lens, dict(sorted(arms.items())), ecm)


def unexplained(evidence: Evidence, motion: Motion, unknowns: Unknowns) -> Evidence:
    """Close the parts of the masks that these arms cover, with a margin."""
    if not motion.arms:
        return evidence
    calibration = calibration_of(Lens(evidence.camera), motion, unknowns)
    margin = np.ones((2 * round(0.3 * evidence.unit) + 3,) * 2, np.uint8)
    still_open = evidence.open.copy()
    history = np.concatenate([motion.histories[arm] for arm in calibration.layout.arms], axis=-1)
    for frame, joints in zip(still_open, delayed(history, unknowns[un.DELAY]), strict=True):
        for skeleton in calibration.skeletons(joints).values():
            frame &= cv2.dilate(skeleton.silhouette(evidence.camera), margin) == 0
    return replace(evidence, open=still_open)
