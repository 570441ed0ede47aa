"""Recordings whose pictures are in video files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import merge
from pathlib import Path
from typing import NamedTuple

from toolseg_ros.arrays import Rgb
from toolseg_ros.labels import MaskFolder, StorePlace, entries, is_recording, named_after
from toolseg_ros.recordings.assembly import Assembly
from toolseg_ros.recordings.recording import ReadOptions, Recording, Wanted
from toolseg_ros.recordings.stream_stats import StreamStats
from toolseg_ros.recordings.survey import Survey
from toolseg_ros.recordings.video_file import VideoFile
from toolseg_ros.stream import SECOND, Aligner, Frame, JointLayout, Message


class JointMessage(NamedTuple):
    """A JointState that was recorded beside the video."""

    arrival_ns: int
    topic: str
    msg: Message


class _Picture(NamedTuple):
    arrival_ns: int
    stamp_ns: int
    name: str
    rgb: Rgb | None
    """None for one that is not wanted."""


class VideoRecording(Recording):
    """Frames are named by number, from 0, counting on through `videos`."""

    def __init__(self, path: Path, options: ReadOptions, videos: Sequence[Path] = ()) -> None:
        super().__init__(path, options)
        self._videos = [VideoFile(video) for video in videos or [path]]
        self.labels  # noqa: B018 (bad labels are refused on opening)

    @property
    def camera(self) -> str:
        return self._videos[0].path.name

    @property
    def rate(self) -> float | None:
        return self._videos[0].rate

    @property
    def frame_count(self) -> int:
        return sum(map(len, self._videos))

    @property
    def store_place(self) -> StorePlace:
        return StorePlace(self._videos[0].path, "video", self.options.side_by_side)

    @property
    def layout(self) -> JointLayout:
        return JointLayout(())

    def files(self) -> list[Path]:
        return [*(video.path for video in self._videos), *self.labels.files()]

    def frames(self, layout: JointLayout, only: Wanted | None = None) -> Iterator[Frame]:
        return self._read(layout, None, only)

    def surveyed_frames(self, survey: Survey) -> Iterator[Frame]:
        return self._read(self.layout, survey)

    def _own_labels(self) -> MaskFolder:
        places = self.store_place.others(self._label_folders())
        return MaskFolder.find(self.options.labels, places).only(self._frame_names()())

    def _frame_names(self) -> Callable[[], Iterable[str]]:
        return lambda: map(str, range(self.frame_count))

    def _label_folders(self) -> list[Path]:
        video = self._videos[0].path.absolute()
        # Every video has a frame 0, so a plain `ground_truth/` is only safe beside a lone one.
        neighbours = [e for e in entries(video.parent) if e != video and not _is_export(e)]
        shared = any(is_recording(entry) or entry.name == "images" for entry in neighbours)
        return [*named_after(video), *([] if shared else [video.parent / "ground_truth"])]

    def _times(self, video: VideoFile) -> dict[int, tuple[int, int]]:
        """Map frame number to stamp and arrival. They begin at one second, since 0 means none."""
        return {n: (SECOND + time, SECOND + time) for n, time in enumerate(video.times_ns.tolist())}

    def _joints(self, assembly: Assembly, survey: Survey | None) -> Iterator[JointMessage]:
        return iter(())

    def _read(
        self, layout: JointLayout, survey: Survey | None, only: Wanted | None = None
    ) -> Iterator[Frame]:
        aligner = Aligner(layout, self.options.video_delay or 0.0)
        assembly = Assembly(str(self.path), self.options.side_by_side, self.labels)
        streams: list[Iterator[JointMessage | _Picture]]
        streams = [self._joints(assembly, survey), self._pictures(assembly, only)]
        for item in merge(*streams, key=lambda item: item.arrival_ns):
            if isinstance(item, JointMessage):
                aligner.add_joints(item.topic, item.msg, item.arrival_ns)
                continue
            joints, after_seam = aligner.align(item.stamp_ns, item.arrival_ns)
            if item.rgb is None:
                assembly.pass_over()
                continue
            if survey:
                stream = survey.streams.setdefault(self.camera, StreamStats("video"))
                stream.add(item.stamp_ns, item.arrival_ns)
                survey.add_picture(self.camera, item.stamp_ns, item.rgb)
                survey.add_conditions(aligner)
            yield assembly.frame(item.name, item.rgb, joints, after_seam)
        assembly.finish()

    def _pictures(self, assembly: Assembly, only: Wanted | None) -> Iterator[_Picture]:
        first, arrival = 0, 0
        for video in self._videos:
            times, period = self._times(video), round(SECOND / (video.rate or 30))
            wanted = {n for n in range(len(video)) if only(str(first + n))} if only else None
            on_damage = partial(assembly.skip, "image", video.path.name)
            for number, rgb in video.pictures(on_damage, wanted):
                stamp, arrival = times.get(number) or (0, arrival + period)
                yield _Picture(arrival, stamp, str(first + number), rgb)
            first += len(video)


def _is_export(folder: Path) -> bool:
    """Tell pictures handed out with their labels, as by `toolseg label`, from another recording."""
    return (folder / "images").is_dir() and any(
        (folder / n).is_dir() for n in ("masks", "annotations")
    )
