"""Shafts in single masks: a long straight edge, which ends about at the wrist."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Doubles
from toolseg_ros.calibration.evidence import Evidence
from toolseg_ros.robot import SHAFT_RADIUS, unit_vector

_EDGES_A_FRAME = 5
# In a shaft's usual radii:
_STRAIGHT_WITHIN, _SHORTEST_EDGE, _THICKEST = 0.2, 1.5, 4


class Sighting(NamedTuple):
    """Something in one frame that may be an instrument, in the camera frame."""

    frame: int
    wrist: Doubles
    back: Doubles
    """The way from the wrist along the shaft, square to the line of sight."""


def sightings(evidence: Evidence, frame: int) -> Iterator[Sighting]:
    """Yield each free end of the longest edges that are not yet explained."""
    camera = evidence.camera
    for edge in _edges(evidence, frame)[:_EDGES_A_FRAME]:
        for end, other in (edge, edge[::-1]):
            along = unit_vector(other - end)
            inward = _inward(edge)
            near, far = (
                _radius(evidence, frame, end + s * (other - end), inward) for s in (0.2, 0.8)
            )
            wrist = end + near * inward
            if min(near, far) >= 1 and _is_open(evidence, frame, end - 3 * along + inward * 2):
                pixels = np.stack([wrist, other + far * inward])
                first, second = camera.unproject(pixels, evidence.focal * SHAFT_RADIUS / near)
                yield Sighting(frame, first, unit_vector(np.cross(np.cross(first, second), first)))


def _edges(evidence: Evidence, frame: int) -> list[Doubles]:
    """List straight pieces (2, 2) of a mask's outline, the longest first."""
    shown = ((evidence.distance[frame] < 0) & evidence.open[frame]).view(np.uint8)
    tolerance = max(_STRAIGHT_WITHIN * evidence.unit, 1.2)
    found = []
    for outline in cv2.findContours(shown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        corners = cv2.approxPolyDP(outline, tolerance, True)[:, 0].astype(float)
        edges = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
        lengths = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1)
        for index in np.flatnonzero(lengths > _SHORTEST_EDGE * evidence.unit):
            edge = edges[index]
            if _is_open(evidence, frame, edge.mean(axis=0) - (tolerance + 1) * _inward(edge)):
                found.append((lengths[index], edge))
    return [edge for _, edge in sorted(found, key=lambda pair: -pair[0])]


def _inward(edge: Doubles) -> Doubles:
    """OpenCV walks every outline, a hole's too, with the mask on the same hand."""
    x, y = unit_vector(edge[1] - edge[0])
    return np.array([y, -x])


def _radius(evidence: Evidence, frame: int, start: Doubles, inward: Doubles) -> float:
    """Walk in from an edge for as long as the mask gets deeper, and return that depth."""
    path = start + np.outer(np.arange(_THICKEST * evidence.unit), inward)
    columns, rows = np.rint(path).clip(0, np.array(evidence.camera.size) - 1).astype(int).T
    depths = -evidence.distance[frame, rows, columns]
    deepest = np.maximum.accumulate(depths)
    past_the_middle = depths < deepest - 1
    return float(deepest[past_the_middle.argmax() if past_the_middle.any() else -1])


def _is_open(evidence: Evidence, frame: int, pixel: Doubles) -> bool:
    (x, y), (width, height) = np.rint(pixel).astype(int), evidence.camera.size
    return bool(0 <= x < width and 0 <= y < height and evidence.open[frame, y, x])
