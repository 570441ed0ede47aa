"""A camera, arms and a relay, each a plain rclpy program with no tuning of any kind."""

import json
import sys
import threading
import time
from array import array
from collections.abc import Iterator
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image, JointState

MASK_TOPIC = "/toolseg/mask"
FRAME_RATE = 30

_PSM = ["yaw", "pitch", "insertion", "roll", "wrist_pitch", "wrist_yaw"]
_JOINTS = {
    "/PSM1/measured_js": _PSM,
    "/PSM1/jaw/measured_js": ["jaw"],
    "/PSM2/measured_js": _PSM,
    "/PSM2/jaw/measured_js": ["jaw"],
    "/ECM/measured_js": _PSM[:4],
}


def camera(node: Node, width: int, height: int, frames: int, overlay: int) -> None:
    """Publish until a second after the first mask, then `frames` more. Print what came of it."""
    from toolseg_ros.evaluation import sample_pictures

    shape = {"width": width, "height": height, "encoding": "rgb8", "step": 3 * width}
    pictures = sample_pictures((width, height))
    images = [Image(data=array("B", picture.tobytes()), **shape) for picture in pictures]
    answered: dict[int, int] = {}
    publisher = node.create_publisher(Image, "/image", 10)
    node.create_subscription(
        Image, MASK_TOPIC, lambda mask: answered.setdefault(_stamp(mask), time.time_ns()), 10
    )
    if overlay:
        node.create_subscription(Image, "/toolseg/overlay", lambda _: None, 10)
    threading.Thread(target=_spin, args=[node]).start()
    print("ready", flush=True)
    sent: list[int] = []
    for tick in _ticks(FRAME_RATE):
        image = images[tick % len(images)]
        image.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(image)
        if answered:
            sent.append(_stamp(image))
        if len(sent) == frames + 3 * FRAME_RATE // 2:
            break
    counted = sent[FRAME_RATE:][:frames]  # Later ones only keep the load on.
    latencies = [(answered[stamp] - stamp) / 1e6 for stamp in counted if stamp in answered]
    first = min(answered.copy().values()) / 1e9
    print(json.dumps({"latencies": latencies, "first_mask": first}), flush=True)


def arms(node: Node, rate: int) -> None:
    """Publish the five joint topics."""
    topics = [
        (node.create_publisher(JointState, topic, 10), JointState(name=names))
        for topic, names in _JOINTS.items()
    ]
    for _, message in topics:
        message.position = [0.1] * len(message.name)
    for _ in _ticks(rate):
        stamp = node.get_clock().now().to_msg()
        for publisher, message in topics:
            message.header.stamp = stamp
            publisher.publish(message)


def relay(node: Node) -> None:
    """Answer each image with a blank mask: the transport's floor."""
    publisher, mask = node.create_publisher(Image, MASK_TOPIC, 5), Image(encoding="mono8")

    def answer(image: Image) -> None:
        if (mask.width, mask.height) != (image.width, image.height):
            mask.width, mask.step, mask.height = image.width, image.width, image.height
            mask.data = array("B", bytes(image.width * image.height))
        mask.header = image.header
        publisher.publish(mask)

    node.create_subscription(Image, "/image", answer, 3)
    _spin(node)


def _spin(node: Node) -> None:
    with suppress(ExternalShutdownException):
        rclpy.spin(node)


def _ticks(rate: int) -> Iterator[int]:
    """Count at `rate` Hz. Like a driver, send no burst to make up for a delay."""
    due, tick = time.monotonic(), 0
    while rclpy.ok():
        yield tick
        now = time.monotonic()
        due, tick = max(due + 1 / rate, now), tick + 1
        time.sleep(due - now)


def _stamp(image: Image) -> int:
    return int(image.header.stamp.sec * 10**9 + image.header.stamp.nanosec)


if __name__ == "__main__":
    name, *numbers = sys.argv[1:]
    rclpy.init(args=[])
    try:
        globals()[name](rclpy.create_node(name), *map(int, numbers))
    finally:
        rclpy.try_shutdown()
