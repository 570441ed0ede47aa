"""Labels from the `accurate` model, less the pixels that it cannot be trusted on."""

from dataclasses import replace

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.inference import Segmenter
from toolseg_ros.labelling.adapt.stills import Still
from toolseg_ros.stream import WINDOW

SURE = 0.73
"""`accurate` is the mean of two networks, so it is less sure than this where they disagree. On
real footage it is right there hardly more often than not."""


class Teacher:
    """Labels stills. The labels are only trained on, and are never stored."""

    def __init__(self, accurate: Segmenter, calibrated: Segmenter | None = None) -> None:
        """`calibrated` is a quick model with a calibration, whose arms may overrule `accurate`."""
        self._accurate = accurate
        self._no_joints = np.full(len(accurate.layout), np.nan, np.float32)
        self._quick = (calibrated.calibrated(None), calibrated) if calibrated else None

    def label(self, still: Still) -> None:
        found = self._accurate.predict_frame(replace(still.frame, joints=self._no_joints))
        probability = self._with_arms(still, found.probability)
        sure = np.maximum(probability, 255 - probability) > 255 * SURE
        mask = (probability > 127) * np.uint8(255)
        parts = None if found.parts is None else found.parts & mask
        ignore = ~sure * np.uint8(255)
        frame = replace(still.frame, label=mask, parts=parts, ignore=ignore, model_labelled=True)
        still.example = still.example._replace(frame=frame)

    def _with_arms(self, still: Still, probability: Mask) -> Mask:
        """Take the calibrated model's word wherever the projected arms change its mask."""
        if self._quick is None:
            return probability
        plain, calibrated = self._quick
        alone, helped = plain.segment(still.frame_for(plain.layout)), _settled(calibrated, still)
        return np.where(alone != helped, calibrated.probability(), probability)


def _settled(segmenter: Segmenter, still: Still) -> Mask:
    """Show one frame for a whole window, in which the projected arms settle onto it."""
    frame = still.frame_for(segmenter.layout)
    return [segmenter.segment(replace(frame, starts_window=not n)) for n in range(WINDOW)][-1]
