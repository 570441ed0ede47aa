"""What every storage format offers."""

import bz2
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import lz4.frame  # type: ignore[import-untyped]
import zstandard

from toolseg_ros.recordings.bag.messages import BagMessage

logger = logging.getLogger(__name__)


class BagFile(ABC):
    """One file of a bag. Opening it fills in what it holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.span_ns: tuple[int, int] | None = None
        """The first and the last arrival."""
        self.loss: str | None = None
        """What a crash cost, in plain words. None for a whole file."""

    @abstractmethod
    def messages(self, topics: Collection[str], start_ns: int = 0) -> Iterator[BagMessage]:
        """Yield the whole messages on `topics`, in order of arrival.

        Where the file has an index, those that arrived before `start_ns` are passed over.
        """

    @property
    def seconds(self) -> float:
        """The time from the first arrival to the last."""
        return 0.0 if self.span_ns is None else (self.span_ns[1] - self.span_ns[0]) / 1e9

    def _count(self, topic: str, type_name: str, arrival_ns: int) -> None:
        self.types[topic] = type_name
        self.counts[topic] += 1
        first, last = self.span_ns or (arrival_ns, arrival_ns)
        self.span_ns = min(first, arrival_ns), max(last, arrival_ns)


def inflate(compression: str, data: bytes) -> bytes:
    """Decompress as much as there is of a chunk or a message. A damaged one comes out empty."""
    try:
        if compression == "zstd":
            return zstandard.ZstdDecompressor().decompressobj().decompress(data)
        if compression == "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data))
        return bz2.BZ2Decompressor().decompress(data) if compression == "bz2" else data
    except (zstandard.ZstdError, RuntimeError, OSError):  # One for each library.
        logger.warning(f"{len(data):,} bytes of the bag are damaged, and their messages lost")
        return b""
