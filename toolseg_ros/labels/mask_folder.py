"""Labels kept as a folder of masks, each named after its frame."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels.annotation import LAYERS, Annotation
from toolseg_ros.labels.listing import frame_key, images_by_frame
from toolseg_ros.stream import decode_file, decode_mask_file
from toolseg_ros.wording import some

LABEL_FOLDERS = ("ground_truth", "masks", "labels")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MaskFolder:
    """Mask files by `frame_key`. It is empty, and false, for a recording that has none."""

    paths: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def find(cls, chosen: str | None, usual: Iterable[Path]) -> "MaskFolder":
        """Take the folder that the user chose, or else the first usual one that holds masks."""
        if chosen is None:
            return cls(next(filter(None, map(images_by_frame, usual)), {}))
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

    def read(self, name: str) -> Mask | None:
        """Decode the mask of the frame `name`, if it has one."""
        path = self.paths.get(frame_key(name))
        return None if path is None else decode_mask_file(path.read_bytes())

    def annotation(self, name: str) -> Annotation | None:
        """Decode the mask of the frame `name` with its layers, if it has one."""
        key, mask = frame_key(name), self.read(name)
        if mask is None:
            return None
        layers = {
            layer: _read_layer(layer, files[key])
            for layer, files in self._layers[self.paths[key].parent].items()
            if key in files
        }
        return Annotation(mask, **layers)

    def files(self) -> list[Path]:
        """List the masks and their layers."""
        layers = [files for folder in self._layers.values() for files in folder.values()]
        return [files[key] for files in [self.paths, *layers] for key in self.paths if key in files]

    @cached_property
    def _layers(self) -> dict[Path, dict[str, dict[str, Path]]]:
        return {
            folder: {
                layer: images_by_frame(
                    (folder.parent if folder.name in LABEL_FOLDERS else folder) / layer
                )
                for layer in LAYERS
            }
            for folder in {path.parent for path in self.paths.values()}
        }

    def only(self, names: Iterable[str]) -> "MaskFolder":
        """Keep the masks of these frames, and warn of those that match none."""
        keys = {key for key in map(frame_key, names) if key in self.paths}
        strays = [path.name for key, path in self.paths.items() if key not in keys]
        if strays:
            logger.warning(
                f"{len(strays)} of {len(self)} masks in {self.source} match no frame "
                f"({some(strays)})"
            )
        return MaskFolder({key: path for key, path in self.paths.items() if key in keys})


def _read_layer(layer: str, path: Path) -> Mask:
    data = path.read_bytes()
    return decode_mask_file(data) if layer == "ignore" else decode_file(data)[..., 0].copy()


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
