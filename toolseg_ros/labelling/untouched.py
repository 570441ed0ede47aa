"""Knowing a machine's mask when it comes back from a labelling tool."""

import cv2
import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.labelling.view import LabelView
from toolseg_ros.stream import at_size_of

_WITHIN_TWO_PIXELS = np.ones((5, 5), np.uint8)


def is_untouched(store: LabelView, name: str, mask: Mask, exact: bool) -> bool:
    """Tell whether `mask` is a draft or a machine's label of this frame, and nobody's work.

    Unless it is `exact`, it may have been through polygons: those move an outline by up to
    two pixels, and some fill holes.
    """
    if store.made_by_machine(name, mask):
        return True
    label = store.label(name)
    handed_out = [store.read_draft(name)]
    if label and label.origin.machine_made:
        handed_out.append(store.read(name))
    for original in (at_size_of(mask, each) for each in handed_out if each is not None):
        if np.array_equal(mask, original):
            return True
        if not exact and (_retraced(mask, original) or _retraced(mask, _filled(original))):
            return True
    return False


def _retraced(mask: Mask, original: Mask) -> bool:
    outline = cv2.morphologyEx(original, cv2.MORPH_GRADIENT, _WITHIN_TWO_PIXELS, borderValue=(0,))
    return not ((mask != original) & (outline == 0)).any()


def _filled(mask: Mask) -> Mask:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(mask.copy(), outlines, -1, (255,), cv2.FILLED))
