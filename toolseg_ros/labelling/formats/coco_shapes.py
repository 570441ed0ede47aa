"""COCO's shapes drawn by pycocotools, after the checks that it leaves to its caller."""

import warnings
from typing import Any

import numpy as np
from pycocotools import mask as coco

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError


def draw_polygons(polygons: list[list[float]], shape: tuple[int, int]) -> Mask:
    """Fill polygons, each x, y, x, y and so on, in a mask of (height, width)."""
    if any(len(polygon) % 2 for polygon in polygons):
        raise ToolsegError("a polygon has an odd number of coordinates")
    areas = [polygon for polygon in polygons if len(polygon) >= 6]  # Four would be read as a box.
    if not areas:
        raise ToolsegError("an annotation is a box, a line or a point, which outlines nothing")
    return _decode(coco.merge(coco.frPyObjects(areas, *shape)))


def draw_runs(counts: list[int] | str, size: tuple[int, int], shape: tuple[int, int]) -> Mask:
    """Decode run lengths that claim to be of `size`, for an image of `shape`."""
    if size != shape:
        raise ToolsegError(f"a mask is {size[1]}x{size[0]}, and its image {shape[1]}x{shape[0]}")
    runs = {"size": list(size), "counts": counts}
    damaged = ToolsegError("a mask's run lengths do not add up to its size")
    if isinstance(counts, list):
        if sum(counts) != size[0] * size[1]:
            raise damaged
        return _decode(coco.frPyObjects(runs, *size))
    # The last character of a whole number has no continuation bit.
    if not counts or not all("0" <= each <= "o" for each in counts) or counts[-1] >= "P":
        raise damaged
    try:
        mask = _decode(runs)
    except ValueError:
        raise damaged from None
    if coco.encode(np.asfortranarray(mask // 255))["counts"].decode() != counts:
        raise damaged
    return mask


def _decode(runs: Any) -> Mask:  # noqa: ANN401 (pycocotools is untyped)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Its own, under NumPy 2.
        return np.ascontiguousarray(coco.decode(runs) * 255, np.uint8)
