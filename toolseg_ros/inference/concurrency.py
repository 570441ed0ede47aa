"""Reading, running and writing several frames at once, in order and in flat memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from toolseg_ros.stream import Frame

_MOST_CORES = 8  # More would only wait for the decoder, while holding more frames in memory.
_DEPTH = 4  # Frames that may wait, on either side of the network.

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Count the cores that work on a recording is spread over."""
    return min(len(os.sched_getaffinity(0)), _MOST_CORES)


class Workers(ThreadPoolExecutor):
    """A thread for each usable core."""

    def __init__(self) -> None:
        self.count = usable_cores()
        super().__init__(self.count, "toolseg-network")

    def lazy_map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Like `map`, which however would take in every item before it gave a result."""
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(self.submit(function, item))
            if len(running) > self.count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def branch(items: Iterator[Item], count: int) -> list[Iterator[Item]]:
    """Like `itertools.tee`, which however would keep dozens of frames that all have read."""
    queues: list[deque[Item]] = [deque() for _ in range(count)]

    def follow(own: deque[Item]) -> Iterator[Item]:
        while True:
            for item in islice(items, 0 if own else 1):
                for queue in queues:
                    queue.append(item)
            if not own:
                return
            yield own.popleft()

    return list(map(follow, queues))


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
def write_behind() -> Iterator[Callable[[Callable[[], None]], None]]:
    """Give a function that queues jobs to run in order. A job's error is raised in the caller."""
    waiting: deque[Future[None]] = deque()

    def queue(job: Callable[[], None]) -> None:
        waiting.append(writer.submit(job))
        if len(waiting) > _DEPTH:
            waiting.popleft().result()

    with ThreadPoolExecutor(1, "toolseg-write") as writer:
        yield queue
        for job in waiting:
            job.result()
