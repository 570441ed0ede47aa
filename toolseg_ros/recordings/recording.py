"""What every kind of recording offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

from toolseg_ros.labels import Labels, MaskFolder, StorePlace, TopicLabels
from toolseg_ros.recordings.survey import Survey
from toolseg_ros.stream import Frame, JointLayout

Eye: TypeAlias = Literal["left", "right"]

Wanted: TypeAlias = Callable[[str], bool]
"""Asked once for each frame's name, in order."""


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
    model_labels: bool = False
    """True also reads the labels that a machine made."""
    classes: tuple[str, ...] = ()
    """The classes that are instruments, by name or value, where masks hold several."""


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

    def has_topic(self, name: str) -> bool:
        """Tell whether `name` is one of the recording's image topics."""
        return False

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
    def store_place(self) -> StorePlace:
        """Where `toolseg label` keeps this recording's labels."""

    @cached_property
    def labels(self) -> Labels:
        """The labels, and where each came from."""
        if not self.options.read_labels:
            return Labels()
        own = self._own_labels()
        chosen = self.options.labels is not None and isinstance(own, MaskFolder)
        return Labels(
            folder=own if isinstance(own, MaskFolder) else MaskFolder(),
            topic=own if isinstance(own, TopicLabels) else None,
            store=None if chosen else self.store_place.existing(),
            model_labels=self.options.model_labels,
            chosen=chosen,
            frames=self._frame_names(),
            classes=self.options.classes,
            half=self.options.side_by_side,
        )

    @property
    def label_count(self) -> int:
        """How many labels to expect."""
        return len(self.labels)

    @property
    def label_source(self) -> str | None:
        """The topic or the folder that the labels come from."""
        return next(iter(self.labels.sources), None)

    @property
    @abstractmethod
    def layout(self) -> JointLayout:
        """The joint channels that the recording holds, which may be none."""

    @abstractmethod
    def files(self) -> list[Path]:
        """List every file that `frames` reads, labels included."""

    @abstractmethod
    def frames(self, layout: JointLayout, only: Wanted | None = None) -> Iterator[Frame]:
        """Yield the frames in order, with joints in `layout` and NaN for what is absent.

        Those that `only` turns down are passed over, as cheaply as the format allows.
        """

    def surveyed_frames(self, survey: Survey) -> Iterator[Frame]:
        """Yield the frames, which may be none, while showing `survey` every timed stream."""
        return self.frames(self.layout) if self.frame_count else iter(())

    @abstractmethod
    def _own_labels(self) -> MaskFolder | TopicLabels:
        """Find the labels that the user chose, or else the first in the usual places."""

    def _frame_names(self) -> Callable[[], Iterable[str]] | None:
        """Return what lists the frames, if that needs no pass over the recording."""
        return None
