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
from toolseg_ros.node.context import ros_context
from toolseg_ros.node.graph import IMAGE_TYPES, Graph
from toolseg_ros.node.joint_inputs import JointInputs
from toolseg_ros.node.rig_view import RigView
from toolseg_ros.recordings import StreamStats
from toolseg_ros.stream import (
    JOINT_STATE,
    camera_topics,
    choose_camera,
    decode_image,
    joint_topics,
    stamp_ns,
)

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


def survey_rig(seconds: float, image_topic: str | None) -> RigView:
    """Listen to the cameras and arms for `seconds`, unless there are none."""
    with ros_context([]) as context:
        node = Node("toolseg_doctor", context=context, start_parameter_services=False)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        try:
            listener = _Listener(node)
            listener.spin(executor, _DISCOVERY)
            if not listener.sees_a_camera():
                listener.spin(executor, _ANNOUNCEMENT_PERIOD)
            listener.subscribe(image_topic and node.resolve_topic_name(image_topic))
            if listener.view.survey.streams:
                listener.spin(executor, seconds)
            return listener.view
        finally:
            executor.shutdown()
            node.destroy_node()


class _Listener:
    def __init__(self, node: Node) -> None:
        self.view = RigView()
        self._node = node
        self._graph = Graph(node)
        self._joints = JointInputs(node)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def sees_a_camera(self) -> bool:
        self._graph.scan()
        return bool(camera_topics(self._graph.types))

    def subscribe(self, camera: str | None) -> None:
        graph, view = self._graph, self.view
        graph.scan()
        view.all_topics = {name for name, _ in self._node.get_topic_names_and_types()}
        view.cameras = camera_topics(graph.types)
        if camera and camera not in graph.image_topics:
            choices = ", ".join(graph.image_topics) or "none"
            raise ToolsegError(f"nothing publishes images on {camera}; image topics: {choices}")
        try:
            view.camera = camera or choose_camera(graph.types)
        except ToolsegError as error:
            view.camera_notes["choice"] = f"{error}{' with --image' if view.cameras else ''}"
        else:
            view.camera_notes["choice"] = f"{view.camera}: {graph.offers[view.camera]}"

        pictures = {*view.cameras, *filter(None, [view.camera])}
        for topic in (*pictures, *joint_topics(graph.types)):  # So that a silent one has a row.
            view.survey.streams[topic] = StreamStats(graph.types[topic])
        self._joints.follow(joint_topics(graph.types))
        for topic in pictures:
            offer, on_image = graph.offers[topic], partial(self._on_image, topic)
            self._node.create_subscription(
                IMAGE_TYPES[offer.type], topic, on_image, offer.qos(_DEPTH)
            )

    def spin(self, executor: SingleThreadedExecutor, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            executor.spin_once(0.05)
            for topic, message, arrival_ns in self._joints.take():
                self.view.survey.add_message(topic, JOINT_STATE, arrival_ns, message)

    def _on_image(self, topic: str, image: Image | CompressedImage) -> None:
        survey = self.view.survey
        survey.add_message(topic, survey.streams[topic].type, time.monotonic_ns(), image)
        if topic == self.view.camera:
            try:
                survey.add_picture(topic, stamp_ns(image.header), decode_image(image))
            except ToolsegError as error:
                self.view.camera_notes["malformed"] = f"PROBLEM: malformed image: {error}"

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if status.name.endswith((": image", ": image_right")):
                self.view.node_reports[status.name] = status.message
