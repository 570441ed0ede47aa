"""The scores of an evaluation, and their JSON form."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from toolseg_ros.evaluation.conditions import CLEAN
from toolseg_ros.evaluation.metrics import FrameScore, Summary, summarise
from toolseg_ros.evaluation.worst_frames import BadFrame

JSON_VERSION = 1


class ScoredFrame(NamedTuple):
    """A labelled frame: its place among all the recording's frames, and a score by condition."""

    number: int
    name: str
    scores: dict[str, FrameScore]
    model_labelled: bool
    trained_on: bool


@dataclass(frozen=True)
class Scored:
    """At least one labelled frame, all under the same conditions."""

    name: str
    frames: list[ScoredFrame]
    model_labelled_left_out: int

    @property
    def conditions(self) -> list[str]:
        """Clean first."""
        return list(self.frames[0].scores)

    @property
    def model_labelled_scored(self) -> int:
        """How many of the frames were scored against a machine's label."""
        return sum(frame.model_labelled for frame in self.frames)

    @property
    def trained_on_frames(self) -> int:
        """How many of the frames the model has learnt from."""
        return sum(frame.trained_on for frame in self.frames)

    @property
    def labels_equal_to_masks(self) -> int:
        """How many labels, of no known machine, are the model's own mask in every pixel."""
        return sum(f.scores[CLEAN].iou == 100 and not f.model_labelled for f in self.frames)

    def summary(self, condition: str = CLEAN) -> Summary:
        """Summarise the frames under one condition."""
        return summarise(frame.scores[condition] for frame in self.frames)

    def figures(self) -> dict[str, object]:
        """Give the clean figures at the top, and the others below `under`."""
        return {
            **asdict(self.summary()),
            "model_labelled_left_out": self.model_labelled_left_out,
            "model_labelled_scored": self.model_labelled_scored,
            "trained_on_frames": self.trained_on_frames,
            "labels_equal_to_masks": self.labels_equal_to_masks,
            "under": {name: asdict(self.summary(name)) for name in self.conditions[1:]},
        }


@dataclass(frozen=True)
class RecordingResult(Scored):
    """The frames of one recording."""

    path: Path
    worst: list[BadFrame]
    """Of the clean frames."""


class Evaluation:
    """One model on one or more recordings."""

    def __init__(self, model: str, device: str, recordings: Sequence[RecordingResult]) -> None:
        self.model, self.device = model, device
        names = [result.name for result in recordings]
        self.recordings = [
            replace(result, name=str(result.path.parent / result.name))
            if names.count(result.name) > 1
            else result
            for result in recordings
        ]
        """Named by their paths where two have the same name."""
        left_out = sum(result.model_labelled_left_out for result in recordings)
        self.overall = Scored("overall", [f for each in recordings for f in each.frames], left_out)

    def to_json(self) -> str:
        """Write the overall figures, each recording's, and the clean scores of every frame."""
        recordings = [
            {
                "name": result.name,
                "path": str(result.path),
                **result.figures(),
                "frames": [
                    {
                        "name": frame.name,
                        **asdict(frame.scores[CLEAN]),
                        "trained_on": frame.trained_on,
                    }
                    for frame in result.frames
                ],
            }
            for result in self.recordings
        ]
        document = {
            "format": "toolseg-evaluation",
            "version": JSON_VERSION,
            "model": self.model,
            "device": self.device,
            **self.overall.figures(),
            "recordings": recordings,
        }
        return json.dumps(document, indent=2, allow_nan=False) + "\n"
