"""From fitted numbers to a calibration, and to what it leaves unexplained."""

from dataclasses import replace

import cv2
import numpy as np

from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.calibration.motion import Motion
from toolseg_ros.calibration.samples import delayed
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot import JAW_LENGTH, SHAFT_RADIUS, Calibration, Ecm, Lens, PlacedArm, as_rows

_MOST_SWELL = 0.0005  # metres: more is the masks' fault, and not the instrument's size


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
        arms[arm] = PlacedArm(
            base=as_rows(camera @ base),
            joint_offsets=(0.0, *own[un.OFFSETS].round(5).tolist()),
            radius_offset=round(float(swell), 5),
            jaw_length=round(JAW_LENGTH + float(own[un.JAWS]), 5),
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
