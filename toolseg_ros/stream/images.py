"""The one image decoder, for live and recorded data.

Messages are rclpy's or rosbags', which have the same fields. Whatever is malformed or oversized
raises `ToolsegError`.
"""

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream.encodings import (
    MASK_ENCODINGS,
    MAX_SIDE,
    PICTURE_ENCODINGS,
    check_size,
    to_rgb,
    view_pixels,
)
from toolseg_ros.stream.image_files import decode_file, decode_mask_file
from toolseg_ros.stream.masks import to_mask
from toolseg_ros.stream.messages import Message

__all__ = [
    "MAX_SIDE",
    "check_size",
    "decode_file",
    "decode_image",
    "decode_mask",
    "decode_mask_file",
    "split_eyes",
    "to_mask",
]


def decode_image(msg: Message) -> Rgb:
    """Decode an Image or a CompressedImage. The result may share the message's memory."""
    if hasattr(msg, "encoding"):
        return to_rgb(view_pixels(msg, PICTURE_ENCODINGS), msg.encoding)
    # The format's first word is the encoding before compression. It says nothing about channel
    # order, but a Bayer mosaic is compressed as it is.
    original = msg.format.partition(";")[0]
    is_mosaic = original.startswith("bayer_") and original in PICTURE_ENCODINGS
    return decode_file(bytes(msg.data), original if is_mosaic else "mono8")


def decode_mask(msg: Message) -> Mask:
    """Decode a label in an Image or a CompressedImage."""
    if hasattr(msg, "encoding"):
        return to_mask(view_pixels(msg, MASK_ENCODINGS))
    return decode_mask_file(bytes(msg.data))


def split_eyes(rgb: Rgb) -> tuple[Rgb, Rgb]:
    """View the halves of a side-by-side picture or mask. An odd middle column is in neither."""
    half = rgb.shape[1] // 2
    if not half:
        raise ToolsegError("a picture one pixel wide cannot hold two eyes")
    return rgb[:, :half], rgb[:, -half:]
