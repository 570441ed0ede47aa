"""ROS 1 bags."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1 import Reader, ReaderError
from rosbags.rosbag1.reader import Header, RecordType, normalize, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from toolseg_ros.recordings.bag.messages import BagMessage, ros1_to_cdr
from toolseg_ros.recordings.bag.storage import BagFile, inflate

MAGIC = b"#ROSBAG V2.0\n"


class Ros1File(BagFile):
    """Read through its index, or from the start where a crash kept the index from being written."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            with Reader(path) as reader:
                for connection in reader.connections:
                    self.types[connection.topic] = connection.msgtype
                    self.counts[connection.topic] += connection.msgcount
                self.span_ns = (reader.start_time, reader.end_time) if self.types else None
        except ReaderError:
            self.loss = "its index, and whatever was recorded after them, is lost"
            for message in self._scan():
                self._count(message.topic, message.type, message.arrival_ns)

    def messages(self, topics: Collection[str], start_ns: int = 0) -> Iterator[BagMessage]:
        for message in self._scan() if self.loss else self._look_up(topics, start_ns):
            if message.topic in topics:
                yield message._replace(data=ros1_to_cdr(message.data, message.type))

    def _look_up(self, topics: Collection[str], start_ns: int) -> Iterator[BagMessage]:
        with Reader(self.path) as reader:
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            for connection, arrival_ns, data in reader.messages(wanted, start_ns):
                yield BagMessage(connection.topic, connection.msgtype, arrival_ns, data)

    def _scan(self) -> Iterator[BagMessage]:
        connections: dict[int, tuple[str, str]] = {}
        with self.path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ReaderError("it does not begin as a ROS 1 bag does")
            for header, body in _records(file):
                if header.get_uint8("op") == RecordType.CONNECTION:
                    fields = Header.read(BytesIO(len(body).to_bytes(4, "little") + body))
                    connections[header.get_uint32("conn")] = (
                        normalize(header.get_string("topic")),
                        normalize_msgtype(fields.get_string("type")),
                    )
                elif header.get_uint8("op") == RecordType.MSGDATA:
                    topic, type_name = connections[header.get_uint32("conn")]
                    yield BagMessage(topic, type_name, header.get_time("time"), body)


def _records(file: BinaryIO) -> Iterator[tuple[Header, bytes]]:
    """Yield each whole record, with chunks unpacked."""
    with suppress(ReaderError):  # The first record that is cut short ends the file.
        while True:
            header, length = Header.read(file), read_uint32(file)
            if header.get_uint8("op") != RecordType.CHUNK:
                yield header, read_bytes(file, length)
            elif (compression := header.get_string("compression")) != "none":
                # A chunk that was still open has length 0, and runs to the end of the file.
                yield from _records(BytesIO(inflate(compression, file.read(length or -1))))
