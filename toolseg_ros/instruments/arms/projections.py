"""Laying the arms that agree on a frame's instruments, which gain names and hidden tips."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, cmp_to_key

import cv2
import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Mask
from toolseg_ros.instruments.arms.calibrated import LEVELS, Arm
from toolseg_ros.instruments.arms.edges import Probes
from toolseg_ros.instruments.arms.tracker import GRID, View
from toolseg_ros.instruments.instrument import IdImage, Instrument
from toolseg_ros.instruments.planes import Planes, Point
from toolseg_ros.robot import MM, NEAR, Figure, fill
from toolseg_ros.stream import PSMS

_SCALE = 2
_MARGINS = (3 * MM, 1.2 * MM, 0.0)  # Beyond the first, an instrument is another one.
_SAME_TIP, _SHOWN = 2 * MM, 1.5 * MM
_LEAST_SHARE = 0.3  # of an instrument's pixels


@dataclass(frozen=True)
class Projections:
    """The calibrated arms in one frame. The first three fields are those of `Arms`."""

    each: Mapping[str, Arm]
    iou: float
    fault: str
    view: View | None
    figures: Mapping[str, Figure]
    """Of the arms that agree."""

    @cached_property
    def tips(self) -> dict[str, Point]:
        """The projected tips that are in the picture."""
        view = self.view
        pixels = {name: view and view.in_frame(each.tip) for name, each in self.figures.items()}
        return {name: pixel for name, pixel in pixels.items() if pixel}

    def assign(
        self, planes: Planes, ids: IdImage, instruments: Sequence[Instrument]
    ) -> tuple[IdImage, Sequence[Instrument]]:
        """Give each arm that agrees its instrument, and that instrument the arm's pixels."""
        if not (self.view and self.figures):
            return ids, instruments
        territories = _territories(self.figures, self.view)
        levels = cv2.resize(territories, planes.size, interpolation=cv2.INTER_NEAREST_EXACT)
        areas = {name: (levels == LEVELS[name]) & (planes.inside > 0) for name in self.figures}
        owners, found = _owners(areas, ids.labels), {each.id: each for each in instruments}
        labels, kept = np.zeros_like(ids.labels), {}
        for id_ in found.keys() - owners.values():
            whole = ids.labels == id_
            # With less left, it was a piece of an arm's instrument, cut off from its shaft.
            if (left := whole & (levels == 0)).sum() > _LEAST_SHARE * whole.sum():
                labels[left], kept[id_] = id_, found[id_]
        for name, id_ in owners.items():
            labels[areas[name]] = id_
            own = found.get(id_) or Instrument(id_, ids, confidence=self.each[name].agreement / 100)
            kept[id_] = self._with_tip(replace(own, arm=name), planes, areas[name])
        ids = replace(ids, labels=labels)
        return ids, [replace(kept[id_], _ids=ids) for id_ in sorted(kept)]

    def _with_tip(self, named: Instrument, planes: Planes, area: NDArray[np.bool_]) -> Instrument:
        """Keep the tip that the picture gave, unless the projection puts it elsewhere."""
        assert named.arm and self.view
        figure, tip = self.figures[named.arm], self.tips.get(named.arm)
        pixel = planes.scale[0]
        metre = self.view.camera.fx / figure.tip[2] * planes.size[0] / GRID[0] * pixel
        if tip and named.tip and math.dist(named.tip, tip) <= _SAME_TIP * metre:
            return named
        places = np.argwhere(area)[:, ::-1] * planes.scale + planes.in_frame(0j)
        shown = [
            end
            for end in map(self.view.in_frame, figure.jaw_tips)
            if end and np.linalg.norm(places - end, axis=1).min() <= _SHOWN * metre + pixel
        ]
        first, second, *_ = *shown, None, None
        if second:
            return replace(named, tip=tip, jaws=(first, second))
        return replace(named, tip=None, hidden_tip=tip, jaws=(first, None))


def _owners(territories: Mapping[str, NDArray[np.bool_]], labels: Mask) -> dict[str, int]:
    """Return an id for each arm that has pixels: that of its instrument, or else an unused one."""
    sizes = np.bincount(labels.ravel(), minlength=256)
    shared = {name: np.bincount(labels[area], minlength=256) for name, area in territories.items()}
    pairs = [
        (n[id_], name, int(id_)) for name, n in shared.items() for id_ in np.flatnonzero(n[1:]) + 1
    ]
    owners: dict[str, int] = {}
    for count, name, id_ in sorted(pairs, reverse=True):
        if name not in owners and id_ not in owners.values() and count > _LEAST_SHARE * sizes[id_]:
            owners[name] = id_
    unused = np.flatnonzero(sizes[1:] == 0)[::-1] + 1
    for name in {name for _, name, _ in pairs} - owners.keys():  # It was merged with another.
        owners[name] = int(unused[PSMS.index(name)])
    return owners


def _territories(figures: Mapping[str, Figure], view: View) -> Mask:
    """Return, for the view's picture, the level of the arm that each pixel is near, or 0.

    That is the level of the closest arm in the picture or, at a crossing, of the one in front.
    """
    axes = {name: _axis_points(figure) for name, figure in figures.items()}
    by_depth = cmp_to_key(_nearer)
    order = sorted(figures, key=lambda name: by_depth(axes[name]))
    image = np.zeros((_SCALE * GRID[1], _SCALE * GRID[0]), np.uint8)
    for margin in _MARGINS:
        for name in order:
            fill(image, figures[name].rods(_SCALE, margin), LEVELS[name])
    return view.bend(image, cv2.INTER_NEAREST)


def _axis_points(figure: Figure) -> Doubles:
    points = np.vstack([Probes.of(figure).centres[::2], figure.tip])
    points[:, 2] = points[:, 2].clip(NEAR)
    return points


def _nearer(first: Doubles, second: Doubles) -> int:
    """Return 1 if the first instrument is in front where the two come closest in the picture."""
    flat = [points[:, :2] / points[:, 2:] for points in (first, second)]
    gaps = np.square(flat[0][:, None] - flat[1]).sum(axis=2)
    one, other = np.unravel_index(gaps.argmin(), gaps.shape)
    return 1 if first[one, 2] < second[other, 2] else -1
