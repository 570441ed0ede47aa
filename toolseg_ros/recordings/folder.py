"""A folder of images, perhaps with masks and joint values."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

from toolseg_ros.arrays import Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import MaskFolder, StorePlace, entries, images_by_frame, inside
from toolseg_ros.recordings.assembly import Assembly
from toolseg_ros.recordings.joint_table import JointTable
from toolseg_ros.recordings.joints_csv import read_joints_csv
from toolseg_ros.recordings.recording import ReadOptions, Recording, Wanted
from toolseg_ros.stream import Frame, JointLayout, decode_file
from toolseg_ros.wording import some

JOINT_FILES = ("joints.csv", "kinematic.mat")

logger = logging.getLogger(__name__)


class FolderRecording(Recording):
    """Images in `images/` or in the folder itself, named by their file stems."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._images = images_by_frame(path / "images" if (path / "images").is_dir() else path)
        # Someone who names `images/` itself means the recording around it.
        homes = [path, path.resolve().parent] if path.resolve().name == "images" else [path]
        self._homes = homes
        files = {file.name.lower(): file for home in homes for file in entries(home)}
        self._joint_file = next((files[name] for name in JOINT_FILES if name in files), None)
        self.labels  # noqa: B018 (bad labels are refused on opening)

    @property
    def frame_count(self) -> int:
        return len(self._images)

    @property
    def store_place(self) -> StorePlace:
        return StorePlace(self._homes[-1], "images", self.options.side_by_side)

    @property
    def layout(self) -> JointLayout:
        return self.joint_table.layout

    def files(self) -> list[Path]:
        files = [*self._images.values(), *self.labels.files()]
        return [*files, self._joint_file] if self._joint_file else files

    def frames(self, layout: JointLayout, only: Wanted | None = None) -> Iterator[Frame]:
        if not self._images:
            raise ToolsegError(f"{self.path} holds no images")
        table = self.joint_table
        assembly = Assembly(str(self.path), self.options.side_by_side, self.labels)
        for path in self._images.values():
            if only and not only(path.stem):
                assembly.pass_over()
                continue
            rgb = assembly.attempt("image", path.name, partial(_read_image, path))
            if rgb is not None:
                yield assembly.frame(path.stem, rgb, table.joints(path.stem, layout))
        assembly.finish()

    @cached_property
    def joint_table(self) -> JointTable:
        """The joint values by frame, also where the folder has masks and no images."""
        if self._joint_file is None:
            return JointTable()
        frames = list(self._images or self.labels.folder.paths)
        if self._joint_file.suffix.lower() == ".mat":
            from toolseg_ros.recordings.kinematic_mat import read_kinematic_mat  # Loads SciPy.

            return read_kinematic_mat(self._joint_file, frames)
        table = read_joints_csv(self._joint_file)
        if missing := [frame for frame in frames if frame not in table.rows]:
            logger.warning(
                f"{self._joint_file} has no values for {len(missing)} of {len(frames)} frames "
                f"({some(missing)}): their joints are absent"
            )
        return table

    def _own_labels(self) -> MaskFolder:
        places = [place for home in self._homes for place in inside(home)]
        masks = MaskFolder.find(self.options.labels, places)
        return masks.only(self._images) if self._images else masks

    def _frame_names(self) -> Callable[[], Iterable[str]]:
        return self._images.keys


def _read_image(path: Path) -> Rgb:
    return decode_file(path.read_bytes())
