"""The image and joint topics that are being published now."""

from collections.abc import Iterable
from dataclasses import dataclass

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import CompressedImage, Image

from toolseg_ros.stream import COMPRESSED_IMAGE, IMAGE, JOINT_STATE, joint_source

IMAGE_TYPES = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage}


@dataclass(frozen=True)
class Offer:
    """What a subscriber must match to hear every publisher of a topic."""

    type: str
    reliable: bool

    def qos(self, depth: int) -> QoSProfile:
        policy = ReliabilityPolicy.RELIABLE if self.reliable else ReliabilityPolicy.BEST_EFFORT
        return QoSProfile(depth=depth, reliability=policy)

    def __str__(self) -> str:
        return f"{self.type.rpartition('/')[2]}, {'reliable' if self.reliable else 'best effort'}"


class Graph:
    """A view of the ROS graph, without the node's own outputs. `scan` brings it up to date."""

    def __init__(self, node: Node) -> None:
        self.offers: dict[str, Offer] = {}
        self._node = node
        self._publishers: dict[str, set[bytes]] = {}

    @property
    def types(self) -> dict[str, str]:
        return {topic: offer.type for topic, offer in self.offers.items()}

    @property
    def image_topics(self) -> list[str]:
        return sorted(topic for topic, offer in self.offers.items() if offer.type in IMAGE_TYPES)

    def scan(self) -> None:
        own = {publisher.topic_name for publisher in self._node.publishers}
        found = {
            topic: [
                publisher
                for publisher in self._node.get_publishers_info_by_topic(topic)
                if publisher.topic_type in (*IMAGE_TYPES, JOINT_STATE)
            ]
            for topic, types in self._node.get_topic_names_and_types()
            if topic not in own and (IMAGE_TYPES.keys() & types or joint_source(topic))
        }
        self.offers = {topic: self._offer(topic, each) for topic, each in found.items() if each}
        self._publishers = {t: {bytes(p.endpoint_gid) for p in each} for t, each in found.items()}

    def duplicates(self, topics: Iterable[str]) -> list[str]:
        """Warn of each of these topics that has more than one publisher."""
        return [
            f"{topic} has {count} publishers, whose messages are mixed"
            for topic in topics
            if (count := len(self._publishers.get(topic, ()))) > 1
        ]

    def _offer(self, topic: str, publishers: list[TopicEndpointInfo]) -> Offer:
        # A killed publisher stays in the graph for 20 s, so the type is that of the latest comer.
        known = self._publishers.get(topic, ())
        types = [p.topic_type for p in publishers if bytes(p.endpoint_gid) not in known]
        if topic in self.offers:
            types += [p.topic_type for p in publishers if p.topic_type == self.offers[topic].type]
        chosen = types[0] if types else publishers[0].topic_type
        policies = {p.qos_profile.reliability for p in publishers if p.topic_type == chosen}
        return Offer(chosen, reliable=ReliabilityPolicy.BEST_EFFORT not in policies)
