"""Joint subscriptions that are read in batches, when a picture needs them."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import JointState

# Best effort hears any publisher and never holds a control loop up. Reliable would keep new
# samples waiting while a lost one is resent, for longer than they stay fresh.
# The depth is 0.5 s at 1 kHz.
_QOS = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)


class JointMessage(NamedTuple):
    """A message with the topic it came on, and when it came on the steady clock."""

    topic: str
    message: JointState
    arrival_ns: int


class _NeverExecuted(ReentrantCallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False


class JointInputs:
    """Leaves joint messages in DDS's queues until `take` is called.

    The executor would wake once for each, which at 1 kHz an arm costs more than the network, and
    under load would hand over a picture ahead of the joints that came before it.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._group = _NeverExecuted()
        self._subscriptions: dict[str, Subscription] = {}

    def follow(self, topics: Iterable[str]) -> None:
        """Subscribe to these topics, and to no others."""
        wanted = set(topics)
        for topic in self._subscriptions.keys() - wanted:
            self._node.destroy_subscription(self._subscriptions.pop(topic))
        for topic in wanted - self._subscriptions.keys():
            self._subscriptions[topic] = self._node.create_subscription(
                JointState, topic, lambda _: None, _QOS, callback_group=self._group
            )

    def take(self) -> list[JointMessage]:
        """Return the messages that came since the last call, in order of arrival."""
        messages = [each for topic in self._subscriptions for each in self._take_from(topic)]
        return sorted(messages, key=lambda each: each.arrival_ns)

    def _take_from(self, topic: str) -> Iterator[JointMessage]:
        with (handle := self._subscriptions[topic].handle):
            for _ in range(_QOS.depth):
                if (taken := handle.take_message(JointState, False)) is None:
                    return
                message, delivery = taken
                received = delivery["received_timestamp"]  # Wall clock; 0 if DDS does not say.
                waited = max(0, time.time_ns() - received) if received else 0
                yield JointMessage(topic, message, time.monotonic_ns() - waited)
