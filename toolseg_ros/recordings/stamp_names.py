"""Names for the images in a bag."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.storage.messages import deserialise
from toolseg_ros.recordings.storage.reader import BagReader
from toolseg_ros.stream import stamp_ns


class StampNames:
    """Names a message by its header stamp: `STAMP`, then `STAMP_1`, ... if that comes again."""

    def __init__(self) -> None:
        self._seen: Counter[int] = Counter()

    def name(self, stamp: int) -> str:
        """Name the next message."""
        repeats = self._seen[stamp]
        self._seen[stamp] += 1
        return _name(stamp, repeats)

    def given(self) -> Iterator[str]:
        """Yield every name so far."""
        return (_name(stamp, n) for stamp, count in self._seen.items() for n in range(count))


def _name(stamp: int, repeats: int) -> str:
    return f"{stamp}_{repeats}" if repeats else str(stamp)


def header_stamps(bag: BagReader, topic: str) -> Iterator[int]:
    """Yield the stamp of each readable message on `topic`, in nanoseconds."""
    for message in bag.messages([topic]):
        with suppress(ToolsegError):
            yield stamp_ns(deserialise(message).header)
