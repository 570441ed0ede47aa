"""Finding an instrument that lies too far from its projection for the probes to reach."""

from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Doubles, Floats
from toolseg_ros.instruments.correction import Correction
from toolseg_ros.instruments.edges import ON_HEAD, Edges, Probes, find_edges
from toolseg_ros.instruments.figure import ALONG, MM, SHAFT, SIDE, UP, WRIST, Figure
from toolseg_ros.robot import sample

_REACH = 14  # mm
_SQUARE = (np.indices((_REACH + 1,) * 2).reshape(2, -1).T * 2.0 - _REACH) * MM
_SHIFTS = _SQUARE[np.hypot(*_SQUARE.T) <= _REACH * MM]
# Scores are in probes. Of two places that fit alike, the one nearer the calibration wins.
_RELUCTANCE = 10 * (np.hypot(*_SHIFTS.T) / (_REACH * MM)) ** 2
_SLIDES = np.array([0, *range(4, 60, 2)]) * MM
_WORTH_SLIDING = 1.5
_WEIGHTS = np.where(ON_HEAD, 1, 0.7)
_SETTLING_STEPS = 3


class Fit(NamedTuple):
    """A correction, the figure that it gives, and how that lies on the mask."""

    correction: Correction
    figure: Figure
    edges: Edges


def search(projected: Figure, logits: Floats) -> Fit:
    """Lay an uncorrected figure on the mask as well as can be, however unlikely the result."""
    start = Correction.guessed(projected.wrist, _best_shift(projected, logits))
    fit = _settled(start, projected, logits)
    # A figure fits anywhere behind the true wrist, so look for a better place further on.
    slide = _best_slide(fit.figure, logits)
    if not slide.any():
        return fit
    further = _settled(fit.correction.shifted(slide), projected, logits)
    return max(fit, further, key=lambda each: np.count_nonzero(each.edges.matched))


def _settled(correction: Correction, projected: Figure, logits: Floats) -> Fit:
    for _ in range(_SETTLING_STEPS):
        figure = projected.moved(correction.pose)
        correction = correction.settled(find_edges(figure, logits), figure.wrist)
    figure = projected.moved(correction.pose)
    return Fit(correction, figure, find_edges(figure, logits))


def _best_shift(figure: Figure, logits: Floats) -> Doubles:
    """Return the best move (3,) across the line of sight."""
    points, ways = _test_points(figure), figure.axes[WRIST, [SIDE, UP]]
    pixels = figure.camera.project(points)
    speeds = (figure.camera.project(points + MM * ways[:, None]) - pixels) / MM
    moved = pixels + (_SHIFTS @ speeds.reshape(2, -1)).reshape(len(_SHIFTS), -1, 2)
    return np.asarray(_SHIFTS[(_scores(logits, moved) - _RELUCTANCE).argmax()] @ ways)


def _best_slide(figure: Figure, logits: Floats) -> Doubles:
    """Return the best move (3,) towards the tip along the shaft, which may be none."""
    moves = _SLIDES[:, None] * figure.axes[SHAFT, ALONG]
    scores = _scores(logits, figure.camera.project(_test_points(figure) + moves[:, None]))
    scores[0] += _WORTH_SLIDING
    return np.asarray(moves[scores.argmax()])


def _test_points(figure: Figure) -> Doubles:
    """Return a point on each probe that should be masked, and then one that should not."""
    centres, outward, radii = Probes.of(figure)
    reaches = np.array([0.5 * radii, radii + 1.5 * MM])
    return np.asarray(centres + reaches[..., None] * outward).reshape(-1, 3)


def _scores(logits: Floats, pixels: Doubles) -> Doubles:
    inside, outside = np.split((sample(logits, pixels) > 0).astype(np.float32), 2, axis=1)
    return np.asarray((inside - outside) @ _WEIGHTS)
