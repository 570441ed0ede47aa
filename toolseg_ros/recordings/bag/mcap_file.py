"""MCAP, which ROS 2 writes since Iron."""

import os
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Message, Schema

from toolseg_ros.recordings.bag.messages import BagMessage
from toolseg_ros.recordings.bag.storage import BagFile, inflate

MAGIC = b"\x89MCAP0\r\n"
_RECORD_HEADER = struct.Struct("<BQ")


class McapFile(BagFile):
    """Read through its index if it has one, and else from the start for as long as it lasts."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            reader = SeekingReader(file)
            file.seek(-len(MAGIC), os.SEEK_END)
            closed = file.read() == MAGIC and file.tell() > len(MAGIC)
            self._indexed = closed and self._read_summary(reader)
        if not self._indexed:
            for message in self._scan():
                self._count(message.topic, message.type, message.arrival_ns)
        if not closed:
            self.loss = "whatever was recorded after them is lost"

    def messages(self, topics: Collection[str], start_ns: int = 0) -> Iterator[BagMessage]:
        if not self._indexed:
            yield from (message for message in self._scan() if message.topic in topics)
            return
        with self.path.open("rb") as file:
            for _, channel, message in SeekingReader(file).iter_messages(
                list(topics), starting_at=start_ns
            ):
                topic = channel.topic
                yield BagMessage(topic, self.types[topic], message.log_time, message.data)

    def _read_summary(self, reader: SeekingReader) -> bool:
        summary = reader.get_summary()
        if not (summary and summary.statistics and summary.chunk_indexes and summary.channels):
            return False
        counts = summary.statistics.channel_message_counts
        for channel in summary.channels.values():
            schema = summary.schemas.get(channel.schema_id)
            self.types[channel.topic] = schema.name if schema else ""
            self.counts[channel.topic] += counts.get(channel.id, 0)
        self.span_ns = summary.statistics.message_start_time, summary.statistics.message_end_time
        return True

    def _scan(self) -> Iterator[BagMessage]:
        # The library's own scan gives up the whole of a cut-off chunk, and hands out the front
        # half of a cut-off message.
        types: dict[int, str] = {}
        channels: dict[int, tuple[str, str]] = {}
        with self.path.open("rb") as file:
            file.seek(len(MAGIC))
            for opcode, body in _records(file, self.path.stat().st_size):
                stream = ReadDataStream(BytesIO(body))
                if opcode == Opcode.SCHEMA:
                    schema = Schema.read(stream)
                    types[schema.id] = schema.name
                elif opcode == Opcode.CHANNEL:
                    channel = Channel.read(stream)
                    channels[channel.id] = channel.topic, types.get(channel.schema_id, "")
                elif opcode == Opcode.MESSAGE:
                    message = Message.read(stream, len(body))
                    yield BagMessage(*channels[message.channel_id], message.log_time, message.data)


def _records(file: BinaryIO, size: int) -> Iterator[tuple[int, bytes]]:
    """Yield the opcode and body of each whole record, with chunks unpacked."""
    while size - file.tell() >= _RECORD_HEADER.size:
        opcode, length = _RECORD_HEADER.unpack(file.read(_RECORD_HEADER.size))
        if opcode in (0, Opcode.DATA_END):  # A power cut can leave zeros at the end of a file.
            return
        body = file.read(min(length, size - file.tell()))
        if opcode == Opcode.CHUNK:
            records = _unpack(body)
            yield from _records(BytesIO(records), len(records))
        elif len(body) == length:
            yield opcode, body


def _unpack(body: bytes) -> bytes:
    with suppress(McapError, struct.error):  # Cut off within the chunk's own header.
        chunk = Chunk.read(ReadDataStream(BytesIO(body)))
        return inflate(chunk.compression, chunk.data)
    return b""
