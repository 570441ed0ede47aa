"""How far a mask's edges lie from a figure's, along short probes across its outline."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Floats
from toolseg_ros.robot import (
    JAW_OFFSET,
    JAW_RADIUS,
    MM,
    SHAFT_RADIUS,
    Axis,
    Figure,
    Link,
    cross,
    sample,
    unit_vector,
    wrist_radius,
)

_ON_SHAFT, _FEWEST_PROBES = 10, 8
# A probe goes to each side of each section: along the shaft, at its end, the wrist and the jaws.
_SECTIONS = 2 * np.array([_ON_SHAFT, 1, 3, 2, 2])
_LINKS = np.repeat([Link.SHAFT, Link.SHAFT, Link.WRIST, *Link.JAWS], _SECTIONS)
_VARIETY = np.repeat([0.1, 0.3, 0.4, 0.9, 0.9], _SECTIONS) * MM  # of real instruments' radii
_ROWS = np.arange(len(_LINKS))
_SIGNS = np.resize([1.0, -1.0], len(_LINKS))[:, None]
_SHARES = np.linspace(0, 0.8, _ON_SHAFT).repeat(2)  # of the shaft's length in view
_STEPS = np.linspace(0, 1, 12, dtype=np.float32)
_SHARP_NOISE, _SOFT_NOISE = 0.15, 2.2  # pixels
_SOFT_SLOPE = 4.0  # Logits a pixel. A model that has to guess an edge makes it softer than this.
_TOLERANCE = 0.7 * MM + 1.5 * _VARIETY

ON_HEAD = _LINKS != Link.SHAFT
"""Which probes are on the wrist and jaws."""


class Probes(NamedTuple):
    """Each runs from the middle of a rod out through its edge."""

    centres: Doubles
    outward: Doubles
    radii: Doubles

    @classmethod
    def of(cls, figure: Figure) -> "Probes":
        """Spread probes over the part of a figure that may be in view."""
        centres, radii = _sections(figure.shape.wrist_length)
        axes, centres = figure.axes[_LINKS], centres.copy()
        centres[: len(_SHARES), 0, Axis.ALONG] -= _SHARES * max(figure.shaft_length - 10 * MM, 0)
        return cls(
            (centres @ axes)[:, 0], _SIGNS * axes[:, Axis.SIDE], radii + figure.shape.radius_offset
        )


@cache
def _sections(wrist_length: float) -> tuple[Doubles, Doubles]:
    """Return where each probe starts, in terms of `Figure.axes`, and the radius there."""
    on_wrist = np.linspace(0, wrist_length / MM, 4)[1:]
    centres = np.zeros((len(_LINKS), 1, 6))
    centres[:, 0, Axis.ORIGIN] = 1
    centres[:, 0, Axis.ALONG] = np.repeat([*[-7] * _ON_SHAFT, -3, *on_wrist, 5, 8, 5, 8], 2) * MM
    centres[_LINKS > Link.WRIST, 0, Axis.OPENING] = JAW_OFFSET
    radii = np.array([SHAFT_RADIUS, wrist_radius(wrist_length), JAW_RADIUS, JAW_RADIUS])
    return centres, radii[_LINKS]


class Edges(NamedTuple):
    """What each probe found. Lengths are in metres at the instrument."""

    points: Doubles
    """The figure's edge."""
    normals: Doubles
    """The direction in which moving the instrument moves that edge outwards."""
    offsets: Doubles
    """How far outside it the mask ends."""
    noise: Doubles
    in_view: NDArray[np.bool_]
    found: NDArray[np.bool_]
    """The probe starts on the mask and leaves it, so that its offset counts."""
    matched: NDArray[np.bool_]
    """It leaves the mask about where it leaves the figure."""

    @property
    def can_judge(self) -> bool:
        """Whether enough of the figure is in the picture to judge it by."""
        return int(np.count_nonzero(self.in_view)) >= _FEWEST_PROBES

    @property
    def agreement(self) -> float:
        """The share of the figure's outline in view at which the mask has its edge too."""
        shown = max(int(np.count_nonzero(self.in_view)), _FEWEST_PROBES)
        return int(np.count_nonzero(self.matched)) / shown

    @property
    def head_agreement(self) -> float | None:
        """The same for the wrist and jaws: an arm moved along its shaft shows nowhere else."""
        shown = int(np.count_nonzero(self.in_view & ON_HEAD))
        matched = int(np.count_nonzero(self.matched & ON_HEAD))
        return matched / shown if shown >= _FEWEST_PROBES else None


def find_edges(figure: Figure, logits: Floats) -> Edges:
    """Measure where the logits cross zero on each probe."""
    centres, outward, radii = Probes.of(figure)
    pixel = np.abs(centres[:, 2]) / figure.camera.fx
    lengths = 2 * radii + 2 * pixel
    start, end = figure.camera.project(np.array([centres, centres + lengths[:, None] * outward]))
    values = sample(logits, start[:, None] + _STEPS[:, None] * (end - start)[:, None])
    first_off = (values > 0).argmin(axis=1)
    before, after = values[_ROWS, first_off - 1], values[_ROWS, first_off]
    found = (first_off > 0) & (after <= 0)
    fall, step = np.where(found, before - after, 1), _STEPS[1] * lengths
    offsets = np.where(found, (first_off + after / fall) * step - radii, 0)
    softness = np.exp(-((fall * np.maximum(pixel / step, 0.7) / _SOFT_SLOPE) ** 2))
    points = centres + radii[:, None] * outward
    normals = _SIGNS * unit_vector(cross(figure.axes[_LINKS, Axis.ALONG], points))
    in_view = ~np.isnan(values[:, 0] + after)
    noise = np.hypot(_VARIETY, (_SHARP_NOISE + _SOFT_NOISE * softness) * pixel)
    matched = found & (np.abs(offsets) < _TOLERANCE + 0.5 * pixel)
    return Edges(points, normals, offsets, noise, in_view, found, matched)
