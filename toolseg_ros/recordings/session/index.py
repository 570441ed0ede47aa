"""What a dvrk_data session holds, from its `index.json` or, failing that, from its files."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import entries, files_in
from toolseg_ros.recordings.kinds import VIDEO_SUFFIXES, holds_bag
from toolseg_ros.validation import read_json


@dataclass(frozen=True)
class SessionIndex:
    """The videos of each stream, in order, and the bag."""

    folder: Path
    streams: dict[str, list[Path]]
    bag: Path | None

    @classmethod
    def read(cls, folder: Path) -> "SessionIndex":
        """Survey `folder`. The index is written last, so a session may well lack one."""
        streams, bag = _read_index(folder)
        streams = streams or {video.stem: [video] for video in sidecars(folder)}
        bags = [entry for entry in entries(folder) if holds_bag(entry)]
        return cls(folder, streams, bag or (bags[0] if len(bags) == 1 else None))

    @property
    def default(self) -> list[Path]:
        """The videos of the only stream, or of the only left eye; none if that is ambiguous."""
        left = [name for name in self.streams if re.search(r"(\b|_)left(\b|_)", name.lower())]
        names = list(self.streams) if len(self.streams) == 1 else left
        return self.streams[names[0]] if len(names) == 1 else []

    def files(self) -> list[Path]:
        """List the index, and the videos and sidecars of every stream."""
        videos = [video for stream in self.streams.values() for video in stream]
        found = [self.folder / "index.json", *videos, *chain(*sidecars(self.folder).items())]
        return [file for file in found if file.exists()]

    def choose(self, name: str | None) -> list[Path]:
        """Return the videos of the stream `name`, or of the default one."""
        if videos := self.default if name is None else self.streams.get(name):
            return videos
        problem = "several videos" if name is None else f"no video stream named {name}"
        choices = ", ".join(self.streams)
        raise ToolsegError(f"{self.folder} has {problem}; choose one of {choices} with --image")


def sidecars(folder: Path) -> dict[Path, Path]:
    """Map each video in `folder` that has a dvrk_data sidecar to that sidecar."""
    videos = files_in(folder, VIDEO_SUFFIXES)
    found = {}
    for file in files_in(folder, [".json"]) if videos else []:
        ends = _ends(file)
        if re.search(r"dvrk_data:video_sidecar|recorder_reception_ns", ends):
            # By its own name first: the `video_file` inside goes stale when the pair is renamed.
            namesakes = [video for video in videos if video.stem == file.stem]
            named = [video for video in videos if f'"{video.name}"' in ends]
            found.update(dict.fromkeys((namesakes or named)[:1], file))
    return found


def _ends(path: Path, length: int = 8192) -> str:
    """Read around the frames, which may take 100 MB."""
    with path.open("rb") as file:
        head = file.read(length)
        file.seek(max(length, path.stat().st_size - length))
        return (head + file.read()).decode(errors="replace")


def _read_index(folder: Path) -> tuple[dict[str, list[Path]], Path | None]:
    with suppress(ToolsegError, KeyError, TypeError, AttributeError):
        index = read_json(folder / "index.json", "a session's index")
        streams = {}
        for stream in index["streams"]:
            videos = [folder / Path(video["file"]).name for video in stream.get("videos") or []]
            if videos:
                streams[stream.get("name") or videos[0].stem] = videos
        return streams, folder / Path(index["rosbags"]).name if index.get("rosbags") else None
    return {}, None
