"""One arm, followed from frame to frame, and whether its projection can be believed."""

import math
from enum import Enum

import numpy as np

from toolseg_ros.arrays import Doubles, Floats
from toolseg_ros.instruments.arms.alignment import Correction, Fit, search
from toolseg_ros.instruments.arms.edges import Edges, find_edges
from toolseg_ros.instruments.arms.jaws import JawGauge
from toolseg_ros.robot import (
    MM,
    NEAR,
    Camera,
    Figure,
    Link,
    PlacedArm,
    Skeleton,
)

PATIENCE = 20
"""Looks, one every second frame, without agreement, after which an arm is reported."""

_FIRST_LOOKS = 8
_FIRST_MISFIT = 1.2  # times a probe's noise
# Agreement of the whole arm, and of its wrist and jaws.
_TAKE_UP_AT_FIRST = 0.4
_TAKE_UP, _TAKE_UP_HEAD = 0.6, 0.4
_LET_GO, _LET_GO_HEAD = 0.25, 0.2
# The share of each running mean that a look replaces.
_RATE, _HIDDEN_RATE, _HEAD_RATE, _MISFIT_RATE = 0.5, 0.12, 0.08, 0.35


LARGEST_OFFSET = 15 * MM
"""A registration is better than this, so an arm that is further off has been moved."""

_LARGEST_IN_DEPTH = 0.2  # of the wrist's distance, where that is more: depth is hard to see
_SEARCH_WHEN_LOST, _SEARCH_WHEN_UNSURE = 3, 8  # looks apart, as a search costs as much as four
_GOOD_FIT, _CLEARLY_BETTER = 0.9, 0.05


class Standing(Enum):
    """What became of a calibrated arm. `str(standing)` is the text for diagnostics."""

    AGREES = "agrees"
    SEARCHING = "searching"
    DISAGREES = "disagrees"
    OUT_OF_VIEW = "out of view"
    NO_JOINTS = "no joints"

    def __str__(self) -> str:
        return self.value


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
        whole, head = edges.agreement, edges.head_agreement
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
        now = edges.agreement
        rate = _RATE if strays or now > self.agreement else _HIDDEN_RATE
        self.agreement += rate * (now - self.agreement)
        if (head := edges.head_agreement) is not None:
            self._head += _HEAD_RATE * (head - self._head)
        self.trusted &= self.agreement >= _LET_GO and self._head >= _LET_GO_HEAD
        self.count(lost=not self.trusted)

    def count(self, lost: bool) -> None:
        """Count a look towards a complaint, or against one."""
        self._looks_lost = min(self._looks_lost + 1, PATIENCE) if lost else 0


class ArmTrack:
    """Lays an arm's projection on the mask, and knows whether to believe the result."""

    def __init__(self, arm: PlacedArm) -> None:
        self.standing = Standing.NO_JOINTS
        self.figure: Figure | None = None
        """Where the instrument is, while it agrees with the mask."""
        self.offset = math.nan
        """Metres across the line of sight by which its wrist was last corrected."""
        self.monitor = Monitor()
        self._gauge = JawGauge(arm.shape)
        self._correction: Correction | None = None
        self._looks = self._next_search = 0

    def lose_joints(self) -> None:
        """Take a frame for which the arm cannot be posed."""
        self.standing, self.figure = Standing.NO_JOINTS, None

    def coast(self, skeleton: Skeleton, camera: Camera) -> None:
        """Take a frame without looking at it."""
        if last := self.figure:
            figure = self._posed(skeleton.links, camera)
            leapt = math.dist(figure.wrist, last.wrist) > 2 * LARGEST_OFFSET
            self.figure = None if leapt else figure

    def look(self, skeleton: Skeleton, camera: Camera, logits: Floats, strays: bool) -> None:
        """Take a frame. `strays` says that the last mask had an instrument of no arm."""
        self.figure = None
        seen = self._fit(skeleton.links, camera, logits, strays)
        if not seen and not self._correction:
            self.monitor.count(lost=strays)  # It has never been found, and may be that instrument.
        if self.monitor.complains:
            self.standing = Standing.DISAGREES
        elif not seen:
            self.standing = Standing.OUT_OF_VIEW
        else:
            self.standing = Standing.AGREES if self.figure else Standing.SEARCHING

    def _fit(self, links: Doubles, camera: Camera, logits: Floats, strays: bool) -> bool:
        """Fit the figure, and tell whether it is in view."""
        figure, monitor = self._posed(links, camera), self.monitor
        edges = find_edges(figure, logits)
        if figure.wrist[2] < 2 * NEAR or not edges.can_judge:
            return False
        self._looks += 1
        if self._correction and monitor.trusted:
            self._correction = self._correction.updated(edges, figure.wrist)
            figure = self._posed(links, camera)
            monitor.trusted = _is_plausible(figure, links)
        fit_now = edges.agreement if monitor.trusted else 0
        if fit_now < _GOOD_FIT and self._looks >= self._next_search:
            found = search(Figure(links, self._gauge.shape, camera), logits)
            if self._accepts(found, links, fit_now):
                self._correction, figure, edges = found
            wait = _SEARCH_WHEN_UNSURE if monitor.trusted else _SEARCH_WHEN_LOST
            self._next_search = self._looks + wait
        monitor.observe(edges, strays)
        if monitor.trusted:
            self.figure, self.offset = figure, _offsets(figure, links)[0]
            if self._looks < 10 or self._looks % 2:
                self._gauge.look(figure, logits)
        return True

    def _accepts(self, found: Fit, links: Doubles, fit_now: float) -> bool:
        """Change to a clearly better fit or, if it is too far from the calibration, give up."""
        monitor = self.monitor
        to_beat = max(fit_now, monitor.agreement) + _CLEARLY_BETTER
        if monitor.trusted and found.edges.agreement <= to_beat:
            return False
        if _is_plausible(found.figure, links):
            return monitor.offer(found.edges)
        monitor.trusted = False
        return False

    def _posed(self, links: Doubles, camera: Camera) -> Figure:
        corrected = self._correction.pose @ links if self._correction else links
        return Figure(corrected, self._gauge.shape, camera)


def _offsets(figure: Figure, links: Doubles) -> tuple[float, float]:
    """Return how far the wrist was corrected across the line of sight, and along it."""
    wrist = links[Link.WRIST, :3, 3]
    move = figure.wrist - wrist
    deeper = float(move @ wrist) / math.hypot(*wrist)
    return math.sqrt(max(float(move @ move) - deeper**2, 0)), abs(deeper)


def _is_plausible(figure: Figure, links: Doubles) -> bool:
    across, deeper = _offsets(figure, links)
    in_depth = max(LARGEST_OFFSET, _LARGEST_IN_DEPTH * links[Link.WRIST, 2, 3])
    return bool(across <= LARGEST_OFFSET and deeper <= in_depth and figure.wrist[2] > NEAR)
