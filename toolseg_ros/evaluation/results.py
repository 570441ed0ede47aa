"""The scores of an evaluation, and their JSON form."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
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
    model_labelled: bool = False


@dataclass(frozen=True)
class RecordingResult:
    """One recording, which has at least one labelled frame."""

    name: str
    path: Path
    frames: list[ScoredFrame]
    worst: list[BadFrame]
    """Of the clean frames."""
    model_labelled_left_out: int = 0

    @property
    def model_labelled_scored(self) -> int:
        """How many of the frames were scored against a machine's label."""
        return sum(frame.model_labelled for frame in self.frames)

    def summary(self, condition: str = CLEAN) -> Summary:
        """Summarise the frames under one condition."""
        return summarise(frame.scores[condition] for frame in self.frames)


@dataclass(frozen=True)
class Evaluation:
    """One model on one or more recordings, all under the same conditions."""

    model: str
    device: str
    recordings: Sequence[RecordingResult]

    @property
    def conditions(self) -> list[str]:
        """Clean first."""
        return list(self.recordings[0].frames[0].scores)

    @property
    def names(self) -> list[str]:
        """The recordings' names, or their paths where two have the same name."""
        names = [result.name for result in self.recordings]
        return [str(r.path) if names.count(r.name) > 1 else r.name for r in self.recordings]

    @property
    def model_labelled_left_out(self) -> int:
        return sum(result.model_labelled_left_out for result in self.recordings)

    @property
    def model_labelled_scored(self) -> int:
        return sum(result.model_labelled_scored for result in self.recordings)

    @property
    def label_note(self) -> str:
        """What became of model-labelled frames, if there are any."""
        if scored := self.model_labelled_scored:
            return (
                f"Model-labelled frames in these scores: {scored}. "
                "They show agreement with a machine, not accuracy."
            )
        if left_out := self.model_labelled_left_out:
            return f"Model-labelled frames left out: {left_out}. --model-labels scores them too."
        return ""

    def summary(self, condition: str = CLEAN) -> Summary:
        """Summarise the frames of all recordings, pooled."""
        return summarise(f.scores[condition] for result in self.recordings for f in result.frames)

    def to_json(self) -> str:
        """Write the clean figures at the top of each level, and the others below `under`."""
        recordings = [
            {
                "name": name,
                "path": str(result.path),
                **self._figures(result),
                "frames": [{"name": f.name, **asdict(f.scores[CLEAN])} for f in result.frames],
            }
            for name, result in zip(self.names, self.recordings, strict=True)
        ]
        document = {
            "format": "toolseg-evaluation",
            "version": JSON_VERSION,
            "model": self.model,
            "device": self.device,
            **self._figures(self),
            "recordings": recordings,
        }
        return json.dumps(document, indent=2, allow_nan=False) + "\n"

    def _figures(self, part: "RecordingResult | Evaluation") -> dict[str, object]:
        under = {condition: asdict(part.summary(condition)) for condition in self.conditions[1:]}
        return {
            **asdict(part.summary()),
            "model_labelled_left_out": part.model_labelled_left_out,
            "model_labelled_scored": part.model_labelled_scored,
            "under": under,
        }
