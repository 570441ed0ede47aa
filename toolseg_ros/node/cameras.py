"""The node's image inputs: which topics they stand for, and where their masks go."""

import time

from rclpy.node import Node

from toolseg_ros.node.camera_choice import CameraChoice, right_eye
from toolseg_ros.node.eye_outputs import EyeOutputs
from toolseg_ros.node.graph import Graph


class Cameras:
    """`image` and, if `stereo` is `topics`, `image_right`. Each list has an entry an input."""

    def __init__(self, node: Node, stereo: str) -> None:
        self.graph = Graph(node)
        self.names = ["image", "image_right"] if stereo == "topics" else ["image"]
        self.topics: list[str] = [node.resolve_topic_name(name) for name in self.names]
        left = EyeOutputs(node, "~")
        if stereo == "none":
            self.outputs = [[left]]
        else:
            right = EyeOutputs(node, "~/right")
            self.outputs = [[left], [right]] if stereo == "topics" else [[left, right]]
        self._node = node
        self._left = CameraChoice(self.topics[0], self._is_remapped("image"))

    def scan(self) -> None:
        """Look at the graph again, and say so if an input turns to another topic."""
        self.graph.scan()
        self._left.update(self.graph.types, time.monotonic())
        for index, name in enumerate(self.names):
            topic = self._right_topic() if index else self._left.topic
            if topic != self.topics[index]:
                self._node.get_logger().info(f"taking {topic} for {name}")
                self.topics[index] = topic

    def describe(self) -> str:
        """Say what there is to choose from, for when there are no masks."""
        listing = f"image topics: {', '.join(self.graph.image_topics) or 'none'}"
        return f"{self._left.doubt}; {listing}" if self._left.doubt else listing

    def _right_topic(self) -> str:
        own: str = self._node.resolve_topic_name("image_right")
        if self._is_remapped("image_right") or own in self.graph.offers:
            return own
        return right_eye(self._left.topic) or own

    def _is_remapped(self, name: str) -> bool:
        resolve = self._node.resolve_topic_name
        return bool(resolve(name) != resolve(name, only_expand=True))
