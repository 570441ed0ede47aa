"""What a calibration adds: arms projected from their joints, followed and told apart."""

from toolseg_ros.instruments.arms.calibrated import LEVELS, NO_ARM, Arm, Arms
from toolseg_ros.instruments.arms.tracker import GRID, ArmTracker, View

__all__ = ["GRID", "LEVELS", "NO_ARM", "Arm", "ArmTracker", "Arms", "View"]
