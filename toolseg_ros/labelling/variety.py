"""Choosing the few frames that best stand for many, and most of all for the doubtful ones."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.stream import shrink

_WORKING_SIZE, _GLANCE_SIZE = (192, 144), (16, 12)
_BLANK_SPREAD = 3  # Grey levels: a covered lens, or a camera that is starting.
_TIME_WEIGHT = 0.1  # Enough to spread the choice over a scene that never changes.


class Glance(NamedTuple):
    """A frame in 3 kB."""

    look: Floats
    shape: Floats
    """Where the model sees instruments."""
    doubt: float
    """The area that it is unsure of, over the area that it marks."""
    blank: bool

    @classmethod
    def take(cls, rgb: Rgb, probability: Mask) -> "Glance":
        picture = shrink(rgb, _WORKING_SIZE).astype(np.float32)
        likely = shrink(probability, _WORKING_SIZE).astype(np.float32) / 255
        doubt = (4 * likely * (1 - likely)).mean() / (likely.mean() + 0.01)
        look, shape = (
            np.asarray(cv2.resize(each, _GLANCE_SIZE, interpolation=cv2.INTER_AREA), np.float32)
            for each in (picture, likely)
        )
        blank = picture.std(axis=(0, 1)).max() < _BLANK_SPREAD
        return cls(look.ravel(), shape.ravel(), float(doubt), bool(blank))


def most_useful(glances: Sequence[Glance], labelled: Sequence[bool], count: int) -> list[int]:
    """Return the places of up to `count` frames that are not yet labelled.

    Each in turn is the one that brings all frames nearest to a labelled one. The most doubtful
    frames weigh three times as much as the least, both as the one to choose and as the rest.
    """
    distances = _distances(glances)
    doubts = np.array([glance.doubt for glance in glances])
    weights = 0.5 + np.searchsorted(np.sort(doubts), doubts) / len(doubts)
    weights[[glance.blank for glance in glances]] = 1e-6
    free = ~np.array(labelled)
    nearest = distances[~free].min(axis=0, initial=distances.mean() * 2)
    chosen = []
    for _ in range(min(count, free.sum())):
        gains = np.maximum(nearest - distances, 0) @ weights * np.sqrt(weights)
        best = int(np.where(free, gains, -1).argmax())
        chosen.append(best)
        free[best], nearest = False, np.minimum(nearest, distances[best])
    return sorted(chosen)


def _distances(glances: Sequence[Glance]) -> Floats:
    """Measure between all pairs, giving the look and the instruments' shape an equal say."""
    parts = [np.stack([g.look for g in glances]), np.stack([g.shape for g in glances])]
    parts = [(part - part.mean(0)) / (np.sqrt(part.var(0).sum()) + 1e-3) for part in parts]
    points = np.hstack([*parts, np.linspace(0, _TIME_WEIGHT, len(glances))[:, None]])
    lengths = (points**2).sum(1)
    squared = lengths[:, None] + lengths - 2 * points @ points.T
    return np.asarray(np.sqrt(np.maximum(squared, 0)), np.float32)
