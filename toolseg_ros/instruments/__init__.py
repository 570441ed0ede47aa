"""The stages after the network: instruments with their ids and keypoints, and their arms."""

from toolseg_ros.instruments.arms.calibrated import COLOURS, LEVELS, NO_ARM, Arm, Arms, draw_arms
from toolseg_ros.instruments.arms.namer import ArmNamer
from toolseg_ros.instruments.arms.projections import Projections
from toolseg_ros.instruments.arms.tracker import GRID, ArmTracker, View
from toolseg_ros.instruments.instrument import IdImage, Instrument, paint_mask
from toolseg_ros.instruments.planes import Point, likeliest_parts
from toolseg_ros.instruments.specks import without_specks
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
    "Point",
    "Projections",
    "View",
    "draw_arms",
    "likeliest_parts",
    "paint_mask",
    "without_specks",
]
