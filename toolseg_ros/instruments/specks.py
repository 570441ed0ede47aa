"""Taking small, doubtful spots that belong to no instrument out of the mask."""

import cv2
import numpy as np

from toolseg_ros.arrays import Floats

_LARGEST = 0.005  # Of the picture.
_SURE = 4.0  # A logit.
_APART = 0.025  # Of the picture's height, to each side.
_JUST_OUTSIDE = -0.25  # So that a lower threshold on the probability still finds a speck.


def without_specks(logits: Floats) -> Floats:
    """Return a mask's logits without its specks, or the same array if it has none.

    A speck is far from the picture's edge and from the rest of the mask, so a jaw that is parted
    from its wrist stays. It takes one frame to tell, so a mask still depends only on its window.
    """
    (rows, columns), inside = logits.shape, (logits > 0).view(np.uint8)
    side = 2 * round(_APART * rows) + 1
    near = cv2.dilate(inside, np.ones((side, side), np.uint8))
    cleaned = logits
    for outline in cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        box = np.s_[top : top + height, left : left + width]
        is_inner = left > 0 and top > 0 and left + width < columns and top + height < rows
        if is_inner and logits[box].max() < _SURE and inside[box].sum() < _LARGEST * inside.size:
            cleaned = logits.copy() if cleaned is logits else cleaned
            cleaned[box] = np.minimum(logits[box], _JUST_OUTSIDE)
    return cleaned
