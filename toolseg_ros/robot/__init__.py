"""The dVRK's kinematics, and the camera that sees its arms."""

from toolseg_ros.robot.calibration import PARKED_WITHIN, Calibration
from toolseg_ros.robot.calibration_file import Ecm, Intrinsics, PlacedArm, Rows, as_rows
from toolseg_ros.robot.camera import NEAR, Camera
from toolseg_ros.robot.instrument import (
    JAW_LENGTH,
    JAW_LIMIT,
    JAW_RADIUS,
    SHAFT_LENGTH,
    SHAFT_RADIUS,
    SUBPIXEL_BITS,
    WRIST_RADIUS,
    Skeleton,
    fixed_point,
)
from toolseg_ros.robot.kinematics import (
    ECM_CLASSIC,
    PSM_CLASSIC,
    Pose,
    inverse,
    transform,
    unit_vector,
)
from toolseg_ros.robot.lens import Lens
from toolseg_ros.robot.raster import Raster, sample

__all__ = [
    "ECM_CLASSIC",
    "JAW_LENGTH",
    "JAW_LIMIT",
    "JAW_RADIUS",
    "NEAR",
    "PARKED_WITHIN",
    "PSM_CLASSIC",
    "SHAFT_LENGTH",
    "SHAFT_RADIUS",
    "SUBPIXEL_BITS",
    "WRIST_RADIUS",
    "Calibration",
    "Camera",
    "Ecm",
    "Intrinsics",
    "Lens",
    "PlacedArm",
    "Pose",
    "Raster",
    "Rows",
    "Skeleton",
    "as_rows",
    "fixed_point",
    "inverse",
    "sample",
    "transform",
    "unit_vector",
]
