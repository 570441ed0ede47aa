"""What a dvrk_data session holds, from its `index.json` or, failing that, from its files."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.listing import BAG_SUFFIXES, VIDEO_SUFFIXES, entries, files_in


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
        streams = streams or {video.stem: [video] for video in described_videos(folder)}
        bags = [entry for entry in entries(folder) if files_in(entry, BAG_SUFFIXES)]
        return cls(folder, streams, bag or (bags[0] if len(bags) == 1 else None))

    @property
    def default(self) -> list[Path]:
        """The videos of the only stream, or of the only left eye; none if that is ambiguous."""
        left = [name for name in self.streams if re.search(r"(\b|_)left(\b|_)", name.lower())]
        names = list(self.streams) if len(self.streams) == 1 else left
        return self.streams[names[0]] if len(names) == 1 else []

    def choose(self, name: str | None) -> list[Path]:
        """Return the videos of the stream `name`, or of the default one."""
        if videos := self.default if name is None else self.streams.get(name):
            return videos
        problem = "several videos" if name is None else f"no video stream named {name}"
        choices = ", ".join(self.streams)
        raise ToolsegError(f"{self.folder} has {problem}; choose one of {choices} with --image")


def described_videos(folder: Path) -> list[Path]:
    """List the videos that have a dvrk_data sidecar."""
    return [video for video in files_in(folder, VIDEO_SUFFIXES) if has_sidecar(video)]


def has_sidecar(video: Path) -> bool:
    """Tell a dvrk_data sidecar from any other JSON file named after the video."""
    sidecar = video.with_suffix(".json")
    if not sidecar.is_file():
        return False
    with sidecar.open("rb") as file:
        # Its type comes last, with the keys in alphabetical order; the frames come early.
        head = file.read(65536)
    return b"dvrk_data:video_sidecar" in head or b"recorder_reception_ns" in head


def _read_index(folder: Path) -> tuple[dict[str, list[Path]], Path | None]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        index = json.loads((folder / "index.json").read_bytes())
        streams = {}
        for stream in index["streams"]:
            videos = [folder / Path(video["file"]).name for video in stream.get("videos") or []]
            if videos:
                streams[stream.get("name") or videos[0].stem] = videos
        return streams, folder / Path(index["rosbags"]).name if index.get("rosbags") else None
    return {}, None
