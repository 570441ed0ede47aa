"""A recording's labels: its own, and those of its store laid over them."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from toolseg_ros.arrays import Mask, Rgb
from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labels.annotation import Annotation, LabelError
from toolseg_ros.labels.listing import frame_key, has_suffix, images_by_frame
from toolseg_ros.labels.manifest import LOSSY_SUFFIXES, Manifest
from toolseg_ros.labels.mask_folder import MaskFolder, classes_in, read_label
from toolseg_ros.labels.masks import ClassChoice, decode_classes, decode_layer, decode_mask
from toolseg_ros.labels.origins import SEGMENT, Label, Origin, pixel_digest
from toolseg_ros.labels.store import LabelStore
from toolseg_ros.outputs import is_store
from toolseg_ros.stream import Frame, Message, one_eye

logger = logging.getLogger(__name__)


class LabelMessages(NamedTuple):
    """One frame's mask on a bag's topic, and its layers on the topics below that one."""

    mask: Message
    layers: Mapping[str, Message]


@dataclass(frozen=True)
class TopicLabels:
    """The masks on a bag's topic."""

    name: str
    count: int
    frames: Callable[[], Iterable[str]]
    """Reads the whole topic."""
    messages: Callable[[], Iterable[Message]]

    @property
    def label(self) -> Label:
        return Label(Origin.SIMULATED if self.name.startswith("/sim/") else Origin.UNKNOWN)


@dataclass(frozen=True)
class Labels:
    """Decides which label each frame has and whether it counts, and reads it or refuses."""

    folder: MaskFolder = field(default_factory=MaskFolder)
    topic: TopicLabels | None = None
    store: Manifest | None = None
    model_labels: bool = False
    chosen: bool = False
    """The user named the folder. The store then only tells which of its masks are drafts."""
    frames: Collection[str] | None = None
    """The names of the recording's frames, where those are quick to list."""
    classes: tuple[str, ...] = ()
    """The classes that are instruments, from `--class`."""
    half: str | None = None
    """The half that the frames show, of pictures that hold both eyes."""
    as_shown: Callable[[Mask], Mask] | None = None
    """Turns and stretches a picture as it is stored in a video into the frame that is shown."""
    _choices: dict[Path | None, ClassChoice] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        """How many count."""
        if self.topic and not self.store:
            return self.topic.count
        return sum(map(self._counts, self.by_frame.values()))

    @property
    def left_out(self) -> int:
        """How many more would count with `model_labels`."""
        return sum(label.usable and not self._counts(label) for label in self._listed.values())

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
        labels = self.folder.labels()
        if self.store:
            store = LabelStore(self.store)
            for key in labels.keys() & self.store.history.keys():
                if _is_saved_again(store, key, labels[key]):
                    labels[key] = replace(labels[key], origin=Origin.DRAFT)
        if drafts := [key for key, label in labels.items() if label.origin is Origin.DRAFT]:
            logger.warning(
                f"{len(drafts)} of the masks in {self.folder.source} are still a model's drafts, "
                f"and no labels ({some(drafts)}): see `toolseg label import --checked`"
            )
        return labels

    @cached_property
    def by_frame(self) -> dict[str, Label]:
        """Each frame's label, by `frame_key`, whether or not it counts."""
        if self.store is None or self.chosen:
            return self.own
        store = LabelStore(self.store, self.own)
        found = {key: store.label(key) for key in self.own | self._stored.paths}
        return {key: label for key, label in found.items() if label}

    @cached_property
    def counted(self) -> MaskFolder:
        """The files that count."""
        return MaskFolder(
            {k: v.path for k, v in self._listed.items() if v.path and self._counts(v)}
        )

    def files(self) -> list[Path]:
        """List the files that decide the labels, whether or not those count."""
        layers = [path for label in self._listed.values() for path in label.layers.values()]
        masks = [*self.folder.paths.values(), *self._stored.paths.values()]
        return [*masks, *filter(Path.exists, layers), *([self.store.path] if self.store else [])]

    def tied_by_name(self, names: Iterable[str]) -> set[Path]:
        """Return the masks that these frames would take with no proof that they show them."""
        keys = self.counted.paths.keys() & map(frame_key, names)
        return {self.counted.paths[key] for key in keys if not self._listed[key].picture}

    def attach(self, frame: Frame, sent: LabelMessages | None) -> Frame:
        """Give a frame the label that counts for it, if there is one.

        `sent` is the frame's label on the bag's topics. A `LabelError` ends the reading,
        while any other error means that this one label is unreadable.
        """
        key = frame_key(frame.name)
        label = self._listed.get(key)
        if label and key in self.counted.paths:
            check_picture(label, frame)
            found = self.read_file(label, frame.rgb)
        elif self.topic and sent and (not label or (label.usable and not label.path)):
            label, choice = self.topic.label, self._choice(None, self.topic.messages)
            with _naming(f"{self.topic.name}, at {frame.name}"):
                is_exact = label.origin is Origin.SIMULATED
                found = choice.annotation(decode_classes(sent.mask), is_exact)
                found = found.with_layers({k: decode_layer(k, v) for k, v in sent.layers.items()})
                found = self.fit(found, frame.rgb.shape)
        else:
            return frame
        layers: dict[str, Any] = found.layers
        return replace(frame, label=found.mask, model_labelled=label.origin.machine_made, **layers)

    def read(self, name: str) -> Mask | None:
        """Decode the file that counts for a frame, where its picture is not at hand."""
        key = frame_key(name)
        return self.read_file(self._listed[key]).mask if key in self.counted.paths else None

    def read_file(self, label: Label, rgb: Rgb | None = None) -> Annotation:
        """Decode a label that is a file, and fit it to its picture."""
        assert label.path
        folder = label.path.parent
        choice = self._choice(folder, lambda: images_by_frame(folder).values())
        with _naming(label.path):
            found = read_label(label, choice)
            if self.as_shown and not label.picture and is_store(folder):
                found = found.map(self.as_shown)  # toolseg 0.3 labelled the stored pictures.
            # A fingerprint knows its picture, even after a conversion has stretched it.
            is_proven = label.picture and label.as_written
            return found if rgb is None or is_proven else self.fit(found, rgb.shape)

    def fit(self, found: Annotation, shape: tuple[int, ...]) -> Annotation:
        """Take the frame's eye, and refuse what only stretching would fit to a frame of `shape`."""
        for form in [found, *([found.map(self.as_shown)] if self.as_shown else [])]:
            if (eye := form.map(lambda layer: one_eye(layer, shape, self.half))).fits(shape):
                return eye
        (rows, columns), (height, width) = found.mask.shape, shape[:2]
        if found.fits((width, height)):
            cause = "is it transposed, or cropped?"
        elif found.fits((2 * height, width)):
            cause = "if the masks show one eye, say which with --side-by-side left or right"
        else:
            cause = "a mask may have any resolution, but must not be cropped or stretched"
        raise LabelError(f"it is {columns}x{rows}, and its frame {width}x{height}: {cause}")

    @property
    def _listed(self) -> dict[str, Label]:
        """`by_frame`, but for a topic that no store overrides: that is slow to list."""
        return {} if self.topic and not self.store else self.by_frame

    @cached_property
    def _stored(self) -> MaskFolder:
        if self.store is None or self.chosen:
            return MaskFolder()
        stored = MaskFolder(images_by_frame(self.store.folder))
        return stored if self.frames is None else stored.only(self.frames, decorated=False)

    @cached_property
    def _wants_model_labels(self) -> bool:
        # To name the output of `toolseg segment` is to ask for a model's masks.
        asked = self.chosen and {label.method for label in self.own.values()} == {SEGMENT}
        return self.model_labels or asked

    def _counts(self, label: Label) -> bool:
        return label.usable and (self._wants_model_labels or not label.origin.machine_made)

    def _choice(
        self, source: Path | None, masks: Callable[[], Iterable[Path | Message]]
    ) -> ClassChoice:
        new = ClassChoice(self.classes, lambda: classes_in(masks()))
        return self._choices.setdefault(source, new)


def check_picture(label: Label, frame: Frame) -> None:
    """Refuse a label that was made for another picture than the frame's."""
    if label.path and not label.shows(frame.rgb):
        raise LabelError(
            f"{label.path} was made for another picture than frame {frame.name}: if it belongs to "
            f"another recording, or an earlier one of this name, move {label.path.parent.name} "
            "away. `toolseg label review` shows which labels fit"
        )


@contextmanager
def _naming(source: object) -> Iterator[None]:
    try:
        yield
    except LabelError as fault:
        raise LabelError(f"{source}: {fault}") from None


def _is_saved_again(store: LabelStore, key: str, label: Label) -> bool:
    """Tell a copy of one of the store's drafts, from which a paint program has dropped the mark."""
    entries = store.manifest.files_of(key)
    if label.path and not label.as_written and any(e.origin.machine_made for e in entries):
        with suppress(ToolsegError, OSError):
            mask = decode_mask(label.path.read_bytes())
            vouched = {entry.pixels for entry in entries if not entry.origin.machine_made}
            # Anyone's empty mask equals a model's empty one.
            if mask.any() and pixel_digest(mask) not in vouched:
                return store.machine_made(key, mask, not has_suffix(label.path, LOSSY_SUFFIXES))
    return False
