"""Labelling a run over tissue from a repeat of its trajectory over a green screen."""

import math
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.chroma_runs import Runs
from toolseg_ros.labelling.green_run import GreenRun
from toolseg_ros.labelling.outline_fit import outline_fits
from toolseg_ros.labelling.pairing import Match, landmarks
from toolseg_ros.labelling.store import LabelStore
from toolseg_ros.labels import Origin
from toolseg_ros.progress import track
from toolseg_ros.stream import Frame

METHOD = "chroma"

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
        green = GreenRun(runs, spool)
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


def _label(store: LabelStore, frame: Frame, green: GreenRun, match: Match, recipe: str) -> Fate:
    if store.open_to_machines(frame.name):
        mask = green.mask(match, frame.rgb.shape[:2])
        flag = "" if outline_fits(mask, frame.rgb) else "the outline misses the picture's edges"
        if store.put(frame.name, mask, Origin.CHROMA, METHOD, flag, recipe):
            return "flagged" if flag else "labelled"
    return "kept"


def _flag(store: LabelStore, names: list[str], recipe: str, reason: str) -> None:
    """Withdraw the labels that this green run has given to these frames."""
    for name in names:
        label = store.label(name)
        if label and label.recipe == recipe and (mask := store.read(name)) is not None:
            store.put(name, mask, Origin.CHROMA, METHOD, reason, recipe)


def _why_none(nearest_mm: float, tolerance_mm: float) -> str:
    if nearest_mm > 1000:
        return "no frames can be paired: the same arms never report their joints in both runs"
    return (
        f"the runs are not one trajectory: the nearest pair of frames is {nearest_mm:.1f} mm "
        f"apart, and --tolerance is {tolerance_mm:g}"
    )
