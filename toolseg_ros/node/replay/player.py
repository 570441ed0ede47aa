"""The `replay_player` program, which publishes a `Playlist` and the clock."""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from rclpy.utilities import remove_ros_args
from rosgraph_msgs.msg import Clock

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.context import ros_node
from toolseg_ros.node.replay.playlist import Playlist
from toolseg_ros.node.segmenter.settings import Stereo
from toolseg_ros.recordings import ReadOptions, parse_frames
from toolseg_ros.robot import Calibration
from toolseg_ros.simulation.dvrk import Serialised, Topic
from toolseg_ros.stream import MILLISECOND, SECOND, joint_source

_CLOCK_PERIOD = 10 * MILLISECOND
_SETTLING = 0.5  # Seconds for the node to find joint topics that it discovered after the camera.


class Player:
    """Has a publisher for each of `topics` whose type is installed, and can publish no other."""

    def __init__(self, node: Node, topics: Mapping[str, Topic]) -> None:
        self._node = node
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._publishers: dict[str, Publisher] = {}
        for name, topic in topics.items():
            package, _, kind = topic.type.split("/")
            if find_spec(package):
                qos = QoSProfile(depth=topic.depth)
                if topic.latched:
                    qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
                message = getattr(import_module(f"{package}.msg"), kind)
                self._publishers[name] = node.create_publisher(message, name, qos)

    def is_heard(self, topic: str) -> bool:
        """Say whether anything subscribes to one of the topics."""
        return bool(self._publishers[topic].get_subscription_count())

    def node_takes(self, camera: str) -> bool:
        """Say whether the node, which listens only once its model is ready, takes a camera."""
        self._refuse_a_live_graph()
        listeners = self._node.get_subscriptions_info_by_topic(camera)
        return self.is_heard(camera) and any(each.node_name == "toolseg" for each in listeners)

    def play(
        self,
        messages: Iterable[Serialised],
        rate: float = 1.0,
        before: Callable[[Serialised], None] = lambda _: None,
    ) -> None:
        """Publish `messages`, `rate` times as fast as they arrived, showing each to `before`."""
        time.sleep(_SETTLING)
        zero, next_tick, next_check = None, 0, 0.0
        for message in messages:
            since_epoch = message.arrival_ns / SECOND / rate
            zero = zero or time.monotonic() - since_epoch
            time.sleep(max(0, zero + since_epoch - time.monotonic()))
            if time.monotonic() >= next_check:  # A robot may start, or be discovered, late.
                self._refuse_a_live_graph()
                next_check = time.monotonic() + 1
            if message.arrival_ns >= next_tick:
                self._clock.publish(Clock(clock=Time(nanoseconds=message.arrival_ns).to_msg()))
                next_tick = message.arrival_ns + _CLOCK_PERIOD
            before(message)
            self._publishers[message.topic].publish(message.data)
        for topic, publisher in self._publishers.items():
            if not joint_source(topic):
                publisher.wait_for_all_acked(Duration(seconds=5))

    def _refuse_a_live_graph(self) -> None:
        own = {each.topic_name for each in (*self._publishers.values(), self._clock)}
        arms = {topic for topic, _ in self._node.get_topic_names_and_types() if joint_source(topic)}
        for topic in sorted(own | arms):
            if self._node.count_publishers(topic) > (topic in own):
                raise ToolsegError(
                    f"something else publishes {topic}, and its users would take the recording "
                    "for the robot: replay on another ROS domain"
                )


def main() -> None:
    """Wait for the node, then play a recording once."""
    given = _arguments()
    if not 0 < given.rate < math.inf:
        raise ToolsegError(f"rate cannot be {given.rate}: choose a number above 0")
    options = ReadOptions(
        image_topic=given.image,
        labels=given.labels,
        classes=tuple(given.classes),
        video_delay=given.calibration and Calibration.read(given.calibration).video_delay,
        frames=parse_frames(given.frames) if given.frames else None,
    )
    playlist = Playlist(given.recording.expanduser(), options, given.stereo, given.image_right)
    with ros_node("replay_player", sys.argv) as (node, _):
        player = Player(node, playlist.topics)
        scored = playlist.labels if given.wait_for_scorer else ()
        node.get_logger().info(f"waiting for the node toolseg to take {playlist.cameras[0]}")
        while not (
            all(map(player.node_takes, playlist.cameras)) and all(map(player.is_heard, scored))
        ):
            time.sleep(0.05)
        left = playlist.recordings[0]
        node.get_logger().info(f"playing {left.frame_count} frames, {left.label_count} labels")
        player.play(playlist.messages(), given.rate)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="replay_player", description=main.__doc__)
    add = parser.add_argument
    add("recording", type=Path, help="a bag, a video, a session or a folder of images")
    add("--rate", type=float, default=1.0, help="1 is the recorded speed")
    add("--frames", metavar="FIRST:STOP", help="play only these, counted from 0")
    add("--image", help="the camera; default: the only one, or left")
    add("--image-right", help="the right eye's camera")
    add("--stereo", choices=get_args(Stereo), default="auto", help="as the node's parameter")
    add("--labels", help="a mask topic or a folder; default: found by name")
    add("--class", dest="classes", action="append", default=[], help="an instrument's class")
    add("--calibration", help="the node's, whose video delay the joints must allow for")
    add("--wait-for-scorer", action="store_true")
    return parser.parse_args(remove_ros_args(sys.argv)[1:])
