"""The `replay_scorer` program, and an example of how to consume masks.

A mask carries the header of its image, so an exact-time synchroniser pairs it with that image,
or with anything else stamped like it: here, the label.
"""

import sys
import time
from contextlib import suppress

import rclpy
from cv_bridge import CvBridge
from message_filters import Subscriber, TimeSynchronizer
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import Image

from toolseg_ros.evaluation import FrameScore
from toolseg_ros.node.replay.score import score_line, score_mask

_QUEUE = 100  # Frames by which a label may lead or trail its mask.
_QUIET = 2.0  # Seconds to wait for the last masks once the labels' publisher has gone.


class Scorer:
    """Scores the topic `mask` against the topic `label`."""

    def __init__(self, node: Node) -> None:
        self.scores: list[FrameScore] = []
        self.label_count = 0
        self._bridge = CvBridge()
        self._last_activity: float | None = None
        self._node = node
        masks = Subscriber(node, Image, "mask", qos_profile=_QUEUE)
        self._labels = Subscriber(node, Image, "label", qos_profile=_QUEUE)
        self._labels.registerCallback(self._count)
        TimeSynchronizer([masks, self._labels], _QUEUE).registerCallback(self._score)

    def has_finished(self) -> bool:
        """Say whether the labels' publisher has come and gone, and nothing is left to score."""
        if self._node.count_publishers(self._labels.sub.topic_name):
            self._last_activity = time.monotonic()
        return self._last_activity is not None and time.monotonic() - self._last_activity > _QUIET

    def _score(self, mask: Image, label: Image) -> None:
        pixels = [self._bridge.imgmsg_to_cv2(image, "mono8") for image in (mask, label)]
        self.scores.append(score_mask(*pixels))

    def _count(self, _: Image) -> None:
        self.label_count += 1
        self._last_activity = time.monotonic()


def main() -> None:
    """Print the score after any words given, when the labels end or on Ctrl-C."""
    rclpy.init()
    node = Node("replay_scorer")
    # The player waits for a subscriber to its labels, and must not start before masks can come.
    while not node.count_publishers(node.resolve_topic_name("mask")):
        time.sleep(0.05)
    scorer = Scorer(node)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        while rclpy.ok() and not scorer.has_finished():
            rclpy.spin_once(node, timeout_sec=0.1)
    print(*remove_ros_args(sys.argv)[1:], score_line(scorer.scores, scorer.label_count), flush=True)
    node.destroy_node()
    rclpy.try_shutdown()
