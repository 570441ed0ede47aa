"""Which recordings train, which are held out, and the joint layout that they call for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import Fingerprints
from toolseg_ros.models import ModelSpec
from toolseg_ros.recordings import Recording, check_own_labels, open_recording
from toolseg_ros.stream import DEFAULT_LAYOUT, JointLayout
from toolseg_ros.training.data.cache import SCORED_FRAMES, CachedRecording, Excerpt
from toolseg_ros.training.verdict import FEWEST_LABELS, FEWEST_TO_SPARE

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    """Recordings or long stretches on each side, as neighbouring frames are nearly the same."""

    training: list[CachedRecording]
    held_out: list[CachedRecording]

    @classmethod
    def load(
        cls,
        training: Sequence[Recording | Excerpt],
        held_out: Sequence[Recording | Excerpt],
        spec: ModelSpec,
        strict: bool = True,
    ) -> "Split":
        """Decode both sides. Unless `strict`, no held-out copy is refused, only left unscored."""
        sides = (
            [CachedRecording(each, spec.layout, spec.architecture.size) for each in side]
            for side in (training, held_out)
        )
        data = cls(*sides)
        data._keep_apart(set(spec.trained_on), strict)
        return data

    def _keep_apart(self, learnt: set[str], strict: bool) -> None:
        """Refuse a held-out copy of what is trained on now, or was when it gave `learnt`.

        A few shared frames, as of a robot at rest before a fixed camera, are only left unscored.
        """
        for held_out in self.held_out:
            looks = held_out.looks()
            sample = held_out.scored or range(0, len(looks), math.ceil(len(looks) / SCORED_FRAMES))
            digests = zip(held_out.labelled, held_out.digests, strict=True)
            shared = {frame for frame, each in digests if not learnt.isdisjoint(each)}
            if strict and 2 * len(shared.intersection(sample)) > len(sample):
                raise ToolsegError(
                    f"the --from model was trained on {held_out.path}, so it cannot be held out"
                )
            for other in self.training:
                seen = Fingerprints(b"".join(other.looks()))
                shared |= {frame for frame in sample if looks[frame] in seen}
                if strict and 2 * len(shared.intersection(sample)) > len(sample):
                    raise ToolsegError(
                        f"{held_out.path} shows the same pictures as {other.path}, which is "
                        "trained on, so it cannot be held out: hold out another recording"
                    )
            held_out.scored = [frame for frame in held_out.scored if frame not in shared]


def split(
    recordings: Sequence[Recording], val: Sequence[Recording], needs_labels: bool, share: float
) -> tuple[list[Recording], list[Recording]]:
    """Hold out `val`, or else the last `share` of the recordings that could be scored.

    Model-labelled frames are added on the training side only.
    """
    if leaks := overlapping(val, recordings):
        raise ToolsegError(f"{leaks[0]} is given both for training and with --val")
    check_own_labels([*recordings, *val])
    for recording in val:
        if needs_labels and not recording.label_count:
            but = " but model-labelled ones" if recording.labels.left_out else ""
            raise ToolsegError(f"{recording.path} has no labels{but}, so --val cannot score it")
    usable = [each for each in recordings if each.label_count or not needs_labels]
    paths = list(dict.fromkeys(each.path for each in usable))  # Two eyes stay on one side.
    held_out = list(val)
    if not val and share and len(paths) > 1:
        last = paths[-max(1, round(share * len(paths))) :]
        held_out = [each for each in usable if each.path in last]
    training = [with_model_labels(each) for each in recordings if each not in held_out]
    if needs_labels and not any(each.label_count for each in training):
        raise ToolsegError(
            f"no labels in {', '.join(str(each.path) for each in recordings)}: training needs "
            "`toolseg label`, a ground_truth folder, a mask topic or --labels for a recording"
        )
    return training, held_out


def split_off_stretch(recordings: Sequence[Recording]) -> tuple[list[Recording], list[Recording]]:
    """Hold out the end of the recording that has most labels, if it has enough to spare some."""
    fullest = max(recordings, key=lambda each: each.label_count)
    cut = stretch_start([*map(fullest.has_label, fullest.names)] if fullest.label_count else [])
    if cut is None:
        return list(recordings), []
    training = [
        each.stretch(each.numbers[:cut]) if each.path == fullest.path else each
        for each in recordings
    ]
    eyes = [each for each in recordings if each.path == fullest.path]
    return training, [each.stretch(each.numbers[cut:]) for each in eyes]


def stretch_start(labelled: Sequence[bool]) -> int | None:
    """Place a cut midway between the last fifth of the labels and the others, if there are many."""
    places = [place for place, has_label in enumerate(labelled) if has_label]
    if len(places) < FEWEST_TO_SPARE:
        return None
    spared = max(FEWEST_LABELS, round(HELD_OUT_SHARE * len(places)))
    return (places[-spared - 1] + places[-spared] + 1) // 2


def overlapping(scored: Sequence[Recording], training: Sequence[Recording]) -> list[Path]:
    """List the scored recordings that share a file with those trained on."""
    files = {path.resolve() for recording in training for path in recording.files()}
    return [each.path for each in scored if files.intersection(map(Path.resolve, each.files()))]


def with_model_labels(recording: Recording) -> Recording:
    """Open a recording again, if that adds labels that a machine made."""
    if not recording.labels.left_out:
        return recording
    again = open_recording(recording.path, replace(recording.options, model_labels=True))
    again.name = recording.name  # It may say which eye this is.
    return again


def choose_layout(recordings: Sequence[Recording]) -> JointLayout:
    """Take the joint positions that the recordings hold: the PSMs in order, then the ECM."""
    found = (channel for each in recordings for channel in each.layout.channels)
    positions = [channel for channel in found if not channel.endswith("/velocity")]
    return JointLayout.in_usual_order(positions) if positions else DEFAULT_LAYOUT
