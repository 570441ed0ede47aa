"""Whether one arm's projection can be believed, from how well it has lately fitted the mask."""

import math
from enum import Enum

import numpy as np

from toolseg_ros.instruments.edges import ON_HEAD, Edges

PATIENCE = 20
"""Looks, one every second frame, without agreement, after which an arm is reported."""

_FEWEST_PROBES = 8
_FIRST_LOOKS = 8
_FIRST_MISFIT = 1.2  # times a probe's noise
# Agreement of the whole arm, and of its wrist and jaws.
_TAKE_UP_AT_FIRST = 0.4
_TAKE_UP, _TAKE_UP_HEAD = 0.6, 0.4
_LET_GO, _LET_GO_HEAD = 0.25, 0.2
# The share of each running mean that a look replaces.
_RATE, _HIDDEN_RATE, _HEAD_RATE, _MISFIT_RATE = 0.5, 0.12, 0.08, 0.35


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
    return int(np.count_nonzero(edges.in_view)) >= _FEWEST_PROBES


def agreement(edges: Edges) -> float:
    """Return the share of a figure's outline in view at which the mask has its edge too."""
    shown = max(int(np.count_nonzero(edges.in_view)), _FEWEST_PROBES)
    return int(np.count_nonzero(edges.matched)) / shown


class Monitor:
    """Takes an arm up on one good frame, and lets it go only after many bad ones."""

    def __init__(self) -> None:
        self.agreement = 0.0
        """Smoothed over recent frames, 0 to 1."""
        self.trusted = False
        self._head = 0.0
        self._misfit = _FIRST_MISFIT
        self._looks = 0
        self._looks_lost = 0

    @property
    def complains(self) -> bool:
        return self._looks_lost >= PATIENCE

    @property
    def confidence(self) -> float:
        """How exact the figure has lately been where the mask's edges were sharp, 0 to 1."""
        return min(1, self.agreement / _TAKE_UP) * math.exp(-self._misfit)

    def offer(self, edges: Edges) -> bool:
        """Trust a figure that was just found, if it fits well, and tell whether it does."""
        whole, head = agreement(edges), _head_agreement(edges)
        head = _TAKE_UP if head is None else head
        # At the start a calibration has the benefit of the doubt, and its shaft is enough.
        early = self._looks < _FIRST_LOOKS and whole >= _TAKE_UP_AT_FIRST
        if not (early or (whole >= _TAKE_UP and head >= _TAKE_UP_HEAD)):
            return False
        self.agreement, self.trusted = whole, True
        self._head, self._misfit = max(head, _TAKE_UP_HEAD), _FIRST_MISFIT
        return True

    def observe(self, edges: Edges, strays: bool) -> None:
        """Take a frame's fit. `strays` says that the mask has an instrument which no arm explains.

        Without one, a poor fit more likely means that something hides the arm for a while.
        """
        self._looks += 1
        if edges.found.any():
            misfits = np.minimum(np.abs(edges.offsets) / edges.noise, 3)[edges.found]
            self._misfit += _MISFIT_RATE * (float(misfits.mean()) - self._misfit)
        now = agreement(edges)
        rate = _RATE if strays or now > self.agreement else _HIDDEN_RATE
        self.agreement += rate * (now - self.agreement)
        if (head := _head_agreement(edges)) is not None:
            self._head += _HEAD_RATE * (head - self._head)
        self.trusted &= self.agreement >= _LET_GO and self._head >= _LET_GO_HEAD
        self.count(lost=not self.trusted)

    def count(self, lost: bool) -> None:
        """Count a look towards a complaint, or against one."""
        self._looks_lost = min(self._looks_lost + 1, PATIENCE) if lost else 0


def _head_agreement(edges: Edges) -> float | None:
    """Judge the wrist and jaws alone: an arm that has moved along its shaft shows nowhere else."""
    shown = np.count_nonzero(edges.in_view & ON_HEAD)
    return np.count_nonzero(edges.matched & ON_HEAD) / shown if shown >= _FEWEST_PROBES else None
