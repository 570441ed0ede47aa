"""Frames from all over a recording, small enough to keep in memory, and which are held out."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from toolseg_ros.inference import Segmenter, read_ahead
from toolseg_ros.labelling.adapt.budget import Budget
from toolseg_ros.labelling.recording import in_range, spaced
from toolseg_ros.labelling.select import Glance, sampler
from toolseg_ros.labels import Annotation, frame_key, in_order
from toolseg_ros.models import frame_digests
from toolseg_ros.progress import track
from toolseg_ros.recordings import Recording
from toolseg_ros.stream import Frame, JointLayout, thumbnail
from toolseg_ros.training.data.cache import Example, draft_file
from toolseg_ros.training.data.split import stretch_start

LONGEST_SIDE = 640
"""This leaves a 1080p picture, inside its black bars, about as large as `accurate` sees it."""
CHECKS = 10
"""Frames that are labelled only to judge the new model, where no person has labelled any."""

_CHECKED_SHARE = 0.1
_FEWEST_STILLS = 30  # A recording with fewer cannot spare a stretch.

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Still:
    """One frame by itself. It may gain a label, and be set aside for the verdict."""

    recording: Recording
    example: Example
    glance: Glance
    held_out: bool = False

    @property
    def frame(self) -> Frame:
        return self.example.frame

    def frame_for(self, layout: JointLayout) -> Frame:
        """Give the frame with the joints of a model, and not those that a calibration adds."""
        return _with_joints(self.frame, layout)

    @property
    def by_person(self) -> bool:
        return self.frame.label is not None and not self.frame.model_labelled


def take_stills(
    recording: Recording, segmenter: Segmenter, layout: JointLayout, count: int, budget: Budget
) -> list[Still]:
    """Read the labelled frames and `count` others, or as many others as the budget allows.

    `layout` begins with the channels of `segmenter`, which takes a glance at each frame.
    """
    stills = []
    for frame in _sample(recording, layout, count, budget):
        small = _smaller(frame)
        found = segmenter.predict_frame(_with_joints(small, segmenter.layout))
        example = Example(small, frame_digests(frame), draft_file(frame, recording))
        stills.append(Still(recording, example, Glance.take(small.rgb, found.probability)))
    return stills


def hold_out(recordings: Sequence[list[Still]]) -> list[Still]:
    """Set aside the end of one recording. Return the frames in it that the verdict will need.

    A person's labels judge the model or nothing does: the teacher would call it worse for having
    learnt their corrections.
    """
    stills = max(recordings, key=lambda each: (sum(s.by_person for s in each), len(each)))
    by_person = [still.by_person for still in stills]
    if any(by_person):
        cut = stretch_start(by_person)
    else:
        cut = round((1 - _CHECKED_SHARE) * len(stills)) if len(stills) >= _FEWEST_STILLS else None
    if cut is None:
        return []
    names = {still.frame.name for still in stills[cut:]}
    for still in (still for each in recordings for still in each):  # The other eye goes with it.
        is_same_path = still.recording.path == stills[0].recording.path
        still.held_out = is_same_path and still.frame.name in names
    if any(by_person):
        return [still for still in stills[cut:] if still.by_person]
    return spaced(stills[cut:], CHECKS)


def _sample(
    recording: Recording, layout: JointLayout, count: int, budget: Budget
) -> Iterator[Frame]:
    labels = in_range(recording, recording.labels.by_frame)
    labelled = in_order([*filter(recording.has_label, labels)])
    # However many labels a machine has spread over the recording, none of a person's is missed.
    unread = {
        key
        for by_machine in (False, True)
        for key in spaced(
            [k for k in labelled if labels[k].origin.machine_made == by_machine], count
        )
    }
    wanted = sampler(recording, count, set(labelled), frozenset(unread))
    total = min(count + len(unread), recording.frame_count)
    with read_ahead(recording.frames(layout, wanted)) as frames:
        for number, frame in enumerate(track(frames, f"Reading {recording.name}", total), 1):
            yield frame
            unread.discard(frame_key(frame.name))
            if budget.is_spent() and number < total:
                logger.warning(
                    f"There was time to look at only the first {number / total:.0%} of "
                    f"{recording.name}. Raise --minutes, or choose another part with --frames."
                )
                break
        else:
            return
    unread = {key for key in unread if not labels[key].origin.machine_made}
    yield from islice(recording.frames(layout, lambda n: frame_key(n) in unread), len(unread))


def _with_joints(frame: Frame, layout: JointLayout) -> Frame:
    return replace(frame, joints=frame.joints[: len(layout)])


def _smaller(frame: Frame) -> Frame:
    is_large = max(frame.rgb.shape) > LONGEST_SIDE
    rgb = thumbnail(frame.rgb, LONGEST_SIDE) if is_large else frame.rgb
    frame = replace(frame, rgb=rgb, starts_window=True)
    if (label := Annotation.of(frame)) is None:
        return frame
    label = label.resized(rgb.shape)
    return replace(frame, label=label.mask, **dict[str, Any](label.layers))
