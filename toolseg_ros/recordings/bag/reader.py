"""One reader over every kind of bag."""

import logging
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import zstandard

from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.labels import has_suffix
from toolseg_ros.recordings.bag.mcap_file import McapFile
from toolseg_ros.recordings.bag.messages import BagMessage, deserialise
from toolseg_ros.recordings.bag.parts import bag_files, bag_parts
from toolseg_ros.recordings.bag.ros1_file import Ros1File
from toolseg_ros.recordings.bag.sqlite_file import SqliteFile, merge_log
from toolseg_ros.recordings.bag.storage import BagFile, inflate
from toolseg_ros.recordings.kinds import ROS1_SUFFIXES
from toolseg_ros.stream import Message, stamp_ns

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

logger = logging.getLogger(__name__)


class BagReader:
    """A bag folder or file, whole or damaged. It holds no file open between passes."""

    def __init__(self, path: Path) -> None:
        self.parts = bag_parts(path)
        self.files = bag_files(path)
        self._files: list[BagFile] = []
        faults = []
        for part in self.parts:
            try:
                self._files.append(self._open(part))
            except OSError:
                raise
            except Exception as fault:  # Each library has errors of its own, and leaks others.
                faults.append(f"{part} is not a readable bag ({one_line(fault)})")
        self.counts = sum((file.counts for file in self._files), Counter[str]())
        """Messages by topic. Topics that have none are left out, here and in `types`."""
        if not self.counts:
            raise ToolsegError(faults[0] if faults else f"{path} holds no whole message")
        for text in faults:
            logger.warning(f"{text}: its messages are lost")
        self.types = {topic: file.types[topic] for file in self._files for topic in +file.counts}
        spans = [file.span_ns for file in self._files if file.span_ns and file.counts.total()]
        self.duration_ns = max(last for _, last in spans) - min(first for first, _ in spans)

    def messages(self, topics: Collection[str], start_ns: int = 0) -> Iterator[BagMessage]:
        """Yield the messages on `topics` in order of arrival.

        Those that arrived before `start_ns` are passed over, where an index allows that.
        """
        for file in self._files:
            is_past = file.span_ns and file.span_ns[1] < start_ns
            if not is_past and any(file.counts[topic] for topic in topics):
                yield from _until_damage(file, topics, start_ns)

    def decoded(self, topic: str) -> Iterator[Message]:
        """Yield each readable message on `topic`, with ROS's field names."""
        for message in self.messages([topic]):
            with suppress(ToolsegError):
                yield deserialise(message)

    def stamps(self, topic: str) -> Iterator[int]:
        """Yield the stamp of each readable message on `topic`, in nanoseconds."""
        return (stamp_ns(msg.header) for msg in self.decoded(topic))

    def _open(self, part: Path) -> BagFile:
        plain = self._plain_file(part)
        if has_suffix(plain, ROS1_SUFFIXES):
            file: BagFile = Ros1File(plain)
        else:
            file = McapFile(plain) if has_suffix(plain, [".mcap"]) else SqliteFile(plain)
        if file.loss and (file.counts or len(self.parts) > 1):
            logger.warning(
                f"{part} is cut off: using its first {file.counts.total():,} messages "
                f"({file.seconds:.1f} s); {file.loss}"
            )
        return file

    def _plain_file(self, part: Path) -> Path:
        """Return `part`, or a temporary copy where it cannot be read as it lies."""
        log = part.with_name(f"{part.name}-wal")
        if has_suffix(part, [".zstd"]):
            copy = self._scratch() / part.stem
            with part.open("rb") as source, copy.open("wb") as target:
                zstandard.ZstdDecompressor().copy_stream(source, target)
            return copy
        if log.exists() and log.stat().st_size:
            copy = self._scratch() / part.name
            shutil.copyfile(part, copy)
            shutil.copyfile(log, copy.with_name(log.name))
            merge_log(copy)
            return copy
        return part

    def _scratch(self) -> Path:
        folder = tempfile.mkdtemp(prefix="toolseg-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


def _until_damage(file: BagFile, topics: Collection[str], start_ns: int) -> Iterator[BagMessage]:
    given = 0
    try:
        for message in file.messages(topics, start_ns):
            # CDR begins with a zero byte, so compression by message shows without metadata.yaml.
            compressed = message.data.startswith(ZSTD_MAGIC)
            yield message._replace(data=inflate("zstd", message.data)) if compressed else message
            given += 1
    except OSError:
        raise
    except Exception as fault:
        lost = sum(file.counts[topic] for topic in topics) - given
        logger.warning(
            f"{file.path} is damaged ({one_line(fault)}): its last {lost:,} messages are lost"
        )
