"""Serialised images and joint states. No other type is ever decoded, so none need be known."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, JOINT_STATE, Message

IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
DECODED_TYPES = (*IMAGE_TYPES, JOINT_STATE)
_SPARE_BYTES = (0, 4, 8, 12)  # rclpy may leave four at the end for each array that is empty.


class BagMessage(NamedTuple):
    """A message as it was recorded."""

    topic: str
    type: str
    """Spelled as in ROS 2: `sensor_msgs/msg/Image`."""
    arrival_ns: int
    data: bytes
    """ROS 2's CDR, for images and joint states even if the bag is from ROS 1."""


class StampNames:
    """Names a message by its header stamp: `STAMP`, then `STAMP_1`, ... if that comes again."""

    def __init__(self) -> None:
        self._seen: Counter[int] = Counter()

    def name(self, stamp: int) -> str:
        """Name the next message."""
        repeats = self._seen[stamp]
        self._seen[stamp] += 1
        return f"{stamp}_{repeats}" if repeats else str(stamp)


@cache
def _typestore() -> Typestore:
    # These types are the same in every ROS 2 distribution.
    return get_typestore(Stores.ROS2_HUMBLE)


def image_topics(topics: Mapping[str, str]) -> list[str]:
    """List the topics that hold pictures or masks. `topics` maps names to types."""
    return sorted(topic for topic, type_name in topics.items() if type_name in IMAGE_TYPES)


def find_image_topic(topics: Mapping[str, str], typed: str) -> str | None:
    """Return the image topic that a user typed, with or without its leading slash."""
    return next((t for t in image_topics(topics) if t.strip("/") == typed.strip("/")), None)


def deserialise(message: BagMessage) -> Message:
    """Return the message as an object with ROS's field names. Pixels are not copied."""
    data = memoryview(message.data)
    for spare in _SPARE_BYTES:
        with suppress(Exception):  # Generated code, which fails however the bytes lead it to.
            return _typestore().deserialize_cdr(data[: len(data) - spare], message.type)
    raise ToolsegError(f"the bytes are not a whole {message.type}")


def ros1_to_cdr(data: bytes, type_name: str) -> bytes:
    """Convert an image, a joint state or a CameraInfo. All else, or a malformed one, is empty."""
    if type_name not in (*DECODED_TYPES, CAMERA_INFO):
        return b""
    try:
        return bytes(_typestore().ros1_to_cdr(data, type_name))
    except Exception:
        return b""
