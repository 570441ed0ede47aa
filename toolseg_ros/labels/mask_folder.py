"""Labels kept as a folder of masks, each named after its frame."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labels.annotation import Annotation, LabelError
from toolseg_ros.labels.listing import frame_key, images_by_frame
from toolseg_ros.labels.manifest import LABEL_FOLDERS, Manifest
from toolseg_ros.labels.masks import ClassChoice, ClassMap, decode_classes, decode_layer
from toolseg_ros.labels.names import frame_of
from toolseg_ros.labels.origins import Label
from toolseg_ros.stream import Message
from toolseg_ros.validation import MIB, check_size

LARGEST_IMAGE = 256 * MIB

_STAMP = re.compile(r"\d{9,}(_\d+)?")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MaskFolder:
    """Mask files by `frame_key`. It is empty, and false, for a recording that has none."""

    paths: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def find(cls, chosen: str | None, usual: Iterable[Path]) -> "MaskFolder":
        """Take the folder that the user chose, or else the first usual one that holds masks."""
        if chosen is None:
            files = next(filter(None, map(images_by_frame, usual)), {})
            return cls(files)._keyed(_STAMP.fullmatch)  # A bag cannot list its frames quickly.
        folder = Path(chosen).expanduser()
        if not folder.is_dir():
            raise ToolsegError(f"--labels {chosen}: no such folder")
        masks = cls.find(None, [folder, *inside(folder)])
        if not masks:
            raise ToolsegError(f"--labels {chosen}: the folder holds no mask images")
        return masks

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def source(self) -> str | None:
        """The folder, or None if there are no masks."""
        return next((str(path.parent) for path in self.paths.values()), None)

    def labels(self) -> dict[str, Label]:
        """Describe each mask."""
        if self.source is None:
            return {}
        manifest = Manifest(Path(self.source))
        return {key: manifest.label(key, path) for key, path in self.paths.items()}

    def only(self, names: Iterable[str], decorated: bool = True) -> "MaskFolder":
        """Keep the masks of these frames, and warn of those that match none."""
        keys = set(map(frame_key, names))
        paths = (self._keyed(keys.__contains__) if decorated else self).paths
        if strays := [path.name for key, path in paths.items() if key not in keys]:
            logger.warning(
                f"{len(strays)} of {len(self)} masks in {self.source} match no frame "
                f"({some(strays)})"
            )
        return MaskFolder({key: path for key, path in paths.items() if key in keys})

    def _keyed(self, is_frame: Callable[[str], object]) -> "MaskFolder":
        paths: dict[str, Path] = {}
        for key, path in self.paths.items():
            frame = key if is_frame(key) else frame_of(path.name, is_frame) or key
            if (first := paths.setdefault(frame, path)) != path:
                raise LabelError(
                    f"{first.name} and {path.name} in {self.source} are both for frame {frame}: "
                    "keep one of them"
                )
        return MaskFolder(paths)


def read_label(label: Label, choice: ClassChoice) -> Annotation:
    """Decode a label that is a file, with its layers. Every command reads masks through this."""
    assert label.path
    found = decode_classes(read_image(label.path))
    own = label.as_written and found.is_white
    annotation = Annotation(found.mask) if own else choice.annotation(found)
    layers = {name: decode_layer(name, read_image(path)) for name, path in label.layers.items()}
    return annotation.with_layers(layers)


def classes_in(masks: Iterable[Path | Message]) -> Iterator[ClassMap]:
    """Yield the classes of each mask that can be read."""
    for mask in masks:
        with suppress(ToolsegError, OSError):
            yield decode_classes(read_image(mask) if isinstance(mask, Path) else mask)


def read_image(path: Path) -> bytes:
    """Return an image file's bytes, within the limit."""
    check_size(path.stat().st_size, path.name, "an image", LARGEST_IMAGE)
    return path.read_bytes()


def inside(folder: Path) -> list[Path]:
    """List the usual places for masks in a recording's own folder."""
    return [folder / name for name in LABEL_FOLDERS]


def named_after(recording: Path) -> list[Path]:
    """List the usual places for masks beside a bag or a video, such as `run1_masks`."""
    stems = dict.fromkeys(
        [recording.name] if recording.is_dir() else [recording.stem, recording.name]
    )
    return [
        recording.parent / f"{stem}{joiner}{name}"
        for stem in stems
        for name in LABEL_FOLDERS
        for joiner in "_-."
    ]
