"""Reading and writing on other threads while the network runs, in flat memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from toolseg_ros.stream import Frame

_DEPTH = 4  # Frames that may wait, on either side of the network.

Job = Callable[[], None]


@contextmanager
def read_ahead(frames: Iterator[Frame]) -> Iterator[Iterator[Frame]]:
    """Give the same frames, and the same error if any, decoded a few ahead of their use."""

    def read() -> Frame | None:
        return next(frames, None)

    def results() -> Iterator[Frame]:
        ahead = deque(reader.submit(read) for _ in range(_DEPTH))
        while (frame := ahead.popleft().result()) is not None:
            ahead.append(reader.submit(read))
            yield frame

    with ThreadPoolExecutor(1, "toolseg-read") as reader:
        try:
            yield results()
        finally:
            if isinstance(frames, Generator):
                reader.submit(frames.close)  # SQLite must be closed by the thread that opened it.


@contextmanager
def write_behind() -> Iterator[Callable[[Job], None]]:
    """Give a function that queues jobs to run in order. A job's error is raised in the caller."""
    waiting: deque[Future[None]] = deque()

    def queue(job: Job) -> None:
        waiting.append(writer.submit(job))
        if len(waiting) > _DEPTH:
            waiting.popleft().result()

    with ThreadPoolExecutor(1, "toolseg-write") as writer:
        yield queue
        for job in waiting:
            job.result()
