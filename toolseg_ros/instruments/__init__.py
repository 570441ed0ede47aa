"""What a calibration adds: arms projected from their joints, followed and told apart."""

from toolseg_ros.instruments.report import Arm, Arms
from toolseg_ros.instruments.territory import LEVELS
from toolseg_ros.instruments.tracker import Tracker
from toolseg_ros.instruments.view import GRID, View

__all__ = ["GRID", "LEVELS", "Arm", "Arms", "Tracker", "View"]
