"""The one image decoder, for messages and files, live or recorded.

Whatever is malformed or oversized raises `ToolsegError`.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from toolseg_ros.arrays import Mask, Rgb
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

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # Of a whole JPEG, and of a whole PNG.

# Our own limit is lower, and is refused with an error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode_image(msg: Message) -> Rgb:
    """Decode an Image or a CompressedImage. The result may share the message's memory."""
    if hasattr(msg, "encoding"):
        return _to_rgb(view_pixels(msg, PICTURE_ENCODINGS), msg.encoding)
    # The format's first word is the encoding before compression. It says nothing about channel
    # order, but a Bayer mosaic is compressed as it is.
    original = msg.format.partition(";")[0]
    is_mosaic = original.startswith("bayer_") and original in PICTURE_ENCODINGS
    return decode_file(bytes(msg.data), original if is_mosaic else "mono8")


def split_eyes(rgb: Rgb) -> tuple[Rgb, Rgb]:
    """View the halves of a side-by-side picture or mask. An odd middle column is in neither."""
    half = rgb.shape[1] // 2
    if not half:
        raise ToolsegError("a picture one pixel wide cannot hold two eyes")
    return rgb[:, :half], rgb[:, -half:]


def join_eyes(left: Rgb, right: Rgb, width: int) -> Rgb:
    """Undo `split_eyes` for a picture or mask `width` wide."""
    return np.hstack([left, left[:, -1:], right] if width % 2 else [left, right])


def decode_file(data: bytes, grey_encoding: str = "mono8") -> Rgb:
    """Decode a picture. `grey_encoding` says what one channel holds: grey, or a Bayer mosaic."""
    with open_image(data) as image:
        if not data.endswith(_ENDINGS):
            image.load()  # Fails if it was cut short, where OpenCV may fill the rest with grey.
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise ToolsegError(f"the {image.format} image is damaged, or not of 8 or 16 bits")
    return _to_rgb(np.atleast_3d(pixels), "bgr8" if pixels.ndim == 3 else grey_encoding)


def encode_png(pixels: Rgb | Mask) -> bytes:
    """Encode a picture or a mask. OpenCV's own `imwrite` would keep quiet about a full disk."""
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(".png", stored)[1].tobytes()


def encode_jpeg(rgb: Rgb) -> bytes:
    """Encode a picture for people to look at."""
    return cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


@contextmanager
def open_image(data: bytes) -> Iterator[Image.Image]:
    """Read only the header, so that a huge image is refused before it is allocated."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            check_size(*image.size)
            yield image
    except Image.DecompressionBombError:
        raise ToolsegError(f"the image is too large; the limit is {MAX_SIDE}x{MAX_SIDE}") from None
    except UnidentifiedImageError:
        raise ToolsegError(f"the image is damaged, or is none of {', '.join(_FORMATS)}") from None
    except (OSError, SyntaxError, ValueError, cv2.error) as error:
        raise ToolsegError("the image is damaged or cut short") from error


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


def _to_rgb(pixels: NDArray[Any], encoding: str) -> Rgb:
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


def one_eye(image: Rgb | Mask, shape: tuple[int, ...], half: str | None) -> Rgb | Mask:
    """Take `half` of an image that is twice as wide for its height as an eye of `shape`."""
    if half and image.shape[1] / image.shape[0] > 1.5 * shape[1] / shape[0]:
        return np.ascontiguousarray(split_eyes(image)[half == "right"])
    return image
