"""A folder of images, perhaps with masks and joint values."""

from collections.abc import Collection, Iterator
from functools import cached_property, partial
from itertools import count
from pathlib import Path

import numpy as np

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import MaskFolder, StorePlace, images_by_frame, inside
from toolseg_ros.recordings.joint_table import JointTable, read_joints_csv
from toolseg_ros.recordings.kinds import find_named
from toolseg_ros.recordings.reading import Picture, Reading
from toolseg_ros.recordings.recording import ReadOptions, Recording
from toolseg_ros.stream import SECOND

JOINT_FILES = ("joints.csv", "kinematic.mat")

_PERIOD_NS = SECOND // 30  # Images tell no time, but a replay needs one.


class FolderRecording(Recording):
    """Images in `images/` or in the folder itself, named by their file stems."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._images = images_by_frame(path / "images" if (path / "images").is_dir() else path)
        # Someone who names `images/` itself means the recording around it.
        self._homes = [path, path.resolve().parent] if path.resolve().name == "images" else [path]
        self._joint_file = find_named(self._homes, JOINT_FILES)
        self.labels  # noqa: B018 (bad labels are refused on opening)

    @property
    def _length(self) -> int:
        return len(self._images)

    @property
    def store_place(self) -> StorePlace:
        return StorePlace(self._homes[-1], "images", self.half)

    def files(self) -> list[Path]:
        files = [*self._images.values(), *self.labels.files()]
        return [*files, self._joint_file] if self._joint_file else files

    @cached_property
    def joint_table(self) -> JointTable:
        """The joint values by frame, also where the folder has masks and no images."""
        if self._joint_file is None:
            return JointTable()
        frames = list(self._images or self.labels.folder.paths)
        if self._joint_file.suffix.lower() == ".mat":
            from toolseg_ros.recordings.folder.kinematic_mat import read_kinematic_mat  # SciPy

            return read_kinematic_mat(self._joint_file, frames)
        return read_joints_csv(self._joint_file, frames)

    def _arrivals(self, reading: Reading) -> Iterator[Picture]:
        if not self._images:
            raise ToolsegError(f"{self.path} holds no images")
        for time, path in zip(count(SECOND, _PERIOD_NS), self._images.values(), strict=False):
            if not reading.wants(path.stem):
                yield Picture(time, time, path.stem, None)
            elif (data := reading.attempt("image", path.name, path.read_bytes)) is not None:
                yield Picture(time, time, path.stem, data, file=path.name)

    def _own_labels(self) -> MaskFolder:
        places = [place for home in self._homes for place in inside(home)]
        masks = MaskFolder.find(self.options.labels, places)
        return masks.only(self._images) if self._images else masks

    @property
    def _frame_names(self) -> Collection[str]:
        return self._images


class _MasksAlone(FolderRecording):
    @property
    def _length(self) -> int:
        return len(self.labels.counted.paths)

    def _arrivals(self, reading: Reading) -> Iterator[Picture]:
        for time, name in zip(count(SECOND, _PERIOD_NS), self.labels.counted.paths, strict=False):
            if not reading.wants(name):
                yield Picture(time, time, name, None)
                continue
            mask = reading.attempt("label", name, partial(self.labels.read, name))
            if mask is not None:
                yield Picture(time, time, name, np.full((*mask.shape, 3), 255, np.uint8))


def has_only_masks(recording: Recording) -> bool:
    """Tell whether a recording is a folder with no images, which is enough for a calibration."""
    return isinstance(recording, FolderRecording) and not recording.frame_count


def masks_alone(folder: Recording) -> Recording:
    """Open such a folder with a frame for each mask, whose picture is white."""
    return _MasksAlone(folder.path, folder.options)
