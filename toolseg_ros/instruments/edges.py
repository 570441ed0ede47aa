"""How far a mask's edges lie from a figure's, along short probes across its outline."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Doubles, Floats
from toolseg_ros.instruments.figure import (
    ALONG,
    JAW_OFFSET,
    JAWS,
    MM,
    OPENING,
    ORIGIN,
    SHAFT,
    SIDE,
    WRIST,
    Figure,
    cross,
)
from toolseg_ros.robot import SHAFT_RADIUS, sample, unit_vector

_ON_SHAFT = 10
# A link, a place along it, its radius there, and by how much instruments differ in that. In mm.
_SECTIONS = np.array(
    [
        *[(SHAFT, -7, SHAFT_RADIUS / MM, 0.1)] * _ON_SHAFT,
        (SHAFT, -3, 4.1, 0.3),
        *[(WRIST, along, radius, 0.4) for along, radius in ((3, 3.5), (6, 3.5), (9, 3.4))],
        *[(jaw, along, radius, 0.9) for jaw in JAWS for along, radius in ((5, 1.6), (8, 1.4))],
    ]
).repeat(2, axis=0)  # A probe to each side.
_LINKS = _SECTIONS[:, 0].astype(int)
_RADII, _VARIETY = _SECTIONS[:, 2:].T * MM
_SIGNS = np.resize([1.0, -1.0], len(_SECTIONS))[:, None]
_CENTRES = np.zeros((len(_SECTIONS), 1, 6))
_CENTRES[:, 0, ORIGIN], _CENTRES[:, 0, ALONG] = 1, _SECTIONS[:, 1] * MM
_CENTRES[_LINKS > WRIST, 0, OPENING] = JAW_OFFSET
_ROWS = np.arange(len(_SECTIONS))
_SHARES = np.linspace(0, 0.8, _ON_SHAFT).repeat(2)  # of the shaft's length in view
_STEPS = np.linspace(0, 1, 12, dtype=np.float32)
_SHARP_NOISE, _SOFT_NOISE = 0.15, 2.2  # pixels
_SOFT_SLOPE = 4.0  # Logits a pixel. A model that has to guess an edge makes it softer than this.
_TOLERANCE = 0.7 * MM + 1.5 * _VARIETY

ON_HEAD = _ROWS >= 2 * (_ON_SHAFT + 1)
"""Which probes are on the wrist and jaws."""


class Probes(NamedTuple):
    """Each runs from the middle of a rod out through its edge."""

    centres: Doubles
    outward: Doubles
    radii: Doubles

    @classmethod
    def of(cls, figure: Figure) -> "Probes":
        """Spread probes over the part of a figure that may be in view."""
        axes, centres = figure.axes[_LINKS], _CENTRES.copy()
        centres[: len(_SHARES), 0, ALONG] -= _SHARES * max(figure.shaft_length - 10 * MM, 0)
        return cls(
            (centres @ axes)[:, 0], _SIGNS * axes[:, SIDE], _RADII + figure.shape.radius_offset
        )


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
    normals = _SIGNS * unit_vector(cross(figure.axes[_LINKS, ALONG], points))
    in_view = ~np.isnan(values[:, 0] + after)
    noise = np.hypot(_VARIETY, (_SHARP_NOISE + _SOFT_NOISE * softness) * pixel)
    matched = found & (np.abs(offsets) < _TOLERANCE + 0.5 * pixel)
    return Edges(points, normals, offsets, noise, in_view, found, matched)
