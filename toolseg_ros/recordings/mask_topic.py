"""Labels kept as a topic of the bag."""

import logging
import os
from collections.abc import Iterator
from typing import IO

import zstandard

from toolseg_ros.errors import ToolsegError
from toolseg_ros.recordings.stamp_names import StampNames, header_stamps
from toolseg_ros.recordings.storage.bag_file import BagMessage
from toolseg_ros.recordings.storage.messages import deserialise
from toolseg_ros.recordings.storage.reader import BagReader
from toolseg_ros.stream import Message, stamp_ns
from toolseg_ros.wording import some

logger = logging.getLogger(__name__)


class MaskTopic:
    """Finds each frame's mask by header stamp, however early or late it arrived.

    It reads the topic on its own, as far as it must. The masks that it passes on the way wait,
    compressed, in the temporary file `spool`.
    """

    def __init__(self, bag: BagReader, topic: str, camera: str, spool: IO[bytes]) -> None:
        self._topic = topic
        self._type = bag.types[topic]
        self._count = bag.counts[topic]
        self._trust_order = _can_trust_order(bag, topic, camera)
        self._unread = self._named(bag.messages([topic]))
        self._spool = spool
        self._waiting: dict[str, tuple[int, int]] = {}
        self._strays: list[str] = []

    def read(self, name: str) -> Message | None:
        """Find the mask of the frame `name`, if it has one. Ask once for each frame."""
        if name in self._waiting:
            offset, length = self._waiting.pop(name)
            self._spool.seek(offset)
            data = zstandard.decompress(self._spool.read(length))
            return deserialise(BagMessage(self._topic, self._type, 0, data))
        for other, message in self._unread:
            if other == name:
                return deserialise(message)
            offset = self._spool.seek(0, os.SEEK_END)
            self._waiting[other] = offset, self._spool.write(zstandard.compress(message.data, 1))
        return None

    def report_strays(self) -> None:
        """Warn of the masks that no frame asked for."""
        unread = [name for name, _ in self._unread]
        if strays := [*self._waiting, *unread, *self._strays]:
            logger.warning(
                f"{len(strays)} of {self._count} masks on {self._topic} match no frame's stamp "
                f"({some(strays)})"
            )

    def _named(self, messages: Iterator[BagMessage]) -> Iterator[tuple[str, BagMessage]]:
        names = StampNames()
        for message in messages:
            try:
                stamp = stamp_ns(deserialise(message).header)
            except ToolsegError:
                self._strays.append("unreadable")
                continue
            if stamp or self._trust_order:
                yield names.name(stamp), message
            else:
                self._strays.append("stamp 0")


def labelled_frames(bag: BagReader, topic: str, camera: str) -> list[str]:
    """Name the frames that the masks on `topic` are for."""
    names, trust_order = StampNames(), _can_trust_order(bag, topic, camera)
    return [names.name(stamp) for stamp in header_stamps(bag, topic) if stamp or trust_order]


def _can_trust_order(bag: BagReader, topic: str, camera: str) -> bool:
    # Without stamps only the order is left, and that says nothing once a mask is missing.
    return bag.counts[topic] == bag.counts[camera]
