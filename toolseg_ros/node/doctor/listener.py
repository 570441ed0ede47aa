"""Listening to a live rig, as `toolseg inspect` reads a recording. It sends the rig nothing."""

import os
import time
from functools import partial

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.context import ros_node
from toolseg_ros.node.doctor.rig import Rig
from toolseg_ros.node.graph import Graph
from toolseg_ros.node.subscriptions import ImageSubscription, JointSubscriptions
from toolseg_ros.recordings import StreamStats
from toolseg_ros.stream import JOINT_STATE, camera_topics, choose_camera, joint_topics

_DISCOVERY = 2.0  # Seconds for DDS to find what is already running.
_ANNOUNCEMENT_PERIOD = 3.0  # If its first announcements are missed, Fast DDS is this much later.
_DEPTH = 60  # Frames. A slow look at one picture must not pass for a gap in the stream.


def describe_ros() -> str:
    """Say which ROS this is, and which graph it sees."""
    local = os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    local |= os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    return (
        f"{os.environ.get('ROS_DISTRO', 'rclpy')} on {rclpy.get_rmw_implementation_identifier()}, "
        f"domain {os.environ.get('ROS_DOMAIN_ID') or 0}{', this machine only' if local else ''}"
    )


def listen(seconds: float, image_topic: str | None) -> Rig:
    """Listen to the cameras and arms for `seconds`, unless there are none."""
    with ros_node("toolseg_doctor") as (node, executor):
        listener = _Listener(node, executor)
        listener.spin(_DISCOVERY)
        if not listener.sees_a_camera():
            listener.spin(_ANNOUNCEMENT_PERIOD)
        listener.subscribe(image_topic and node.resolve_topic_name(image_topic))
        if listener.rig.survey.streams:
            listener.spin(seconds)
        return listener.rig


class _Listener:
    def __init__(self, node: Node, executor: SingleThreadedExecutor) -> None:
        self.rig = Rig()
        self._node, self._executor = node, executor
        self._graph = Graph(node)
        self._joints = JointSubscriptions(node)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def sees_a_camera(self) -> bool:
        self._graph.scan()
        return bool(camera_topics(self._graph.types))

    def subscribe(self, camera: str | None) -> None:
        graph, rig = self._graph, self.rig
        graph.scan()
        rig.all_topics = {name for name, _ in self._node.get_topic_names_and_types()}
        rig.cameras = camera_topics(graph.types)
        if camera and camera not in graph.image_topics:
            choices = ", ".join(graph.image_topics) or "none"
            raise ToolsegError(f"nothing publishes images on {camera}; image topics: {choices}")
        try:
            rig.camera = camera or choose_camera(graph.types)
        except ToolsegError as error:
            rig.choice = f"{error}{' with --image' if rig.cameras else ''}"
        else:
            rig.choice = f"{rig.camera}: {graph.offers[rig.camera]}"

        pictures = {*rig.cameras, *filter(None, [rig.camera])}
        for topic in (*pictures, *joint_topics(graph.types)):  # So that a silent one has a row.
            rig.survey.streams[topic] = StreamStats(graph.types[topic])
        rig.duplicates = graph.duplicates(sorted(rig.survey.streams))
        self._joints.follow(joint_topics(graph.types))
        for topic in pictures:
            subscription = ImageSubscription(self._node, partial(self._on_image, topic), _DEPTH)
            subscription.follow(topic, graph.offers[topic])

    def spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._executor.spin_once(0.05)
            for topic, message, arrival_ns in self._joints.take():
                self.rig.survey.add_message(topic, JOINT_STATE, arrival_ns, message)

    def _on_image(self, topic: str, image: Image | CompressedImage) -> None:
        self.rig.add_image(topic, image, time.monotonic_ns())

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if status.name.endswith((": image", ": image_right")):
                self.rig.node_reports[status.name] = status.message
