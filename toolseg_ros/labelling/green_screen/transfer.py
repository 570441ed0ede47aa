"""Labelling a run over tissue from a repeat of its trajectory over a green screen."""

import math
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import IO, Literal, TypeAlias

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.green_screen.outline_fit import outline_fits
from toolseg_ros.labelling.green_screen.pairing import Match, Trajectory, landmarks
from toolseg_ros.labelling.green_screen.runs import Runs
from toolseg_ros.labels import Annotation, Label, LabelStore, Origin, decode_mask, fingerprint
from toolseg_ros.progress import track
from toolseg_ros.stream import Frame, encode_png, write_mask

METHOD = "chroma"

_FAR = 100  # Pixels from an outline. A mask that has none is no further than this.

Fate: TypeAlias = Literal["labelled", "flagged", "kept", "no joints", "too far"]


@dataclass
class Outcome:
    """The tissue run's frames by what became of them, and the residuals of those that paired."""

    frames: defaultdict[Fate, list[str]] = field(default_factory=lambda: defaultdict(list))
    residuals_mm: list[float] = field(default_factory=list)


def label_by_chroma(store: LabelStore, runs: Runs, tolerance_mm: float) -> Outcome:
    """Store a label for each frame whose pose the green run passed within the tolerance."""
    outcome, nearest, recipe = Outcome(), math.inf, runs.green.name
    frames = outcome.frames
    with tempfile.TemporaryFile() as spool:
        green = _GreenRun(runs, spool)
        for frame in track(runs.tissue.frames(runs.layout), "Pairing", runs.tissue.frame_count):
            pose = landmarks(runs.layout, runs.shared(frame.joints))
            if pose is None:
                frames["no joints"].append(frame.name)
            elif (match := green.trajectory.match(pose)).residual_mm > tolerance_mm:
                frames["too far"].append(frame.name)
                nearest = min(nearest, match.residual_mm)
            else:
                frames[_label(store, frame, green, match, recipe)].append(frame.name)
                outcome.residuals_mm.append(match.residual_mm)
    if not outcome.residuals_mm:
        raise ToolsegError(_why_none(nearest, tolerance_mm))
    _flag(store, frames["too far"], recipe, "dropped by a later pairing")
    if len(frames["flagged"]) > len(frames["labelled"]):  # Then the rest fit by chance.
        _flag(store, frames["labelled"], recipe, "most outlines of this run miss their edges")
        frames["flagged"] += frames.pop("labelled")
    return outcome


class _GreenRun:
    """The mask at any place along the trajectory: poses are in memory, and masks on disk."""

    def __init__(self, runs: Runs, spool: IO[bytes]) -> None:
        self._spool, self._offsets = spool, [0]
        self._depth = lru_cache(maxsize=3)(self._read_depth)
        poses, follows, unbroken = [], [], False
        for frame in track(runs.green.frames(runs.layout), "Keying", runs.green.frame_count):
            pose = landmarks(runs.layout, runs.shared(frame.joints))
            mask = None if pose is None else runs.screen.key(frame.rgb)
            if pose is not None and mask is not None:
                spool.write(encode_png(mask))
                self._offsets.append(spool.tell())
                poses.append(pose)
                follows.append(unbroken and not frame.starts_window)
            unbroken = mask is not None
        if not poses:
            raise ToolsegError(
                f"no frame of {runs.green.path} has both the screen and joint values"
            )
        self.trajectory = Trajectory(np.array(poses), follows)

    def mask(self, match: Match, shape: tuple[int, ...]) -> Mask:
        """Blend the depths of two masks, which moves the outline from one to the other."""
        first, second = self._depth(match.first), self._depth(match.second)
        mask = np.empty(shape, np.uint8)
        write_mask(first + np.float32(match.share) * (second - first), mask)
        return mask

    def _read_depth(self, index: int) -> Floats:
        """Return how many pixels inside the outline each pixel is; outside is negative."""
        start, end = self._offsets[index : index + 2]
        self._spool.seek(start)
        mask = decode_mask(self._spool.read(end - start))
        inside, outside = (
            cv2.distanceTransform(side, cv2.DIST_L2, cv2.DIST_MASK_5).clip(0.5, _FAR)
            for side in (mask, ~mask)
        )
        return np.asarray(inside - outside, np.float32)


def _label(store: LabelStore, frame: Frame, green: _GreenRun, match: Match, recipe: str) -> Fate:
    if store.open_to_machines(frame.name):
        mask = green.mask(match, frame.rgb.shape[:2])
        flag = "" if outline_fits(mask, frame.rgb) else "the outline misses the picture's edges"
        label = Label(Origin.CHROMA, METHOD, flag, recipe=recipe, picture=fingerprint(frame.rgb))
        if store.put(frame.name, Annotation(mask), label):
            return "flagged" if flag else "labelled"
    return "kept"


def _flag(store: LabelStore, names: list[str], recipe: str, reason: str) -> None:
    """Withdraw the labels that this green run has given to these frames."""
    for name in names:
        label = store.label(name)
        if label and label.recipe == recipe and label.path:
            mask = decode_mask(label.path.read_bytes())
            store.put(name, Annotation(mask), replace(label, flag=reason))


def _why_none(nearest_mm: float, tolerance_mm: float) -> str:
    if nearest_mm > 1000:
        return "no frames can be paired: the same arms never report their joints in both runs"
    return (
        f"the runs are not one trajectory: the nearest pair of frames is {nearest_mm:.1f} mm "
        f"apart, and --tolerance is {tolerance_mm:g}"
    )
