"""The recordings that the table is trained and scored on, and what identifies them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolseg_ros.digests import digest_files
from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation import check_labelled
from toolseg_ros.recordings import ReadOptions, Recording, open_recordings
from toolseg_ros.training.dataset import overlapping


@dataclass(frozen=True)
class Source:
    """A recording, in a form that can be sent to another process."""

    path: Path
    options: ReadOptions
    digest: str
    """Of its contents, so that results still hold when the data moves to another machine."""
    frames: int
    labels: int
    has_joints: bool

    @classmethod
    def of(cls, recording: Recording) -> "Source":
        counts = recording.frame_count, recording.label_count
        digest = digest_files(recording.files())
        return cls(recording.path, recording.options, digest, *counts, len(recording.layout) > 0)

    def open(self) -> Recording:
        return open_recordings([self.path], self.options)[0]


@dataclass(frozen=True)
class Data:
    """No recording is on both sides."""

    training: list[Source]
    scored: list[Source]

    @classmethod
    def survey(cls, training: Sequence[Path], scored: Sequence[Path], how: ReadOptions) -> "Data":
        """Open and check every recording. A machine's labels count in training only."""
        learnt = open_recordings(training, replace(how, model_labels=True))
        judged = open_recordings(scored, how)
        for recording in judged:
            check_labelled(recording)
        if not any(recording.label_count for recording in learnt):
            check_labelled(learnt[0])
        sides = [{each.digest: each for each in map(Source.of, side)} for side in (learnt, judged)]
        copies = [each.path for digest, each in sides[1].items() if digest in sides[0]]
        if leaks := overlapping(judged, learnt) + copies:
            raise ToolsegError(f"{leaks[0]} is to be scored, but it or a copy is also in --train")
        return cls(*(list(side.values()) for side in sides))

    @property
    def has_joints(self) -> bool:
        """Whether there are joints to learn from, and every scored recording has some."""
        trained = any(each.has_joints for each in self.training)
        return trained and all(each.has_joints for each in self.scored)

    def identity(self) -> dict[str, object]:
        """Return what a result must have in common with this data to count."""
        return {
            "training recordings": [each.digest for each in self.training],
            "scored recordings": [each.digest for each in self.scored],
            "reading options": vars(self.scored[0].options),
        }
