"""Whether a fit can be trusted and, if not, what to do about it."""

import numpy as np

from toolseg_ros.calibration.motion import Motion
from toolseg_ros.calibration.scores import Agreement, Uncertainty
from toolseg_ros.stream import ECM_JOINTS

LEAST_IOU, LEAST_LOW_IOU = 60, 40
MOST_UNCERTAINTY, MOST_OF_BASE = 0.003, 0.0015
"""Metres. A base has less, since motion too small to fix it also lets wrong poses fit well."""

SWEEP_ADVICE = "record it sweeping 30 mm or more from side to side and up and down, wrist in view"
FIT_ADVICE = (
    "check the masks, the intrinsics, and that no set-up joint moved (--frames takes a part)"
)

_FEWEST_FRAMES = 3
_LITTLE_SWEEP = 0.01
_ECM_TRAVEL = np.array([0.1, 0.1, 0.02, 0.2])  # as in the advice


def fault(arm: str, agreement: Agreement, uncertainty: Uncertainty, motion: Motion) -> str | None:
    """Say why an arm cannot be calibrated, or return None if it can."""
    if agreement.frames < _FEWEST_FRAMES:
        return f"{arm} is in view in too few frames to test its fit: {SWEEP_ADVICE}"
    if agreement.iou < LEAST_IOU or agreement.low_iou < LEAST_LOW_IOU:
        return (
            f"the best fit of {arm} does not match the masks (median IoU {agreement.iou:.0f}, and "
            f"under {agreement.low_iou:.0f} in a quarter of the frames): {FIT_ADVICE}"
        )
    if not uncertainty.sweep and uncertainty.of_base > MOST_OF_BASE:
        return (
            f"the motion does not determine {arm}'s pose, since its wrist was never seen to move "
            f"sideways while clear of the other arms: {SWEEP_ADVICE}"
        )
    if uncertainty.of_base > MOST_OF_BASE or (
        uncertainty.total > MOST_UNCERTAINTY and uncertainty.sweep < _LITTLE_SWEEP
    ):
        return (
            f"the motion does not determine {arm}'s pose, since its wrist was seen to move only "
            f"{uncertainty.sweep * 1000:.0f} mm across the shaft's direction: {SWEEP_ADVICE}"
        )
    if uncertainty.total > MOST_UNCERTAINTY:
        travel = np.ptp(motion.histories["ECM"][0], axis=0) / _ECM_TRAVEL
        idle = [joint for joint, share in zip(ECM_JOINTS, travel, strict=True) if share < 1]
        return (
            "the motion does not determine how the camera sits on the ECM: move its "
            f"{', '.join(idle or ECM_JOINTS)} in turn (6 degrees of yaw or pitch, 12 of roll, "
            "20 mm of insertion) with the instruments in view, or keep it still throughout"
        )
    return None
