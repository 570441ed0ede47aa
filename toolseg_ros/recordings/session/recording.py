"""One video stream of a session, with the joints from its bag."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from heapq import merge
from operator import attrgetter
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import StorePlace, inside, named_after
from toolseg_ros.recordings.bag.reader import BagReader
from toolseg_ros.recordings.bag.recording import arrivals, topic_layout
from toolseg_ros.recordings.reading import Arrival, Reading
from toolseg_ros.recordings.recording import ReadOptions
from toolseg_ros.recordings.session.index import SessionIndex, sidecars
from toolseg_ros.recordings.session.sidecar import Sidecar
from toolseg_ros.recordings.video.reader import VideoFile
from toolseg_ros.recordings.video.recording import VideoRecording
from toolseg_ros.stream import JointLayout

logger = logging.getLogger(__name__)


class SessionRecording(VideoRecording):
    """One video stream of the session at `path`, or the one video that `path` names."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._index = SessionIndex.read(path if path.is_dir() else path.parent)
        videos = self._index.choose(options.image_topic) if path.is_dir() else [path]
        found = sidecars(self._index.folder)
        self._sidecars = {v: Sidecar.read(found.get(v, v.with_suffix(".json"))) for v in videos}
        first = self._sidecars[videos[0]]
        delay = first.latency if options.video_delay is None else options.video_delay
        eye = options.side_by_side or ("left" if first.side_by_side in ("LR", "RL") else None)
        if first.side_by_side == "RL":
            self._halves = ("right", "left")
        super().__init__(path, replace(options, video_delay=delay, side_by_side=eye), videos)
        self._bag = self._open_bag()

    @property
    def layout(self) -> JointLayout:
        return topic_layout(self._bag) if self._bag else super().layout

    @property
    def store_place(self) -> StorePlace:
        return StorePlace(self._index.folder, self.camera, self.half)

    def files(self) -> list[Path]:
        bag = self._bag.files if self._bag else []
        return list(dict.fromkeys([*super().files(), *self._index.files(), *bag]))

    def _open_bag(self) -> BagReader | None:
        try:
            return BagReader(self._index.bag) if self._index.bag else None
        except (ToolsegError, FileNotFoundError) as fault:
            logger.warning(f"{self.path} is read without joints: {fault}")
            return None

    @property
    def _joint_file(self) -> Path | None:
        return None if self._bag else super()._joint_file

    def _label_folders(self) -> list[Path]:
        videos = list(self._sidecars)
        folder = videos[0].absolute().parent
        # Masks named after the session belong to the frames that the session gives by default.
        whole = [*inside(folder), *named_after(folder)] if videos == self._index.default else []
        return [*named_after(videos[0]), *whole]

    def _times(self, video: VideoFile) -> dict[int, tuple[int, int]]:
        return self._sidecars[video.path].times(video.shown_ns)

    def _arrivals(self, reading: Reading) -> Iterator[Arrival]:
        joints = arrivals(self._bag, None, reading) if self._bag else ()
        return merge(joints, super()._arrivals(reading), key=attrgetter("arrival_ns"))
