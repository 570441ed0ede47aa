"""The ROS messages that a simulated rig sends, made with rosbags. Stamps are in nanoseconds."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from toolseg_ros.arrays import Doubles, Mask, Rgb, Size
from toolseg_ros.stream import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, SECOND, Message, encode_png

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore


@cache
def typestore() -> "Typestore":
    """Return Jazzy's types. They are slow to load, and drawing a scene does without them."""
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_JAZZY)


def stamped(kind: str, stamp: int, frame_id: str, *fields: Message) -> Message:
    """Make a message from its header and then its other fields, in order."""
    types = typestore().types
    time = types["builtin_interfaces/msg/Time"](*divmod(stamp, SECOND))
    return types[kind](types["std_msgs/msg/Header"](time, frame_id), *fields)


def image_message(stamp: int, pixels: Rgb | Mask, frame_id: str = "") -> Message:
    """Wrap pixels as an rgb8 or mono8 Image."""
    layout = "rgb8" if pixels.ndim == 3 else "mono8", 0, pixels[0].size
    return stamped(IMAGE, stamp, frame_id, *pixels.shape[:2], *layout, pixels.ravel())


def png_message(stamp: int, pixels: Mask, frame_id: str) -> Message:
    """Wrap one channel as a CompressedImage that loses nothing."""
    data = np.frombuffer(encode_png(pixels), np.uint8)
    return stamped(COMPRESSED_IMAGE, stamp, frame_id, "mono8; png compressed mono8", data)


def camera_info(
    stamp: int, frame_id: str, size: Size, d: Doubles, k: Doubles, p: Doubles
) -> Message:
    """Make the CameraInfo of a whole picture, with plumb_bob distortion."""
    lens = "plumb_bob", d, k.ravel(), np.eye(3).ravel(), p.ravel()
    whole = typestore().types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    return stamped(CAMERA_INFO, stamp, frame_id, *size[::-1], *lens, 0, 0, whole)


def serialise(message: Message) -> bytes:
    """Encode a message in CDR."""
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))
