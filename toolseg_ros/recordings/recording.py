"""What every kind of recording offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from toolseg_ros.recordings.survey import Survey
from toolseg_ros.stream.frame import Frame
from toolseg_ros.stream.layout import JointLayout

Eye: TypeAlias = Literal["left", "right"]


@dataclass(frozen=True)
class ReadOptions:
    """The choices that a recording cannot always make for itself."""

    image_topic: str | None = None
    """None takes the only camera, or the left eye of the only rig."""
    labels: str | None = None
    """A mask topic or a folder of masks. None looks in the usual places."""
    video_delay: float | None = None
    """Seconds by which a picture is older than its stamp. None: as the recording says, or 0."""
    side_by_side: Eye | None = None
    """The half to take from pictures that hold both eyes."""
    read_labels: bool = True
    """False treats the recording as unlabelled, which spares the decoding of its masks."""


class Recording(ABC):
    """A sequence of frames on disk. Opening one is quick, and reading one takes flat memory."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options

    @property
    def name(self) -> str:
        """A short name for tables and messages."""
        return self.path.resolve().name

    @property
    def camera(self) -> str | None:
        """The topic or the video file that the frames come from; None for a folder."""
        return None

    @property
    def rate(self) -> float | None:
        """Frames a second, or None where the recording does not say."""
        return None

    @property
    @abstractmethod
    def frame_count(self) -> int:
        """How many frames to expect; damaged ones may make it fewer."""

    @property
    @abstractmethod
    def label_count(self) -> int:
        """How many labels to expect."""

    @property
    def label_source(self) -> str | None:
        """The topic or the folder that the labels come from."""
        return None

    @property
    @abstractmethod
    def layout(self) -> JointLayout:
        """The joint channels that the recording holds, which may be none."""

    @abstractmethod
    def files(self) -> list[Path]:
        """List every file that `frames` reads, labels included."""

    @abstractmethod
    def frames(self, layout: JointLayout) -> Iterator[Frame]:
        """Yield the frames in order, with joints in `layout` and NaN for what is absent."""

    def surveyed_frames(self, survey: Survey) -> Iterator[Frame]:
        """Yield the frames, which may be none, while showing `survey` every timed stream."""
        return self.frames(self.layout) if self.frame_count else iter(())
