"""Work on several frames at once, with results in order and flat memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

MOST_WORKERS = 8
"""More would only wait for the decoder, while holding more frames in memory."""

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers(ThreadPoolExecutor):
    """A thread for each core that this process may use."""

    def __init__(self) -> None:
        self.count = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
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
