"""PNG, JPEG and the like: files on disk, and the data of a CompressedImage."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream.encodings import MAX_SIDE, check_size, to_rgb
from toolseg_ros.stream.masks import to_mask

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # Of a whole JPEG, and of a whole PNG.

# Our own limit is lower, and is refused with an error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode_file(data: bytes, grey_encoding: str = "mono8") -> Rgb:
    """Decode a picture. `grey_encoding` says what one channel holds: grey, or a Bayer mosaic."""
    with _opened(data) as image:
        if not data.endswith(_ENDINGS):
            image.load()  # Fails if it was cut short, where OpenCV may fill the rest with grey.
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise ToolsegError(f"the {image.format} image is damaged, or not of 8 or 16 bits")
    return to_rgb(np.atleast_3d(pixels), "bgr8" if pixels.ndim == 3 else grey_encoding)


def decode_mask_file(data: bytes) -> Mask:
    """Decode a label, by the rules of `to_mask`. In a palette, the background is index 0."""
    with _opened(data) as file:
        image = ImageOps.exif_transpose(file)  # As OpenCV does for pictures.
        by_colour = image.mode == "CMYK" or (image.mode == "P" and _black_is_moved(image))
        pixels = np.asarray(image.convert("RGB") if by_colour else image)
    return to_mask(pixels, lossy=file.format in ("JPEG", "WEBP"))


def encode_png(pixels: Rgb | Mask) -> bytes:
    """Encode a picture or a mask. OpenCV's own `imwrite` would keep quiet about a full disk."""
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(".png", stored)[1].tobytes()


def encode_jpeg(rgb: Rgb) -> bytes:
    """Encode a picture for people to look at."""
    return cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _black_is_moved(image: Image.Image) -> bool:
    """Tell whether a PNG optimiser has sorted the palette, so that black is not first."""
    colours = np.reshape(image.getpalette() or [0, 0, 0], (-1, 3))
    used = np.flatnonzero(image.histogram()[: len(colours)])
    return bool(colours[0].any() and not colours[used].any(axis=1).all())


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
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
