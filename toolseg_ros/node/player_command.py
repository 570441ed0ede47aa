"""The command line of `replay_player`."""

import argparse
import math
import sys
import time
from pathlib import Path

from rclpy.node import Node
from rclpy.utilities import remove_ros_args

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.context import ros_context
from toolseg_ros.node.player import Player
from toolseg_ros.recordings import BagRecording, ReadOptions, open_recording


def main() -> None:
    """Wait for the node, then play a bag once."""
    parser = argparse.ArgumentParser(prog="replay_player", description=main.__doc__)
    parser.add_argument("bag", type=Path)
    parser.add_argument("--rate", type=float, default=1.0, help="1 is the recorded speed")
    parser.add_argument("--image", help="the camera topic; default: the only one, or left")
    parser.add_argument("--labels", help="a mask topic or a folder; default: found by name")
    parser.add_argument("--wait-for-scorer", action="store_true")
    _play(parser.parse_args(remove_ros_args(sys.argv)[1:]))


def _play(options: argparse.Namespace) -> None:
    if not 0 < options.rate < math.inf:
        raise ToolsegError(f"rate cannot be {options.rate}: choose a number above 0")
    choices = ReadOptions(image_topic=options.image, labels=options.labels)
    bag = open_recording(options.bag.expanduser(), choices)
    if not isinstance(bag, BagRecording):
        raise ToolsegError(f"{options.bag} is not a ROS bag: score it with `toolseg evaluate`")
    with ros_context(sys.argv) as context:
        node = Node("replay_player", context=context)
        try:
            player = Player(node, bag)
            node.get_logger().info(f"waiting for the node toolseg to take {bag.camera}")
            while not player.is_heard(by_scorer=options.wait_for_scorer):
                time.sleep(0.05)
            node.get_logger().info(f"playing {bag.frame_count} frames, {bag.label_count} labels")
            player.play(options.rate)
        finally:
            node.destroy_node()
