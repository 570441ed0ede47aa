"""The last step of every reader: from a decoded picture to a Frame, with a count of the damage."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from toolseg_ros.arrays import Joints, Rgb
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import LabelError, Labels
from toolseg_ros.recordings.recording import Eye
from toolseg_ros.stream import Frame, Message, split_eyes
from toolseg_ros.wording import counted

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Assembly:
    """Makes the frames of one pass over a recording."""

    def __init__(self, recording: str, half: Eye | None, labels: Labels | None = None) -> None:
        self._labels = Labels() if labels is None else labels
        self._recording = recording
        self._half = half
        self._shape: tuple[int, ...] | None = None
        self._after_gap = False
        self._skipped: Counter[str] = Counter()
        self._first_fault: dict[str, str] = {}

    def attempt(self, kind: str, name: str, decode: Callable[[], T]) -> T | None:
        """Run `decode`. If it fails, count one unreadable `kind` of thing and return None."""
        try:
            return decode()
        except LabelError:
            raise
        except (ToolsegError, OSError) as fault:
            self.skip(kind, name, fault)
            return None

    def skip(self, kind: str, name: str, fault: Exception) -> None:
        """Count one unreadable thing, such as an image or a label."""
        self._skipped[kind] += 1
        self._first_fault.setdefault(kind, f"{name}: {fault}")

    def pass_over(self) -> None:
        """Note a frame that is not wanted: the next one starts a window."""
        self._after_gap = True

    def frame(
        self,
        name: str,
        rgb: Rgb,
        joints: Joints,
        after_seam: bool = False,
        topic: Callable[[str], Message | None] | None = None,
    ) -> Frame:
        """Take the chosen eye. A window starts at the first frame, a seam or a new size."""
        starts_window = after_seam or self._after_gap or rgb.shape != self._shape
        self._shape, self._after_gap = rgb.shape, False
        frame = Frame(name, take_half(rgb, self._half), joints, starts_window)
        return self.attempt("label", name, partial(self._labels.attach, frame, topic)) or frame

    def finish(self) -> None:
        """Warn of what was skipped, and fail if that was everything."""
        if self._shape is None and not self._after_gap:
            cause = f" ({self._first_fault['image']})" if "image" in self._first_fault else ""
            raise ToolsegError(f"{self._recording} has no readable frame{cause}")
        for kind, count in self._skipped.items():
            skipped = counted(count, f"unreadable {kind}")
            logger.warning(f"{self._recording}: skipped {skipped} ({self._first_fault[kind]})")


def take_half(picture: Rgb, half: Eye | None) -> Rgb:
    """Return one half of a side-by-side picture or mask, or all of it for None."""
    if half is None:
        return picture
    left, right = split_eyes(picture)
    return np.ascontiguousarray(left if half == "left" else right)
