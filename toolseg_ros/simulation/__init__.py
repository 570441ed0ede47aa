"""Procedural dVRK scenes with exact masks."""

from toolseg_ros.simulation.bag import IMAGE_TOPIC, MASK_TOPIC, START_NS, write_bag
from toolseg_ros.simulation.corruptions import CORRUPTIONS, blood, smoke
from toolseg_ros.simulation.green_screen import GreenScreenScene
from toolseg_ros.simulation.occlusion import Occluder, occlude
from toolseg_ros.simulation.rig import ARMS
from toolseg_ros.simulation.scene import Scene, misregistered

__all__ = [
    "ARMS",
    "CORRUPTIONS",
    "IMAGE_TOPIC",
    "MASK_TOPIC",
    "START_NS",
    "GreenScreenScene",
    "Occluder",
    "Scene",
    "blood",
    "misregistered",
    "occlude",
    "smoke",
    "write_bag",
]
