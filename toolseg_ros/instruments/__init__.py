"""The stages after the network: instruments with their ids and keypoints, and their arms."""

from toolseg_ros.instruments.arms.calibrated import LEVELS, NO_ARM, Arm, Arms
from toolseg_ros.instruments.arms.tracker import GRID, ArmTracker, View
from toolseg_ros.instruments.instrument import IdImage, Instrument
from toolseg_ros.instruments.planes import Planes, Point
from toolseg_ros.instruments.tracker import InstrumentTracker

__all__ = [
    "GRID",
    "LEVELS",
    "NO_ARM",
    "Arm",
    "ArmTracker",
    "Arms",
    "IdImage",
    "Instrument",
    "InstrumentTracker",
    "Planes",
    "Point",
    "View",
]
