"""Cameras and arms on a real DDS graph, and the real node to point at them."""

import itertools
import os
import queue
import time
from contextlib import contextmanager

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image, JointState, PointField
from std_msgs.msg import Header
from support.ros import in_thread, isolated_ros, ros_node, wait_until

from toolseg_ros.node.context import ros_context
from toolseg_ros.node.segmenter.node import SegmentNode
from toolseg_ros.stream import Frame

MS, SECOND = 10**6, 10**9
BEST_EFFORT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
_serials = itertools.count()


def picture(seed, width=64, height=48):
    coarse = np.random.default_rng(seed).integers(40, 256, (6, 6, 3), dtype=np.uint8)
    return cv2.resize(coarse, (width, height))


def header(stamp):
    """Make a header whose frame_id is unique, so that a mask can be traced to its picture."""
    result = Header(frame_id=f"frame{next(_serials)}")
    result.stamp.sec, result.stamp.nanosec = divmod(stamp, SECOND)
    return result


def raw(rgb, stamp, encoding="rgb8"):
    height, width = rgb.shape[:2]
    image = Image(header=header(stamp), height=height, width=width, encoding=encoding)
    image.step = rgb[0].nbytes
    image.data.frombytes(rgb.tobytes())
    return image


def png(rgb, stamp):
    image = CompressedImage(header=header(stamp), format="rgb8; png compressed bgr8")
    image.data.frombytes(cv2.imencode(".png", rgb[..., ::-1])[1].tobytes())
    return image


def joint_state(stamp, values):
    arrays = dict.fromkeys(("velocity", "effort"), [0.0] * len(values))
    position = [float(v) for v in values.values()]
    return JointState(header=header(stamp), name=list(values), position=position, **arrays)


def pixels(image):
    array = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, -1)
    return array[..., 0] if image.encoding == "mono8" else array


def keypoints(cloud):
    """Read a PointCloud2 by its own description of its layout."""
    assert {field.datatype for field in cloud.fields} == {PointField.FLOAT32}
    assert cloud.row_step == cloud.width * cloud.point_step == len(cloud.data)
    layout = {field.name: ("<f4", field.offset) for field in cloud.fields}
    return np.ndarray(cloud.width * cloud.height, layout, cloud.data)


class Rig:
    """Publishes to the node, and keeps what comes back."""

    def __init__(self, node):
        self.node = node
        self.segmenter = None
        self.statuses = {}
        self._inboxes = {}
        self._publishers = {}
        self._stamps = itertools.count(1000 * SECOND, 1000 * SECOND)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def new_epoch(self):
        """Return a stamp so far ahead of the earlier ones that a new window starts there."""
        return next(self._stamps)

    def advertise(self, topic, kind=Image, qos=100, heard=True):
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos)
        if heard:
            wait_until(self._publishers[topic].get_subscription_count, f"a subscriber to {topic}")
        return self._publishers[topic]

    def withdraw(self, topic):
        self.node.destroy_publisher(self._publishers.pop(topic))

    def send(self, topic, message):
        self.advertise(topic, type(message)).publish(message)
        return message

    def listen(self, topic, kind=Image):
        """Subscribe, and return the queue that the messages go to."""
        if topic not in self._inboxes:
            self._inboxes[topic] = queue.Queue()
            self.node.create_subscription(kind, topic, self._inboxes[topic].put, 100)
            wait_until(lambda: self.node.count_publishers(topic), f"a publisher of {topic}")
            for publisher in self.segmenter.publishers if self.segmenter else ():
                if publisher.topic_name == topic:  # Extras are made only once the node knows.
                    wait_until(publisher.get_subscription_count, f"the node to serve {topic}")
        return self._inboxes[topic]

    def answer(self, image, topic="/toolseg/mask"):
        """Return the next message on `topic`, which must be the answer to `image`."""
        message = self.listen(topic).get(timeout=30)
        assert message.header == image.header
        return message

    def mask(self, image, topic="/image"):
        """Send one image, once, and return its mask."""
        self.listen("/toolseg/mask")
        return pixels(self.answer(self.send(topic, image)))

    def says(self, words, name="image"):
        """Wait for diagnostics with these words in their message, and return that status."""

        def matching():
            status = self.statuses.get(name)
            return status and words in status.message and status

        try:
            return wait_until(matching, repr(words), timeout=30)
        finally:
            print(self.statuses.get(name))

    def value(self, key, name="image"):
        status = self.statuses.get(name)
        return {each.key: each.value for each in status.values}.get(key) if status else None

    def call(self, kind, service, **fields):
        client = next((c for c in self.node.clients if c.srv_name.endswith(service)), None)
        client = client or self.node.create_client(kind, f"/toolseg/{service}")
        assert client.wait_for_service(30)
        future = client.call_async(kind.Request(**fields))
        wait_until(future.done, f"an answer from {service}")
        return future.result()

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, "set_parameters", parameters=parameters).results[0]

    def get(self, name):
        return self.call(GetParameters, "get_parameters", names=[name]).values[0]

    def transition(self, label="", number=0):
        request = Transition(label=label, id=number)
        return self.call(ChangeState, "change_state", transition=request).success

    def _on_diagnostics(self, array):
        self.statuses = {status.name.partition(": ")[2]: status for status in array.status}


@contextmanager
def empty_rig(**environment):
    with isolated_ros():
        os.environ.update(environment)
        with ros_node() as node:
            yield Rig(node)


@contextmanager
def node_in_thread(*remaps, **parameters):
    """Run the node in this process, where a test can make its Segmenter slow or faulty."""
    arguments = ["--ros-args"]
    for remap in remaps:
        arguments += ["-r", remap]
    for name, value in parameters.items():
        arguments += ["-p", f"{name}:={value}"]
    with ros_context(arguments) as context:
        node = SegmentNode(context)
        with in_thread(node.run):
            yield node


@contextmanager
def active_rig(*remaps, **parameters):
    """Yield a rig that hears the masks of an active node."""
    with empty_rig() as rig, node_in_thread(*remaps, **parameters) as rig.segmenter:
        rig.listen("/toolseg/mask")
        wait_until(lambda: rig.value("state") == "active", "the node to be active")
        yield rig


def moving_frames(layout, count):
    """Make frames at 25 Hz whose pictures and joints all differ."""
    start, channels = time.time_ns(), np.arange(len(layout), dtype=np.float32)
    return [
        Frame("", picture(n), (channels + n) / 1000, not n, stamp_ns=start + n * 40 * MS)
        for n in range(count)
    ]
