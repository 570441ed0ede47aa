"""An image subscription that keeps matching its publisher."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

from toolseg_ros.node.graph import IMAGE_TYPES, Offer
from toolseg_ros.stream import IMAGE

_USUAL_OFFER = Offer(IMAGE, reliable=True)
_DEPTH = 3  # Rides out a pause of the executor, so that frames are dropped where they are counted.


class ImageInput:
    """Calls `on_image` with each message of the topic that it was last told to follow."""

    def __init__(self, node: Node, on_image: Callable[[Image | CompressedImage], None]) -> None:
        self.topic = ""
        self.terms = _USUAL_OFFER
        self._node = node
        self._on_image = on_image
        self._subscription: Subscription | None = None

    def follow(self, topic: str, offer: Offer | None, reliability: str) -> None:
        """Subscribe afresh if anything changed.

        With no publisher yet, subscribe on the last or the usual terms, so as to hear its first
        frame. `reliability` is auto, reliable or best_effort.
        """
        terms = offer or self.terms
        if reliability != "auto":
            terms = Offer(terms.type, reliable=reliability == "reliable")
        if self._subscription and (topic, terms) == (self.topic, self.terms):
            return
        self.close()
        self.topic, self.terms = topic, terms
        self._subscription = self._node.create_subscription(
            IMAGE_TYPES[terms.type], topic, self._on_image, terms.qos(_DEPTH)
        )

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
