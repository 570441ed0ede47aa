"""Subscriptions that follow the graph: to a camera, and to the arms."""

import time
from collections.abc import Callable, Iterable, Iterator

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image, JointState

from toolseg_ros.node.graph import IMAGE_TYPES, Offer
from toolseg_ros.stream import IMAGE

# Best effort hears any publisher and never holds a control loop up. Reliable would keep new
# samples waiting while a lost one is resent, for longer than they stay fresh.
# The depth is 0.5 s at 1 kHz.
_JOINT_QOS = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)


class ImageSubscription:
    """Calls `on_image` with each message of the topic that it was last told to follow."""

    def __init__(
        self, node: Node, on_image: Callable[[Image | CompressedImage], None], depth: int = 3
    ) -> None:
        """The usual depth outlasts a pause of the executor, so that dropped frames are counted."""
        self.topic = ""
        self.terms = Offer(IMAGE, reliable=True)
        self.offer: Offer | None = None
        """That of the topic's publishers, if it has any."""
        self.since_ns = 0
        """When the topic or its offer last changed, on the steady clock."""
        self._node = node
        self._on_image = on_image
        self._depth = depth
        self._subscription: Subscription | None = None

    def follow(self, topic: str, offer: Offer | None, reliability: str = "auto") -> None:
        """Subscribe afresh if anything changed.

        With no publisher yet, subscribe on the last or the usual terms, so as to hear its first
        frame. `reliability` is auto, reliable or best_effort.
        """
        if (topic, offer) != (self.topic, self.offer):
            self.offer, self.since_ns = offer, time.monotonic_ns()
        terms = offer or self.terms
        if reliability != "auto":
            terms = Offer(terms.type, reliable=reliability == "reliable")
        if self._subscription and (topic, terms) == (self.topic, self.terms):
            return
        self.close()
        self.topic, self.terms = topic, terms
        self._subscription = self._node.create_subscription(
            IMAGE_TYPES[terms.type], topic, self._on_image, terms.qos(self._depth)
        )

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None


class _NeverExecuted(ReentrantCallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False


class JointSubscriptions:
    """Leaves joint messages in DDS's queues until `take` is called.

    The executor would wake once for each, which at 1 kHz an arm costs more than the network, and
    under load would hand over a picture ahead of the joints that came before it.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._group = _NeverExecuted()
        self._subscriptions: dict[str, Subscription] = {}

    @property
    def topics(self) -> list[str]:
        return sorted(self._subscriptions)

    def follow(self, topics: Iterable[str]) -> None:
        """Subscribe to these topics, and to no others."""
        wanted = set(topics)
        for topic in self._subscriptions.keys() - wanted:
            self._node.destroy_subscription(self._subscriptions.pop(topic))
        for topic in wanted - self._subscriptions.keys():
            self._subscriptions[topic] = self._node.create_subscription(
                JointState, topic, lambda _: None, _JOINT_QOS, callback_group=self._group
            )

    def take(self) -> list[tuple[str, JointState, int]]:
        """Return what is new as (topic, message, arrival on the steady clock), oldest first."""
        messages = [each for topic in self._subscriptions for each in self._take_from(topic)]
        return sorted(messages, key=lambda each: each[-1])

    def _take_from(self, topic: str) -> Iterator[tuple[str, JointState, int]]:
        with (handle := self._subscriptions[topic].handle):
            for _ in range(_JOINT_QOS.depth):
                if (taken := handle.take_message(JointState, False)) is None:
                    return
                message, delivery = taken
                received = delivery["received_timestamp"]  # Wall clock; 0 if DDS does not say.
                waited = max(0, time.time_ns() - received) if received else 0
                yield topic, message, time.monotonic_ns() - waited
