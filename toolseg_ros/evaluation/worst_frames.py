"""Small pictures of the frames that went worst, kept in bounded memory."""

from bisect import insort
from dataclasses import dataclass

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.evaluation.metrics import FrameScore
from toolseg_ros.stream import Frame, at_size_of, encode_jpeg, thumbnail

COLOURS = {"found": (0, 255, 170), "missed": (40, 110, 255), "wrongly marked": (255, 220, 0)}

_LONGER_SIDE = 400  # Pixels.


@dataclass(frozen=True)
class BadFrame:
    """A frame as JPEG files: as it was, and with the mask's errors in `COLOURS`."""

    name: str
    score: FrameScore
    picture: bytes
    errors: bytes


class WorstFrames:
    """The `limit` lowest IoUs, then half as many empty frames with the most false positives."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._instrument: list[BadFrame] = []
        self._empty: list[BadFrame] = []

    @property
    def frames(self) -> list[BadFrame]:
        """Worst first."""
        return self._instrument + self._empty

    def offer(self, frame: Frame, mask: Mask, score: FrameScore) -> None:
        """Keep a frame if it is among the worst so far. Only then is it drawn."""
        empty = score.iou is None
        if empty and not score.false_positive:
            return
        kept, limit = (self._empty, self._limit // 2) if empty else (self._instrument, self._limit)
        if sum(_merit(bad.score) <= _merit(score) for bad in kept) < limit:
            bad = BadFrame(frame.name, score, *_draw(frame, mask))
            insort(kept, bad, key=lambda bad: _merit(bad.score))
            del kept[limit:]


def _merit(score: FrameScore) -> float:
    return -score.false_positive if score.iou is None else score.iou


def _draw(frame: Frame, mask: Mask) -> tuple[bytes, bytes]:
    picture = thumbnail(frame.rgb, _LONGER_SIDE)
    found, truth, ignored = (
        np.zeros(picture.shape[:2], np.bool_) if each is None else at_size_of(picture, each) > 0
        for each in (mask, frame.label, frame.ignore)
    )
    errors = picture // 2
    areas = (found & truth, truth & ~found, found & ~truth)
    for area, colour in zip(areas, COLOURS.values(), strict=True):
        errors[area & ~ignored] += np.array(colour, np.uint8) // 2
    return encode_jpeg(picture), encode_jpeg(errors)
