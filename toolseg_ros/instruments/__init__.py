"""What a calibration adds: arms projected from their joints, followed and told apart."""

from toolseg_ros.instruments.arms import LEVELS, NO_ARM, Arm, Arms
from toolseg_ros.instruments.tracker import GRID, Tracker, View

__all__ = ["GRID", "LEVELS", "NO_ARM", "Arm", "Arms", "Tracker", "View"]
