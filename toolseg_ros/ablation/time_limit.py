"""A wall-clock limit on work that can be taken up again."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_AGAIN_SECONDS = 5  # Python drops an exception that is raised inside a destructor.


class TimeUp(BaseException):
    """Like KeyboardInterrupt, it passes through code that handles errors."""


@contextmanager
def time_limit(deadline: float | None) -> Iterator[None]:
    """Raise TimeUp in the block at a `time.monotonic`, or never."""
    if deadline is None:
        yield
        return

    def interrupt(*_: object) -> None:
        raise TimeUp

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-3), _AGAIN_SECONDS)
        yield
    except Exception as error:
        # A library that is interrupted, as torch is in writing a file, may raise its own error.
        if time.monotonic() < deadline:
            raise
        raise TimeUp from error
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
