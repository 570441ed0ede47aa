"""Finding where each arm stands relative to the camera, from masks and joint values."""

from toolseg_ros.calibration.guesses import read_registration
from toolseg_ros.calibration.intrinsics import choose_lens
from toolseg_ros.calibration.run import (
    calibrate_recording,
    check_joints,
    choose_segmenter,
    describe_fit,
)

__all__ = [
    "calibrate_recording",
    "check_joints",
    "choose_lens",
    "choose_segmenter",
    "describe_fit",
    "read_registration",
]
