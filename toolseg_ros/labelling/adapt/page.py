"""The page that shows before and after, on the frames that changed most."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.inference import Segmenter
from toolseg_ros.labelling.adapt.stills import Still
from toolseg_ros.labelling.recording import spaced
from toolseg_ros.stream import draw_overlay, encode_jpeg, tint
from toolseg_ros.templating import templates
from toolseg_ros.training.verdict import Verdict

COMPARED, SHOWN = 150, 8

_GAINED, _LOST = (60, 170, 255), (255, 150, 0)
_BRIGHT = 235


class Change(NamedTuple):
    """A frame, with the old model's mask and the new one's."""

    recording: str
    name: str
    rgb: Rgb
    before: Mask
    after: Mask
    held_out: bool

    def pictures(self) -> dict[str, bytes]:
        """Draw before, after and their difference as JPEGs. Dark footage is brightened."""
        rgb = np.asarray(cv2.convertScaleAbs(self.rgb, alpha=_gain(self.rgb)), np.uint8)
        difference = rgb.copy()
        tint(difference, self.after & ~self.before, _GAINED)
        tint(difference, self.before & ~self.after, _LOST)
        pictures = {
            "before": draw_overlay(rgb, self.before),
            "after": draw_overlay(rgb, self.after),
            "difference": difference,
        }
        return {name: encode_jpeg(picture) for name, picture in pictures.items()}


def largest_changes(stills: Sequence[Still], old: Segmenter, new: Segmenter) -> list[Change]:
    """Find the frames whose masks differ most, with no two from the same moment."""
    changes = []
    for still in spaced(stills, COMPARED):
        frame = still.frame_for(old.layout)
        masks = old.segment(frame), new.segment(frame)
        changes.append(Change(still.recording.name, frame.name, frame.rgb, *masks, still.held_out))
    areas, reach = np.array([*map(_changed_share, changes)]), len(changes) // (4 * SHOWN)
    largest: list[Change] = []
    while len(largest) < SHOWN and areas[place := int(areas.argmax())] > 0:
        largest.append(changes[place])
        areas[max(place - reach, 0) : place + reach + 1] = 0
    return largest


def render_page(
    model: str, labels: str, verdict: Verdict, changes: Sequence[Change], launch_line: str
) -> str:
    """Make one file of HTML, with its pictures inside. `labels` says what the model learnt from."""
    return (
        templates(__package__)
        .get_template("changes.html")
        .render(model=model, labels=labels, verdict=verdict, changes=changes, launch=launch_line)
    )


def _changed_share(change: Change) -> float:
    """Measure what has changed, but for outlines that have moved by a pixel."""
    changed = cv2.morphologyEx(change.before ^ change.after, cv2.MORPH_OPEN, np.ones((2, 2)))
    return cv2.countNonZero(changed) / changed.size


def _gain(rgb: Rgb) -> float:
    return float(np.clip(_BRIGHT / (np.percentile(rgb, 98) + 1), 1, 4))
