"""All that exists only while the node is active: subscriptions, state and the inference thread."""

import time
from collections.abc import Sequence
from functools import partial

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from toolseg_ros.inference import Segmenter
from toolseg_ros.node.eye_outputs import EyeOutputs
from toolseg_ros.node.feed import Feed
from toolseg_ros.node.graph import Graph
from toolseg_ros.node.image_input import ImageInput
from toolseg_ros.node.joint_inputs import JointInputs
from toolseg_ros.node.settings import Settings
from toolseg_ros.node.worker import Worker
from toolseg_ros.stream import default_joint_topics, joint_source, joint_topics


class Pipeline:
    """One feed for each image input. `outputs` holds, for each input, the eyes in its pictures."""

    def __init__(
        self, node: Node, outputs: Sequence[Sequence[EyeOutputs]], model: Segmenter
    ) -> None:
        self._node = node
        self._worker = Worker()
        self._joints = JointInputs(node)
        self.feeds = [
            Feed(eyes, model, self._worker, has_left_eye=not index)
            for index, eyes in enumerate(outputs)
        ]
        self.inputs = [ImageInput(node, partial(self._on_image, feed)) for feed in self.feeds]

    def follow(self, topics: Sequence[str], graph: Graph, settings: Settings) -> None:
        """Bring the subscriptions in line with the graph. `topics` has one for each input."""
        self._joints.follow(self._joint_topics(graph))
        self._take_joints()  # So that the arms' states are known with no camera, too.
        for topic, feed, image_input in zip(topics, self.feeds, self.inputs, strict=True):
            feed.aligner.video_delay = settings.video_delay or feed.measured_delay
            if topic != image_input.topic:
                feed.start_window()
            image_input.follow(topic, graph.offers.get(topic), settings.reliability)

    def close(self) -> None:
        """Unsubscribe and stop the thread. Nothing is published after this returns."""
        for image_input in self.inputs:
            image_input.close()
        self._joints.follow([])
        self._worker.stop()
        self.inputs.clear()  # They refer back here, so the windows would wait for the collector.

    def _on_image(self, feed: Feed, image: Image | CompressedImage) -> None:
        arrival_ns = time.monotonic_ns()
        self._take_joints()
        feed.accept(image, arrival_ns)

    def _take_joints(self) -> None:
        for topic, message, arrival_ns in self._joints.take():
            for feed in self.feeds:
                feed.aligner.add_joints(topic, message, arrival_ns)

    def _joint_topics(self, graph: Graph) -> list[str]:
        """List the usual topics and, unless they are remapped, their like in any namespace."""
        usual = default_joint_topics(self.feeds[0].aligner.layout)
        open_sources = {joint_source(t) for t in usual if self._node.resolve_topic_name(t) == t}
        return usual + [t for t in joint_topics(graph.types) if joint_source(t) in open_sources]
