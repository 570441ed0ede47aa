"""The stages after the network: instruments with their ids and keypoints, and their arms."""

from toolseg_ros.instruments.arms.calibrated import COLOURS, LEVELS, NO_ARM, Arm, Arms, draw_arms
from toolseg_ros.instruments.arms.namer import ArmNamer
from toolseg_ros.instruments.arms.projections import Projections
from toolseg_ros.instruments.arms.tracker import GRID, ArmTracker, View
from toolseg_ros.instruments.instrument import IdImage, Instrument
from toolseg_ros.instruments.planes import Planes, Point
from toolseg_ros.instruments.tracker import InstrumentTracker

__all__ = [
    "COLOURS",
    "GRID",
    "LEVELS",
    "NO_ARM",
    "Arm",
    "ArmNamer",
    "ArmTracker",
    "Arms",
    "IdImage",
    "Instrument",
    "InstrumentTracker",
    "Planes",
    "Point",
    "Projections",
    "View",
    "draw_arms",
]
