"""Labels from the `accurate` model, less the pixels that it cannot be trusted on."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.inference import Segmenter
from toolseg_ros.labelling.adapt.stills import Still
from toolseg_ros.stream import WINDOW, Part

SURE = 0.73
"""`accurate` is the mean of two networks, so it is less sure than this where they disagree. On
real footage it is right there hardly more often than not."""
JAW_LENGTH = 0.06
"""Of the picture's width: how far a lost jaw may reach beyond what was found of its instrument."""


@dataclass(frozen=True)
class Teacher:
    """Labels stills. The labels are only trained on, and are never stored."""

    accurate: Segmenter
    student: Segmenter
    calibrated: Segmenter | None = None
    """The student with a calibration."""
    defers: bool = False
    """A person has labelled frames, and those alone are to teach where jaws end."""

    def label(self, still: Still) -> None:
        no_joints = np.full(len(self.accurate.layout), np.nan, np.float32)
        found = self.accurate.predict_frame(replace(still.frame, joints=no_joints))
        own = self.student.segment(still.frame_for(self.student.layout))
        probability = self._with_arms(still, own, found.probability)
        mask = (probability > 127) * np.uint8(255)
        ignore = (np.maximum(probability, 255 - probability) < 255 * SURE) * np.uint8(255)
        parts = None if found.parts is None else found.parts & mask
        if parts is not None:
            # Its commonest fault is to lose a jaw, which must not be taught to a model that has it.
            ignore |= _around_jaws(parts) & ~mask & (255 if self.defers else own)
        frame = replace(still.frame, label=mask, parts=parts, ignore=ignore, model_labelled=True)
        still.example = still.example._replace(frame=frame)

    def _with_arms(self, still: Still, own: Mask, probability: Mask) -> Mask:
        """Follow the calibrated student wherever the projected arms change its `own` mask."""
        if self.calibrated is None:
            return probability
        frame = still.frame_for(self.calibrated.layout)
        for repeat in range(WINDOW):  # The projected arms need some frames to settle on a picture.
            helped = self.calibrated.segment(replace(frame, starts_window=not repeat))
        return np.where(own != helped, self.calibrated.probability(), probability)


def _around_jaws(parts: Mask) -> Mask:
    distances = cv2.distanceTransform((parts < Part.WRIST).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(distances < JAW_LENGTH * parts.shape[1], np.uint8) * np.uint8(255)
