"""Masks as people save them, brought to 0 and 255 and to any size."""

from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError

_MOST_CLASSES = 32


def to_mask(array: NDArray[Any], lossy: bool = False) -> Mask:
    """Mark the instrument in a grey or colour label of any depth, with or without alpha.

    Every class but 0, or black, is an instrument. Where the values are shades and not classes
    (`lossy` compression, soft edges, probabilities), the instrument is the brighter half.
    """
    planes = np.atleast_3d(array)
    if array.ndim not in (2, 3) or planes.shape[2] > 4 or not array.size:
        raise ToolsegError(f"an array of shape {array.shape} is not a mask")
    channels = list(np.moveaxis(planes, 2, 0))
    alpha = channels.pop() if len(channels) in (2, 4) else None
    marked = _marked(reduce(np.maximum, channels), lossy)
    if alpha is not None:
        marked = _visible(marked, alpha)
    return marked.astype(np.uint8) * np.uint8(255)


def at_size_of(image: NDArray[np.uint8], mask: Mask) -> Mask:
    """Bring a mask to the size of a label or a picture, each pixel going to the majority."""
    height, width = image.shape[:2]
    if mask.shape == (height, width):
        return mask
    method = cv2.INTER_AREA if width < mask.shape[1] else cv2.INTER_LINEAR
    shades = cv2.resize((mask > 0) * np.uint8(255), (width, height), interpolation=method)
    return (shades > 127).astype(np.uint8) * np.uint8(255)


def _marked(values: NDArray[Any], lossy: bool) -> NDArray[np.bool_]:
    if values.dtype.kind == "f" and (values % 1 > 0).any():
        return values > (0.5 if np.nanmax(values) <= 1 else 127.5)
    peak = float(np.nanmax(values))
    marked, bright = values > 0, values > max(peak, 0) / 2
    if lossy or np.array_equal(marked, bright):
        return bright
    levels = np.unique(values[marked])
    # No one numbers two classes 254 and 255: that is ringing, in a JPEG saved again as a PNG.
    rings = peak > 2 * _MOST_CLASSES and peak - levels[-2] <= 2
    return bright if rings or len(levels) > _MOST_CLASSES else marked


def _visible(coloured: NDArray[np.bool_], alpha: NDArray[Any]) -> NDArray[np.bool_]:
    painted = _marked(alpha, lossy=False)
    if painted.all():
        return coloured
    if not painted.any():  # A blank layer, or a writer that never set alpha.
        return painted if coloured.all() else coloured
    both = painted & coloured
    return both if both.any() else painted  # Black paint on a clear layer is paint too.
