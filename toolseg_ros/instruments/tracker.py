"""The stage after the network that turns one stream's logits into instruments."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Rgb
from toolseg_ros.instruments.identity import Identities, Track
from toolseg_ros.instruments.instrument import HasMask, IdImage, Instrument
from toolseg_ros.instruments.keypoints import find_keypoints
from toolseg_ros.instruments.planes import Planes, Point
from toolseg_ros.instruments.regions import divide
from toolseg_ros.stream import Canvas

_IN_DOUBT = 0.75  # Of the confidence: while it touches another, and again while its tip jumps.


class InstrumentTracker:
    """Follows the instruments of one eye. It looks only backwards."""

    def __init__(self) -> None:
        self._identities = Identities()
        self._last: Planes | None = None

    def cut(self) -> None:
        """Have the next frame not follow the last. Instruments still regain their ids."""
        self._last = None

    def reset(self) -> None:
        """Forget every instrument, and start the ids again."""
        self.cut()
        self._identities.forget()

    def share_ids(self, other: "InstrumentTracker") -> None:
        """Give an instrument the same id here and in the other eye."""
        self._identities.other_eye = other._identities
        other._identities.other_eye = self._identities

    def follow(
        self, logits: Mapping[str, Floats], picture: Rgb, canvas: Canvas, source: HasMask
    ) -> tuple[Planes, IdImage, tuple[Instrument, ...]]:
        """Take the next frame's logits by name, and its picture at any size."""
        last = self._last if self._last and self._last.canvas == canvas else None
        before = [track.region for track in self._identities.in_view] if last else []
        self._last = planes = Planes(logits, picture, canvas, last)
        self._identities.take(divide(planes, before))
        tracks, labels = self._identities.in_view, np.zeros_like(planes.inside)
        for track in tracks:
            labels |= track.region.pixels & np.uint8(track.id)
        ids = IdImage(labels, canvas, source)
        return planes, ids, tuple(_describe(track, planes, ids) for track in tracks)


def _describe(track: Track, planes: Planes, ids: IdImage) -> Instrument:
    def in_frame(place: complex | None) -> Point | None:
        return None if place is None else planes.in_frame(place)

    region = track.region
    points = track.tip_check.checked(find_keypoints(region, planes), planes.grey)
    # Without parts, only a fork shows that an instrument's end is a jaw's.
    ends = points.ends if planes.has_parts or len(points.ends) == 2 else ()
    first, second, *_ = (*ends, None, None)
    sureness = math.tanh(max(cv2.mean(planes.mask, region.pixels)[0], 0) / 4)
    return Instrument(
        track.id,
        ids,
        tip=in_frame(points.tip),
        jaws=(in_frame(first), in_frame(second)),
        wrist=in_frame(points.wrist),
        entry=in_frame(region.heading.start),
        width=region.width * planes.scale[0],
        confidence=sureness * _IN_DOUBT ** (region.touching + bool(track.tip_check.doubted)),
    )
