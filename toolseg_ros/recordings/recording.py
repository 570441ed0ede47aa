"""What every kind of recording offers, and the one loop that turns any of them into frames."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.errors import ToolsegError, counted
from toolseg_ros.labels import Labels, MaskFolder, StorePlace, TopicLabels, frame_key
from toolseg_ros.recordings.inspect.survey import Survey
from toolseg_ros.recordings.joint_table import JointTable
from toolseg_ros.recordings.reading import Arrival, JointMessage, Picture, Reading, Wanted
from toolseg_ros.stream import Eye, Frame, FrameStream, JointLayout, SideBySideWatch, join_eyes

EYES: tuple[Eye, Eye] = ("left", "right")


@dataclass(frozen=True)
class ReadOptions:
    """The choices that a recording cannot always make for itself."""

    image_topic: str | None = None
    """None takes the only camera, or the left eye of the only rig."""
    labels: str | None = None
    """A mask topic or a folder of masks. None looks in the usual places."""
    video_delay: float | None = None
    """Seconds by which a picture is older than its stamp. None: as the recording says, or 0."""
    side_by_side: Literal["left", "right", "both", "none"] | None = None
    """The eye to take from pictures that hold two. `both` and `none` keep them whole, but only
    `both` has `Recording.split` cut them. None refuses such pictures."""
    read_labels: bool = True
    """False treats the recording as unlabelled, which spares the decoding of its masks."""
    model_labels: bool = False
    """True also reads the labels that a machine made."""
    classes: tuple[str, ...] = ()
    """The classes that are instruments, by name or value, where masks hold several."""
    frames: range | None = None
    """The frames to read, counted from 0. They keep their names. None reads all."""


def parse_frames(typed: str) -> range:
    """Read the FIRST:STOP of `--frames`."""
    match = re.fullmatch(r"\s*(\d{0,12})\s*:\s*(\d{0,12})\s*", typed)
    if not match or not (frames := range(int(match[1] or 0), int(match[2] or sys.maxsize))):
        raise ToolsegError(f"--frames takes FIRST:STOP, such as 300:900 or 300:, not {typed}")
    return frames


class Recording(ABC):
    """A sequence of frames on disk. Opening one is quick, and reading one takes flat memory."""

    _halves = EYES
    """The halves of a side-by-side picture that hold the left and the right eye."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options

    @cached_property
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
    def eyes(self) -> tuple[Eye | None, ...]:
        """The eyes that `split` gives: left and right if both were asked for, else just None."""
        return EYES if self.options.side_by_side == "both" else (None,)

    @property
    def half(self) -> Eye | None:
        """The half of each picture that the frames show, or None for all of it."""
        eye = self.options.side_by_side
        return self._halves[EYES.index(eye)] if eye in EYES else None

    def stretch(self, numbers: range) -> "Recording":
        """View only these frames, without opening the recording again."""
        part = copy(self)
        part.options = replace(self.options, frames=numbers)
        vars(part).pop("names", None)
        return part

    def split(self, frame: Frame) -> tuple[Frame, ...]:
        """Cut one of the frames into one for each of `eyes`."""
        return tuple(map(frame.half, self._halves)) if len(self.eyes) == 2 else (frame,)

    def join(self, images: Sequence[Mask | Rgb], width: int) -> Mask | Rgb:
        """Put an image of each of `eyes` back where that eye lies in a frame `width` wide."""
        if len(images) == 1:
            return images[0]
        left, right = images if self._halves == EYES else reversed(images)
        return join_eyes(left, right, width)

    def left_edges(self, width: int) -> list[int]:
        """List the column at which each of `eyes` begins in a frame `width` wide."""
        halves = self._halves if len(self.eyes) == 2 else ["left"]
        return [width - width // 2 if half == "right" else 0 for half in halves]

    @property
    def numbers(self) -> range:
        """The places, in the whole recording, of the frames that are read."""
        whole, chosen = range(self._length), self.options.frames
        if chosen is None or not whole:
            return whole
        if not (numbers := whole[chosen.start : chosen.stop : chosen.step]):
            raise ToolsegError(
                f"--frames starts at {chosen.start}, but {self.path} has only "
                f"{counted(len(whole), 'frame')}, counted from 0"
            )
        return numbers

    @property
    def frame_count(self) -> int:
        """How many frames to expect; damaged ones may make it fewer."""
        return len(self.numbers)

    @cached_property
    def names(self) -> list[str]:
        """The names of the frames that are read. To list a bag's takes a pass over it."""
        if (known := self._frame_names) is not None:
            return list(map(list(known).__getitem__, self.numbers))
        names: list[str] = []

        def turn_down(name: str) -> bool:
            names.append(name)
            return False

        list(self.frames(JointLayout(()), turn_down))
        return names

    @property
    @abstractmethod
    def store_place(self) -> StorePlace:
        """Where `toolseg label` keeps this recording's labels."""

    @cached_property
    def labels(self) -> Labels:
        """The labels, and where each came from."""
        if not self.options.read_labels:
            return Labels(half=self.half, as_shown=self._as_shown)
        own = self._own_labels()
        return Labels(
            folder=own if isinstance(own, MaskFolder) else MaskFolder(),
            topic=own if isinstance(own, TopicLabels) else None,
            store=self.store_place.existing(),
            model_labels=self.options.model_labels,
            chosen=self.options.labels is not None and isinstance(own, MaskFolder),
            frames=self._frame_names,
            classes=self.options.classes,
            half=self.half,
            as_shown=self._as_shown,
        )

    @property
    def label_count(self) -> int:
        """How many labels to expect."""
        if self.options.frames is None or not self.frame_count or not self.labels:
            return len(self.labels)
        return sum(map(self.has_label, self.names))

    def quick_frames(self) -> set[str] | None:
        """Name frames from all over the recording that are quick to reach. None means any."""
        return None

    def has_label(self, name: str) -> bool:
        """Tell whether the frame `name` will come with a label, without reading that."""
        label = self.labels.by_frame.get(key := frame_key(name))
        return key in self.labels.counted.paths or bool(label and label.usable and not label.path)

    @property
    def label_source(self) -> str | None:
        """The topic or the folder that the labels come from."""
        return next(iter(self.labels.sources), None)

    @cached_property
    def joint_table(self) -> JointTable:
        """The joint values that come ready, one row a frame. A bag has topics instead."""
        return JointTable()

    @property
    def layout(self) -> JointLayout:
        """The joint channels that the recording holds, which may be none."""
        return self.joint_table.layout

    @abstractmethod
    def files(self) -> list[Path]:
        """List every file that belongs to the recording, labels included."""

    def frames(self, layout: JointLayout, only: Wanted | None = None) -> Iterator[Frame]:
        """Yield the frames in order, with joints in `layout` and NaN for what is absent.

        Those that `only` turns down are passed over, as cheaply as the format allows.
        """
        return self._read(layout, Reading(only, numbers=self.options.frames))

    def surveyed_frames(self, survey: Survey) -> Iterator[Frame]:
        """Yield the frames, which may be none, while showing `survey` every timed stream."""
        reading = Reading(survey=survey, numbers=self.options.frames)
        return self._read(self.layout, reading) if self.frame_count else iter(())

    @property
    @abstractmethod
    def _length(self) -> int:
        """How many frames the whole recording has."""

    @abstractmethod
    def _arrivals(self, reading: Reading) -> Iterator[Arrival]:
        """Yield the pictures and the joint messages, in the order in which they were recorded."""

    @abstractmethod
    def _own_labels(self) -> MaskFolder | TopicLabels:
        """Find the labels that the user chose, or else the first in the usual places."""

    @property
    def _frame_names(self) -> Collection[str] | None:
        """The frames' names, if those need no pass over the recording."""
        return None

    @property
    def _as_shown(self) -> Callable[[Mask], Mask] | None:
        """What turns or stretches a stored picture into its frame, if anything does."""
        return None

    def _read(self, layout: JointLayout, reading: Reading) -> Iterator[Frame]:
        # Where no topic adds to the table, there is nothing to align.
        table = self.joint_table if self.layout == self.joint_table.layout else None
        stream = FrameStream(JointLayout(()) if table else layout, self.options.video_delay or 0.0)
        watch, any_frame = SideBySideWatch(), False
        arrivals = self._arrivals(reading)
        if reading.numbers is not None and self.frame_count:
            arrivals = _up_to(reading.numbers.stop, arrivals)
        for item in arrivals:
            if isinstance(item, JointMessage):
                stream.add_joints(item.topic, item.msg, item.arrival_ns)
                continue
            pending = stream.receive(item.name, item.image, item.stamp_ns, item.arrival_ns)
            if item.image is None:
                stream.windows.cut()
                any_frame = True
                continue
            if table:
                pending = pending._replace(
                    joints=table.joints(item.name, layout), arm_joints=table.arm_joints(item.name)
                )
            decode = partial(stream.frame, pending)
            if frame := reading.attempt("image", item.file or item.name, decode):
                any_frame = True
                self._check_eyes(frame, watch, reading.survey)
                if reading.survey and self.camera:
                    self._show(reading.survey, self.camera, frame, stream)
                yield self._labelled(frame, item, reading)
        reading.finish(self.path, any_frame)

    def _check_eyes(self, frame: Frame, watch: SideBySideWatch, survey: Survey | None) -> None:
        if self.options.side_by_side or not watch.sees(frame.rgb):
            return
        if survey is None:
            raise ToolsegError(
                f"{self.path} shows two eyes side by side (frame {frame.name}): choose with "
                "--side-by-side left, right or both, or with none if it is one picture"
            )
        survey.side_by_side = True

    def _show(self, survey: Survey, camera: str, frame: Frame, stream: FrameStream) -> None:
        survey.add_picture(camera, frame.stamp_ns, frame.rgb)
        if self.joint_table.rows:
            values = zip(self.layout.channels, frame.joints.tolist(), strict=True)
            survey.add_joints(frame.stamp_ns, dict(values))
        else:
            survey.add_conditions(stream.aligner)

    def _labelled(self, frame: Frame, picture: Picture, reading: Reading) -> Frame:
        frame = frame.half(half) if (half := self.half) else frame
        attach = partial(self.labels.attach, frame, picture.mask)
        return reading.attempt("label", frame.name, attach) or frame


def _up_to(pictures: int, arrivals: Iterator[Arrival]) -> Iterator[Arrival]:
    """End after this many pictures, so that the rest of a long bag is never read."""
    for item in arrivals:
        yield item
        if not (pictures := pictures - isinstance(item, Picture)):
            return
