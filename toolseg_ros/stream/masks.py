"""Masks at any size."""

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Mask


def at_size_of(image: NDArray[np.uint8], mask: Mask) -> Mask:
    """Bring a mask to the size of a label or a picture, each pixel going to the majority."""
    height, width = image.shape[:2]
    if mask.shape == (height, width):
        return mask
    method = cv2.INTER_AREA if width < mask.shape[1] else cv2.INTER_LINEAR
    shades = cv2.resize((mask > 0) * np.uint8(255), (width, height), interpolation=method)
    return (shades > 127).astype(np.uint8) * np.uint8(255)
