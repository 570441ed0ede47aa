"""Recordings whose pictures are in video files."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import MaskFolder, StorePlace, entries, named_after
from toolseg_ros.recordings.inspect.survey import StreamStats
from toolseg_ros.recordings.joint_table import JointTable, read_joints_csv
from toolseg_ros.recordings.kinds import find_named, is_recording
from toolseg_ros.recordings.reading import Arrival, Picture, Reading
from toolseg_ros.recordings.recording import ReadOptions, Recording
from toolseg_ros.recordings.video.reader import Display, VideoFile
from toolseg_ros.stream import SECOND

_SPARE_ROWS = 3  # An encoder that is stopped may lose the last few frames.
_QUICK_PIXELS = 2000 * 1920 * 1080  # Some seconds of decoding.


class VideoRecording(Recording):
    """Frames are named by number, from 0, counting on through `videos`."""

    def __init__(self, path: Path, options: ReadOptions, videos: Sequence[Path] = ()) -> None:
        super().__init__(path, options)
        self._videos = [VideoFile(video) for video in videos or [path]]
        self._first = self._videos[0].path.absolute()
        self.labels  # noqa: B018 (bad labels are refused on opening)

    @property
    def camera(self) -> str:
        return self._first.name

    @property
    def rate(self) -> float:
        return self._videos[0].rate

    @property
    def _length(self) -> int:
        return sum(map(len, self._videos))

    @property
    def store_place(self) -> StorePlace:
        return StorePlace(self._first, "video", self.half)

    @cached_property
    def joint_table(self) -> JointTable:
        if (path := self._joint_file) is None:
            return JointTable()
        frames = self._frame_names
        table = read_joints_csv(path, frames)
        spare = len(table.rows.keys() - frames)
        if spare > _SPARE_ROWS and not self._videos[-1].is_cut_off:
            raise ToolsegError(
                f"{path} has {spare} rows for frames that {self.camera} lacks: "
                f"give one row for each of its frames, 0 to {len(frames) - 1}"
            )
        delay = self.options.video_delay
        return table.delayed(delay * self.rate) if delay else table

    def quick_frames(self) -> set[str] | None:
        """Take those that follow most closely on a key frame, unless the video is short."""
        numbers, affordable = self.numbers, _QUICK_PIXELS // self._videos[0].pixels
        if len(numbers) <= affordable:
            return None
        depths = np.concatenate([video.depths() for video in self._videos])[numbers]
        deepest = np.sort(depths)[affordable]
        return {str(numbers[place]) for place in np.flatnonzero(depths <= deepest)}

    def files(self) -> list[Path]:
        videos = (video.path for video in self._videos)
        return [*videos, *self.labels.files(), *filter(None, [self._joint_file])]

    @property
    def _joint_file(self) -> Path | None:
        video = self._first
        names = [
            f"{stem}{joiner}joints.csv" for stem in (video.stem, video.name) for joiner in "_-."
        ]
        return find_named([video.parent], names) or self._if_alone("joints.csv")

    def _if_alone(self, name: str) -> Path | None:
        """Every video has a frame 0, so a file with a plain name is only safe beside a lone one."""
        found = find_named([self._first.parent], [name])
        others = (e for e in entries(self._first.parent) if e != self._first and not _is_export(e))
        return (
            None if found and any(e.name == "images" or is_recording(e) for e in others) else found
        )

    @property
    def _as_shown(self) -> Callable[[Mask], Mask] | None:
        display = self._videos[0].display
        return None if display == Display() else display.apply

    def _own_labels(self) -> MaskFolder:
        places = self.store_place.others(self._label_folders())
        return MaskFolder.find(self.options.labels, places).only(self._frame_names)

    @cached_property
    def _frame_names(self) -> list[str]:
        return list(map(str, range(self._length)))

    def _label_folders(self) -> list[Path]:
        return [*named_after(self._first), *filter(None, [self._if_alone("ground_truth")])]

    def _times(self, video: VideoFile) -> dict[int, tuple[int, int]]:
        """Map frame number to stamp and arrival. They begin at one second, since 0 means none."""
        stamps, arrivals = (SECOND + video.stamps_ns).tolist(), (SECOND + video.shown_ns).tolist()
        return dict(enumerate(zip(stamps, arrivals, strict=True)))

    def _arrivals(self, reading: Reading) -> Iterator[Arrival]:
        first, arrival = 0, 0
        for video in self._videos:
            times, period = self._times(video), round(SECOND / video.rate)
            wanted = {n for n in range(len(video)) if reading.wants(str(first + n))}
            on_damage = partial(reading.skip, "image", video.path.name)
            for number, rgb in video.pictures(wanted, on_damage):
                stamp, arrival = times.get(number) or (0, arrival + period)
                if reading.survey:
                    stream = reading.survey.streams.setdefault(self.camera, StreamStats("video"))
                    stream.add(stamp, arrival)
                yield Picture(arrival, stamp, str(first + number), rgb)
            first += len(video)


def _is_export(folder: Path) -> bool:
    """Tell pictures handed out with their labels, as by `toolseg label`, from another recording."""
    return (folder / "images").is_dir() and any(
        (folder / n).is_dir() for n in ("masks", "annotations")
    )
