"""Plays a bag into the node: one camera, its labels, measured joints and the clock. No more."""

import time
from collections.abc import Callable

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.eye_outputs import image_message
from toolseg_ros.node.graph import MESSAGE_TYPES
from toolseg_ros.recordings import BagMessage, BagRecording, StampNames, deserialise
from toolseg_ros.stream import (
    MILLISECOND,
    SECOND,
    decode_mask,
    joint_source,
    joint_topics,
    stamp_ns,
)

LABEL_TOPIC = "/replay/ground_truth"
"""Labels go out here as mono8, whatever their form in the recording."""

_DEPTH = 30
_CLOCK_PERIOD = 10 * MILLISECOND
_SETTLING = 0.5  # Seconds for the node to find joint topics that it discovered after the camera.


class Player:
    """Has a publisher for each topic that it may play, and so cannot publish a command."""

    def __init__(self, node: Node, bag: BagRecording) -> None:
        self._node = node
        self._bag = bag
        self._label_files = bag.labels.counted
        self._names = StampNames()
        self._recorded: dict[str, Publisher] = {
            topic: node.create_publisher(MESSAGE_TYPES[bag.topics[topic]], topic, _DEPTH)
            for topic in (bag.camera, *joint_topics(bag.topics))
        }
        self._labels = node.create_publisher(Image, LABEL_TOPIC, _DEPTH)
        self._clock = node.create_publisher(Clock, "/clock", 1)

    def is_heard(self, by_scorer: bool = False) -> bool:
        """Say whether the node, which listens only once its model is ready, takes the camera."""
        self._refuse_a_live_graph()
        camera = self._recorded[self._bag.camera]
        listeners = self._node.get_subscriptions_info_by_topic(camera.topic_name)
        return bool(
            any(listener.node_name == "toolseg" for listener in listeners)
            and camera.get_subscription_count()
            and (self._labels.get_subscription_count() or not by_scorer)
        )

    def play(self, rate: float, before_frame: Callable[[int], None] = lambda _: None) -> None:
        """Play once, `rate` times as fast as recorded. `before_frame` gets each frame's stamp."""
        time.sleep(_SETTLING)
        zero, next_tick, next_check = None, 0, 0.0
        for message in self._bag.messages():
            since_epoch = message.arrival_ns / SECOND / rate
            zero = zero or time.monotonic() - since_epoch
            time.sleep(max(0, zero + since_epoch - time.monotonic()))
            if time.monotonic() >= next_check:  # A robot may start, or be discovered, late.
                self._refuse_a_live_graph()
                next_check = time.monotonic() + 1
            if message.arrival_ns >= next_tick:
                self._clock.publish(Clock(clock=Time(nanoseconds=message.arrival_ns).to_msg()))
                next_tick = message.arrival_ns + _CLOCK_PERIOD
            try:
                self._publish(message, before_frame)
            except ToolsegError as fault:
                self._node.get_logger().warning(f"skipping: {fault}", throttle_duration_sec=5)
        for publisher in (self._recorded[self._bag.camera], self._labels):
            publisher.wait_for_all_acked(Duration(seconds=5))

    def _publish(self, message: BagMessage, before_frame: Callable[[int], None]) -> None:
        if message.topic == self._bag.label_source:
            label = deserialise(message)
            if self._bag.labels.takes_topic(str(stamp := stamp_ns(label.header))):
                self._publish_label(stamp, decode_mask(label))
        elif message.topic in self._recorded:
            stamp = stamp_ns(deserialise(message).header)
            is_frame = message.topic == self._bag.camera
            if is_frame:
                before_frame(stamp)
            self._recorded[message.topic].publish(bytes(message.data))
            if is_frame and self._label_files:
                self._publish_label(stamp, self._label_files.read(self._names.name(stamp)))

    def _publish_label(self, stamp: int, label: Mask | None) -> None:
        if label is not None and stamp:  # With no stamp, it would be paired with any frame's mask.
            header = Header(stamp=Time(nanoseconds=stamp).to_msg())
            self._labels.publish(image_message(header, label))

    def _refuse_a_live_graph(self) -> None:
        own = {each.topic_name for each in (*self._recorded.values(), self._labels, self._clock)}
        arms = {topic for topic, _ in self._node.get_topic_names_and_types() if joint_source(topic)}
        for topic in sorted(own | arms):
            if self._node.count_publishers(topic) > (topic in own):
                raise ToolsegError(
                    f"something else publishes {topic}, and its users would take the recording "
                    "for the robot: replay on another ROS domain"
                )
