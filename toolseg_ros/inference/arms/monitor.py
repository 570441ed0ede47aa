"""Whether one arm's projection can be believed, from how well it has lately fitted the mask."""

from enum import Enum

import numpy as np

from toolseg_ros.inference.arms.edges import ON_HEAD, Edges

PATIENCE = 20
"""Looks, one every second frame, without agreement, after which an arm is reported."""

_FEWEST_PROBES = 8
_TAKE_UP, _LET_GO = 0.6, 0.25
_HIDDEN_RATE, _RATE, _HEAD_RATE = 0.12, 0.5, 0.08


class Standing(Enum):
    """What became of a calibrated arm. `str(standing)` is the text for diagnostics."""

    AGREES = "agrees"
    SEARCHING = "searching"
    DISAGREES = "disagrees"
    OUT_OF_VIEW = "out of view"
    NO_JOINTS = "no joints"

    def __str__(self) -> str:
        return self.value


def in_view(edges: Edges) -> bool:
    """Tell whether enough of a figure is in the picture to judge it by."""
    return np.count_nonzero(edges.in_view) >= _FEWEST_PROBES


def agreement(edges: Edges) -> float:
    """Return the share of a figure's outline in view at which the mask has its edge too."""
    return np.count_nonzero(edges.matched) / max(np.count_nonzero(edges.in_view), _FEWEST_PROBES)


class Monitor:
    """Takes an arm up on one good frame, and lets it go only after many bad ones."""

    def __init__(self) -> None:
        self.agreement = 0.0
        """Smoothed over recent frames, 0 to 1."""
        self.trusted = False
        self._head = 0.0
        self._looks_lost = 0

    @property
    def complains(self) -> bool:
        return self._looks_lost >= PATIENCE

    def offer(self, edges: Edges) -> bool:
        """Trust a figure that was just found, if it fits well, and tell whether it does."""
        head = _head_agreement(edges)
        if agreement(edges) < _TAKE_UP or (head is not None and head < 0.4):
            return False
        self.agreement, self.trusted, self._head = agreement(edges), True, head or _TAKE_UP
        return True

    def observe(self, edges: Edges, strays: bool) -> None:
        """Take a frame's fit. `strays` says that the mask has an instrument which no arm explains.

        Without one, a poor fit more likely means that something hides the arm for a while.
        """
        now = agreement(edges)
        rate = _RATE if strays or now > self.agreement else _HIDDEN_RATE
        self.agreement += rate * (now - self.agreement)
        if (head := _head_agreement(edges)) is not None:
            self._head += _HEAD_RATE * (head - self._head)
        self.trusted &= min(self.agreement, self._head + 0.05) >= _LET_GO
        self.count(lost=not self.trusted)

    def count(self, lost: bool) -> None:
        """Count a frame towards a complaint, or against one."""
        self._looks_lost = min(self._looks_lost + 1, PATIENCE) if lost else 0


def _head_agreement(edges: Edges) -> float | None:
    """Judge the wrist and jaws alone: an arm that has moved along its shaft shows nowhere else."""
    shown = np.count_nonzero(edges.in_view & ON_HEAD)
    return np.count_nonzero(edges.matched & ON_HEAD) / shown if shown >= _FEWEST_PROBES else None
