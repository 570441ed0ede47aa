"""How a `sensor_msgs/Image` lays out its pixels."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream.messages import Message

MAX_SIDE = 8192
"""The widest and the tallest image, in pixels."""


class Encoding(NamedTuple):
    """The type of one value, the values in a pixel, and OpenCV's conversion to RGB, if any."""

    dtype: str
    channels: int
    conversion: int | None = None


_AT_EITHER_DEPTH = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # ROS names a mosaic from its first pixel, OpenCV from the second pixel of its second row.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
PICTURE_ENCODINGS = {
    **{
        f"{name}{bits}": Encoding(f"u{bits // 8}", *layout)
        for bits in (8, 16)
        for name, layout in _AT_EITHER_DEPTH.items()
    },
    **dict.fromkeys(("yuv422", "uyvy"), Encoding("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), Encoding("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    # What cv_bridge calls an OpenCV image that is published with no encoding.
    "8UC1": Encoding("u1", 1, cv2.COLOR_GRAY2RGB),
    "8UC3": Encoding("u1", 3, cv2.COLOR_BGR2RGB),
    "8UC4": Encoding("u1", 4, cv2.COLOR_BGRA2RGB),
}
MASK_ENCODINGS = {
    **{
        name: encoding
        for name, encoding in PICTURE_ENCODINGS.items()
        if name.startswith(("mono", "rgb", "bgr", "8UC"))
    },
    "16UC1": Encoding("u2", 1),
    "32SC1": Encoding("i4", 1),
    "32FC1": Encoding("f4", 1),
}


def check_size(width: int, height: int) -> None:
    """Refuse an image with no pixels, or with more than `MAX_SIDE` of them along a side."""
    if width < 1 or height < 1:
        raise ToolsegError(f"the image is empty ({width}x{height})")
    if max(width, height) > MAX_SIDE:
        raise ToolsegError(f"the image is {width}x{height}; the limit is {MAX_SIDE}x{MAX_SIDE}")


def view_pixels(msg: Message, encodings: dict[str, Encoding]) -> NDArray[Any]:
    """View the data of an Image as (height, width, channels), skipping any row padding."""
    width, height = int(msg.width), int(msg.height)
    check_size(width, height)
    if msg.encoding not in encodings:
        raise ToolsegError(f"the encoding {msg.encoding!r} is not one of {', '.join(encodings)}")
    kind, channels, _ = encodings[msg.encoding]
    dtype = np.dtype((">" if msg.is_bigendian else "<") + kind)
    pixel = channels * dtype.itemsize
    step = int(msg.step) or width * pixel  # Hand-written publishers often leave it unset.
    if step < width * pixel or len(msg.data) != height * step:
        raise ToolsegError(
            f"the {width}x{height} {msg.encoding} image is malformed: "
            f"it has {len(msg.data)} bytes, in rows of {step}"
        )
    return np.ndarray((height, width, channels), dtype, msg.data, 0, (step, pixel, dtype.itemsize))


def to_rgb(pixels: NDArray[Any], encoding: str) -> Rgb:
    """Convert pixels in one of the `PICTURE_ENCODINGS`. Packed rgb8 is not copied."""
    _, channels, conversion = PICTURE_ENCODINGS[encoding]
    if channels == 2 and pixels.shape[1] % 2:
        raise ToolsegError(f"a {encoding} image needs an even width, not {pixels.shape[1]}")
    if pixels.itemsize == 2:
        pixels = _to_8_bits(pixels)
    rgb = pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    return np.ascontiguousarray(rgb, np.uint8)


def _to_8_bits(pixels: NDArray[np.uint16]) -> NDArray[np.uint8]:
    # Sensors put 10 or 12 bits in the low end of 16, and no field of the message says so.
    peak = int(pixels[..., :3].max())
    bits = next(bits for bits in (8, 10, 12, 16) if peak < 1 << bits)
    return (pixels >> (bits - 8)).astype(np.uint8)
