"""A dvrk_data session: MP4 videos, a sidecar for each, `index.json`, and a bag of robot topics."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import StorePlace, inside, named_after
from toolseg_ros.recordings.assembly import Assembly
from toolseg_ros.recordings.bag_joints import arrivals, topic_layout
from toolseg_ros.recordings.recording import Eye, ReadOptions
from toolseg_ros.recordings.session_index import SessionIndex, sidecars
from toolseg_ros.recordings.sidecar import Sidecar
from toolseg_ros.recordings.storage.reader import BagReader
from toolseg_ros.recordings.survey import Survey
from toolseg_ros.recordings.video import JointMessage, VideoRecording
from toolseg_ros.recordings.video_file import VideoFile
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
        half = _half(first.side_by_side, options.side_by_side)
        super().__init__(path, replace(options, video_delay=delay, side_by_side=half), videos)
        self._bag = self._open_bag()

    @property
    def layout(self) -> JointLayout:
        return topic_layout(self._bag) if self._bag else JointLayout(())

    @property
    def store_place(self) -> StorePlace:
        return StorePlace(self._index.folder, self.camera, self.options.side_by_side)

    def files(self) -> list[Path]:
        described = [sidecar.path for sidecar in self._sidecars.values()]
        return [*super().files(), *described, *(self._bag.parts if self._bag else [])]

    def _open_bag(self) -> BagReader | None:
        try:
            return BagReader(self._index.bag) if self._index.bag else None
        except (ToolsegError, FileNotFoundError) as fault:
            logger.warning(f"{self.path} is read without joints: {fault}")
            return None

    def _label_folders(self) -> list[Path]:
        videos = list(self._sidecars)
        folder = videos[0].absolute().parent
        # Masks named after the session belong to the frames that the session gives by default.
        whole = [*inside(folder), *named_after(folder)] if videos == self._index.default else []
        return [*named_after(videos[0]), *whole]

    def _times(self, video: VideoFile) -> dict[int, tuple[int, int]]:
        return self._sidecars[video.path].times(video.times_ns)

    def _joints(self, assembly: Assembly, survey: Survey | None) -> Iterator[JointMessage]:
        for message, msg in arrivals(self._bag, None, assembly, survey) if self._bag else ():
            yield JointMessage(message.arrival_ns, message.topic, msg)


def _half(order: str, eye: Eye | None) -> Eye | None:
    """Return the half of the picture that holds `eye`, by default the left eye."""
    if order == "RL":
        return "left" if eye == "right" else "right"
    return eye or ("left" if order == "LR" else None)
