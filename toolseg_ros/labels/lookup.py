"""A recording's labels: its own, and those of its store laid over them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from toolseg_ros.arrays import Mask
from toolseg_ros.labels.annotation import Annotation
from toolseg_ros.labels.listing import frame_key, images_by_frame
from toolseg_ros.labels.manifest import Manifest
from toolseg_ros.labels.mask_folder import MaskFolder
from toolseg_ros.labels.provenance import SEGMENT, Label, Origin
from toolseg_ros.stream import Frame, Message, decode_mask, split_eyes


@dataclass(frozen=True)
class TopicLabels:
    """The masks on a bag's topic."""

    name: str
    count: int
    frames: Callable[[], Iterable[str]]
    """Reads the whole topic."""

    @property
    def label(self) -> Label:
        return Label(Origin.SIMULATED if self.name.startswith("/sim/") else Origin.UNKNOWN)


@dataclass(frozen=True)
class Labels:
    """Decides which label each frame has, and whether it counts."""

    folder: MaskFolder = field(default_factory=MaskFolder)
    topic: TopicLabels | None = None
    store: Manifest | None = None
    model_labels: bool = False
    chosen: bool = False
    """The user named the folder."""
    frames: Callable[[], Iterable[str]] | None = None
    """Lists the recording's frames, where that is quick."""
    classes: tuple[str, ...] = ()
    """The classes that are instruments, from `--class`."""
    half: str | None = None
    """The half that the frames show, of pictures that hold both eyes."""

    def __len__(self) -> int:
        """How many count."""
        if self.topic and not self.store:
            return self.topic.count
        return sum(map(self._counts, self.by_frame.values()))

    @property
    def left_out(self) -> int:
        """How many more would count with `model_labels`."""
        labels = self.by_frame if self.store else self._in_folder
        return sum(label.usable and not self._counts(label) for label in labels.values())

    @property
    def sources(self) -> list[str]:
        """The recording's own topic or folder, and then its store."""
        own = self.topic.name if self.topic else self.folder.source
        return list(filter(None, [own, self._stored.source]))

    @cached_property
    def own(self) -> dict[str, Label]:
        """The labels outside the store, by `frame_key`."""
        if self.topic:
            return dict.fromkeys(self.topic.frames(), self.topic.label)
        return self._in_folder

    @cached_property
    def by_frame(self) -> dict[str, Label]:
        """Each frame's label, by `frame_key`, whether or not it counts."""
        if self.store is None:
            return self.own
        paths = self._stored.paths
        found = {
            key: prevailing(self.store, key, self.own.get(key), paths.get(key))
            for key in {**self.own, **paths}
        }
        return {key: label for key, label in found.items() if label}

    @cached_property
    def counted(self) -> MaskFolder:
        """The files that count."""
        labels = self.by_frame if self.store else self._in_folder
        return MaskFolder({k: v.path for k, v in labels.items() if v.path and self._counts(v)})

    def files(self) -> list[Path]:
        """List the files that decide the labels."""
        return [*self.counted.files(), *([self.store.path] if self.store else [])]

    def takes_topic(self, name: str) -> bool:
        """Tell whether the topic's mask of this frame stands, unrejected and uncorrected."""
        label = self.by_frame.get(frame_key(name)) if self.store else None
        return label is None or (label.path is None and label.usable)

    def model_labelled(self, name: str) -> bool:
        """Tell whether the label that counts for this frame is a machine's."""
        key = frame_key(name)
        return key in self.counted.paths and self.by_frame[key].origin.machine_made

    def read(self, name: str, topic: Callable[[str], Mask | None] | None = None) -> Mask | None:
        """Decode the label of the frame `name`, if it has one that counts."""
        on_topic = topic(name) if topic else None  # Even if unused, or it would seem a stray.
        return on_topic if topic and self.takes_topic(name) else self.counted.read(name)

    def attach(self, frame: Frame, topic: Callable[[str], Message | None] | None = None) -> Frame:
        """Give a frame the label that counts for it, if there is one.

        `topic` finds a frame's message on the bag's mask topic. A `LabelError` ends the reading,
        while any other error means that this one label is unreadable.
        """
        message = topic(frame.name) if topic else None  # Even if unused, or it would seem a stray.
        if topic and self.takes_topic(frame.name):
            found = None if message is None else Annotation(decode_mask(message))
        else:
            found = self.counted.annotation(frame.name)
        if found is None:
            return frame
        (height, width), (rows, columns) = frame.rgb.shape[:2], found.mask.shape
        if self.half and columns / rows > 1.5 * width / height:  # It shows both eyes.
            found = found.map(lambda layer: split_eyes(layer)[self.half == "right"].copy())
        return replace(
            frame,
            label=found.mask,
            model_labelled=self.model_labelled(frame.name),
            parts=found.parts,
            ignore=found.ignore,
        )

    @cached_property
    def _stored(self) -> MaskFolder:
        stored = MaskFolder(images_by_frame(self.store.path.parent) if self.store else {})
        return stored.only(self.frames()) if stored and self.frames else stored

    @cached_property
    def _in_folder(self) -> dict[str, Label]:
        if self.folder.source is None:
            return {}
        manifest = Manifest(Path(self.folder.source))
        return {key: manifest.label(key, path) for key, path in self.folder.paths.items()}

    @cached_property
    def _wants_model_labels(self) -> bool:
        # To name the output of `toolseg segment` is to ask for a model's masks.
        methods = {label.method for label in self._in_folder.values()}
        return self.model_labels or (self.chosen and methods == {SEGMENT})

    def _counts(self, label: Label) -> bool:
        return label.usable and (self._wants_model_labels or not label.origin.machine_made)


def prevailing(store: Manifest, key: str, own: Label | None, path: Path | None) -> Label | None:
    """Choose between a frame's own label and the store's file: a machine's gives way."""
    if own and store.rejects_own(key):
        own = replace(own, rejected=True)
    stored = store.label(key, path) if path else None
    if stored is None or (own and stored.origin.machine_made and not own.origin.machine_made):
        return own
    return stored
