"""One arm, followed from frame to frame."""

import math

from toolseg_ros.arrays import Doubles, Floats
from toolseg_ros.instruments.correction import Correction
from toolseg_ros.instruments.edges import find_edges
from toolseg_ros.instruments.figure import MM, WRIST, Figure, Shape
from toolseg_ros.instruments.jaws import JawGauge
from toolseg_ros.instruments.monitor import Monitor, Standing, agreement, in_view
from toolseg_ros.instruments.search import Fit, search
from toolseg_ros.robot import NEAR, Camera, PlacedArm, Skeleton

LARGEST_OFFSET = 15 * MM
"""A registration is better than this, so an arm that is further off has been moved."""

_LARGEST_IN_DEPTH = 0.2  # of the wrist's distance, where that is more: depth is hard to see
_SEARCH_WHEN_LOST, _SEARCH_WHEN_UNSURE = 3, 8  # looks apart, as a search costs as much as four
_GOOD_FIT, _CLEARLY_BETTER = 0.9, 0.05


class ArmTrack:
    """Lays an arm's projection on the mask, and knows whether to believe the result."""

    def __init__(self, arm: PlacedArm) -> None:
        self.standing = Standing.NO_JOINTS
        self.figure: Figure | None = None
        """Where the instrument is, while it agrees with the mask."""
        self.offset = math.nan
        """Metres across the line of sight by which its wrist was last corrected."""
        self.monitor = Monitor()
        self._gauge = JawGauge(Shape(arm.jaw_length, arm.radius_offset))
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
        if figure.wrist[2] < 2 * NEAR or not in_view(edges):
            return False
        self._looks += 1
        if self._correction and monitor.trusted:
            self._correction = self._correction.updated(edges, figure.wrist)
            figure = self._posed(links, camera)
            monitor.trusted = _is_plausible(figure, links)
        fit_now = agreement(edges) if monitor.trusted else 0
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
        if monitor.trusted and agreement(found.edges) <= to_beat:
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
    wrist = links[WRIST, :3, 3]
    move = figure.wrist - wrist
    deeper = float(move @ wrist) / math.hypot(*wrist)
    return math.sqrt(max(float(move @ move) - deeper**2, 0)), abs(deeper)


def _is_plausible(figure: Figure, links: Doubles) -> bool:
    across, deeper = _offsets(figure, links)
    in_depth = max(LARGEST_OFFSET, _LARGEST_IN_DEPTH * links[WRIST, 2, 3])
    return bool(across <= LARGEST_OFFSET and deeper <= in_depth and figure.wrist[2] > NEAR)
