"""The inference thread, for which the newest frame wins."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from sensor_msgs.msg import CompressedImage, Image

from toolseg_ros.arrays import Joints
from toolseg_ros.inference import Segmenter


@dataclass(frozen=True)
class Job:
    """A picture that waits for its masks. It is decoded only when its turn comes."""

    image: Image | CompressedImage
    arrival_ns: int
    joints: Joints
    starts_window: bool
    segmenters: tuple[Segmenter, ...]
    """One for each eye in the picture. They travel with the joints, which are in their layout."""


class Worker:
    """Holds at most one job for each handler, and serves the handlers in turn."""

    def __init__(self) -> None:
        self._waiting: dict[Callable[[Job], None], Job] = {}
        self._changed = threading.Condition()
        self._stopped = False
        self._thread = threading.Thread(target=self._serve, name="inference", daemon=True)
        self._thread.start()

    def submit(self, handler: Callable[[Job], None], job: Job) -> bool:
        """Queue `job`, and say whether an older one was dropped for it."""
        with self._changed:
            dropped = self._waiting.get(handler)
            if dropped and dropped.starts_window:  # The seam outlives the frame that showed it.
                job = replace(job, starts_window=True)
            self._waiting[handler] = job
            self._changed.notify()
        return dropped is not None

    def stop(self) -> None:
        """Finish the job in hand, and forget the others."""
        with self._changed:
            self._stopped = True
            self._waiting.clear()
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopped)
                if self._stopped:
                    return
                handler = next(iter(self._waiting))
                job = self._waiting.pop(handler)
            handler(job)
