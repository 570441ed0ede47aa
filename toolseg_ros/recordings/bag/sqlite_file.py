"""SQLite, which ROS 2 writes up to Humble."""

from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

import apsw

from toolseg_ros.recordings.bag.messages import BagMessage
from toolseg_ros.recordings.bag.storage import BagFile


class SqliteFile(BagFile):
    """Read from the message table alone, since a crash may have taken the index."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if (missing := _declared_size(path) - path.stat().st_size) > 0:
            self.loss = f"its last {missing:,} bytes are lost"
        self._rows = 0
        self._lost: set[int] = set()
        with closing(self._connect()) as database:
            rows = database.execute("SELECT id, name, type FROM topics")
            self._topics = {number: (name, type_name) for number, name, type_name in rows}
            self.types = dict(self._topics.values())
            try:
                rows = database.execute("SELECT id, topic_id, timestamp FROM messages ORDER BY id")
                for row, topic, arrival_ns in rows:
                    self._rows += 1
                    if self.loss and not _has_whole_body(database, row):
                        self._lost.add(row)
                    else:
                        self._count(*self._topics[topic], arrival_ns)
            except apsw.CorruptError:
                self.loss = self.loss or "whatever was recorded after them is lost"

    def messages(self, topics: Collection[str], start_ns: int = 0) -> Iterator[BagMessage]:
        numbers = ",".join(str(n) for n, (name, _) in self._topics.items() if name in topics)
        # Sorting row numbers, not rows, keeps the images out of the sorter. LIMIT ends the scan
        # before it steps on a lost page.
        order = (
            "SELECT id, topic_id, timestamp FROM"
            " (SELECT id, topic_id, timestamp FROM messages ORDER BY id LIMIT ?)"
            f" WHERE topic_id IN ({numbers}) ORDER BY timestamp, id"
        )
        with closing(self._connect()) as database:
            for row, topic, arrival_ns in database.execute(order, (self._rows,)):
                if arrival_ns >= start_ns and row not in self._lost:
                    yield BagMessage(*self._topics[topic], arrival_ns, _body(database, row))

    def _connect(self) -> apsw.Connection:
        # `immutable` keeps SQLite from putting lock or journal files beside the bag.
        database = apsw.Connection(
            f"{self.path.resolve().as_uri()}?immutable=1",
            flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI,
            vfs=_WHOLE_PAGES.name,
        )
        database.execute("PRAGMA writable_schema = ON")  # Accepts a file shorter than declared.
        return database


def merge_log(path: Path) -> None:
    """Fold the write-ahead log that a crash left beside `path` into it. For private copies only."""
    with closing(apsw.Connection(str(path))) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _body(database: apsw.Connection, row: int) -> bytes:
    return bytes(database.execute("SELECT data FROM messages WHERE id = ?", (row,)).get)


def _has_whole_body(database: apsw.Connection, row: int) -> bool:
    """Try a row of a cut-off file, since its body may lie beyond the cut."""
    with suppress(apsw.CorruptError):
        return _body(database, row) is not None
    return False


def _page_size(header: bytes) -> int:
    size = int.from_bytes(header[16:18], "big")
    return size if size > 1 else 65536


def _declared_size(path: Path) -> int:
    with path.open("rb") as file:
        header = file.read(32)
    return _page_size(header) * int.from_bytes(header[28:32], "big")


class _WholePagesFile(apsw.VFSFile):
    def xFileSize(self) -> int:  # noqa: N802
        size = super().xFileSize()
        return size - size % _page_size(self.xRead(18, 0))


class _WholePages(apsw.VFS):
    """Hides a half-written last page, which SQLite would fill with zeros and pass off as data."""

    name = "toolseg-whole-pages"

    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:  # noqa: N802
        kind = _WholePagesFile if flags[0] & apsw.SQLITE_OPEN_MAIN_DB else apsw.VFSFile
        return kind("", name, flags)


_WHOLE_PAGES = _WholePages(_WholePages.name, base="")
