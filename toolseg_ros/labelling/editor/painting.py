"""A label as the page paints on it: one image of values, which travels as run lengths.

A pixel is 0, a `Part`, or one of the two values below. page/mask.js is the other half.
"""

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import Annotation
from toolseg_ros.stream import Part

INSTRUMENT = 1
"""On an instrument, with no word on which part."""
IGNORED = 2
VALUES = frozenset((0, INSTRUMENT, IGNORED, *Part))


def to_painting(annotation: Annotation) -> Mask:
    """Flatten the mask, its parts and what it ignores into one image."""
    painting = annotation.mask & np.uint8(INSTRUMENT)
    if annotation.parts is not None:
        painting = np.maximum(painting, annotation.parts & annotation.mask)
    if annotation.ignore is not None:
        painting[annotation.ignore > 0] = IGNORED
    return painting


def repainted(annotation: Annotation, before: Mask, after: Mask) -> Annotation:
    """Carry over the pixels in which two paintings differ, and leave all the others as they are."""
    changed = np.nonzero(before != after)
    values, blank = after[changed], np.zeros_like(before)
    new = {
        "mask": 255 * ((values != 0) & (values != IGNORED)),
        "parts": values * (values >= Part.SHAFT),
        "ignore": 255 * (values == IGNORED),
    }
    images = {"mask": annotation.mask, **annotation.layers}
    for name, pixels in new.items():
        images[name] = images.get(name, blank).copy()
        images[name][changed] = pixels
    mask = images.pop("mask")
    return Annotation(mask).with_layers({k: image for k, image in images.items() if image.any()})


def to_runs(image: Mask) -> list[int]:
    """List a value, how many pixels in reading order have it, the next value, and so on."""
    pixels = image.ravel()
    starts = np.flatnonzero(np.r_[True, pixels[1:] != pixels[:-1]])
    runs: list[int] = np.c_[pixels[starts], np.diff(starts, append=len(pixels))].ravel().tolist()
    return runs


def from_runs(runs: list[int], shape: tuple[int, ...]) -> Mask:
    """Undo `to_runs`."""
    values, lengths = runs[::2], runs[1::2]
    if len(values) != len(lengths) or sum(lengths) != shape[0] * shape[1]:
        raise ToolsegError("the mask is not of its frame's size")
    return np.repeat(np.array(values, np.uint8), lengths).reshape(shape[:2])
