"""The recording as the editor sees it: any frame at any time, while it is still being indexed."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import frame_key
from toolseg_ros.recordings import FrameIndex, Recording
from toolseg_ros.stream import Frame

_BLOCK = 4  # Frames that are decoded together: in a video, the way to the first is the cost.
_BLOCKS_KEPT = 16  # 400 MB at 1080p.


class Frames:
    """Frames by place: 0 is the first that the recording reads. Any thread may ask for one."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.names: list[str] = []
        self.places: dict[str, int] = {}
        """By `frame_key`."""
        self.indexed = False
        self._index = FrameIndex(recording)
        self._unindexed = self._index.build()
        self._decoder = ThreadPoolExecutor(1, "toolseg-decode")
        self._block = lru_cache(_BLOCKS_KEPT)(self._start_reading)

    def index_next(self) -> bool:
        """Make one more frame reachable, and tell whether there was one."""
        if (name := next(self._unindexed, None)) is None:
            self.indexed = True
            return False
        self.names.append(name)
        self.places[frame_key(name)] = len(self.names) - 1
        return True

    def __getitem__(self, place: int) -> Frame:
        first = place - place % _BLOCK
        block = self._block(range(first, min(first + _BLOCK, len(self.names)))).result()
        if (frame := block.get(self.names[place])) is None:
            raise ToolsegError(f"frame {self.names[place]} is damaged")
        return frame

    def close(self) -> None:
        """Drop the reading that has not begun."""
        self._decoder.shutdown(cancel_futures=True)

    def _start_reading(self, places: range) -> Future[dict[str, Frame]]:
        return self._decoder.submit(lambda: {each.name: each for each in self._index.read(places)})
