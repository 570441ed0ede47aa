"""From fitted numbers to a calibration."""

import numpy as np

from toolseg_ros.calibration import unknowns as un
from toolseg_ros.calibration.motion import Motion
from toolseg_ros.calibration.samples import delayed
from toolseg_ros.calibration.unknowns import Unknowns
from toolseg_ros.robot.calibration import Calibration
from toolseg_ros.robot.calibration_file import Ecm, PlacedArm, as_rows
from toolseg_ros.robot.instrument import JAW_LENGTH, SHAFT_RADIUS
from toolseg_ros.robot.kinematics import Doubles
from toolseg_ros.robot.lens import Lens


def calibration_of(lens: Lens, motion: Motion, unknowns: Unknowns) -> Calibration:
    """Place the arms of `motion` as `unknowns` say."""
    camera, ecm = np.eye(4), None
    if motion.home is not None:
        mount = un.as_pose(unknowns[un.POSE])
        camera, ecm = motion.home @ mount, Ecm(mount=as_rows(mount))
    arms = {}
    for index, arm in enumerate(motion.arms):
        own = unknowns[un.own(index)]
        base = un.as_pose(own[un.POSE])
        base[:3, 3] -= base[:3, :3] @ motion.pivots[arm]
        arms[arm] = PlacedArm(
            base=as_rows(camera @ base),
            joint_offsets=(0.0, *own[un.OFFSETS].round(5).tolist()),
            radius_offset=round(float(np.clip(unknowns[un.SWELL] * SHAFT_RADIUS, -5e-4, 5e-4)), 5),
            jaw_length=round(max(JAW_LENGTH + float(own[un.JAWS]), 0), 5),
        )
    return Calibration(lens, dict(sorted(arms.items())), ecm)


def joints_of(calibration: Calibration, motion: Motion, unknowns: Unknowns) -> Doubles:
    """Return the joints (frames, channels) that `calibration` takes, at the fitted delay."""
    history = np.concatenate([motion.histories[arm] for arm in calibration.layout.arms], axis=-1)
    return delayed(history, unknowns[un.DELAY])
