"""One pass over a recording: what arrives in it, and what had to be skipped."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

from toolseg_ros.arrays import Rgb
from toolseg_ros.errors import ToolsegError, counted
from toolseg_ros.labels import LabelError, LabelMessages
from toolseg_ros.recordings.inspect.survey import Survey
from toolseg_ros.stream import Message

T = TypeVar("T")

Wanted: TypeAlias = Callable[[str], bool]
"""Asked once for each frame's name, in order."""

logger = logging.getLogger(__name__)


class Picture(NamedTuple):
    """A camera's image as it arrived."""

    arrival_ns: int
    stamp_ns: int
    name: str
    image: Message | bytes | Rgb | None
    """None for one that is not wanted."""
    mask: LabelMessages | None = None
    """Its label on a bag's mask topic."""
    file: str = ""
    """What to call it if it is damaged, where that is not its name."""


class JointMessage(NamedTuple):
    """A JointState as it arrived."""

    arrival_ns: int
    topic: str
    msg: Message


Arrival: TypeAlias = Picture | JointMessage


@dataclass
class Reading:
    """Which frames a pass is for, who looks on, and a count of the damage."""

    only: Wanted | None = None
    survey: Survey | None = None
    numbers: range | None = None
    """The places of the only frames that `only` is asked about, and that may be decoded."""
    _asked: int = 0
    _skipped: Counter[str] = field(default_factory=Counter)
    _first_fault: dict[str, str] = field(default_factory=dict)

    def wants(self, name: str) -> bool:
        """Tell whether to decode the frame `name`. Ask once for each frame, in order."""
        self._asked += 1
        if self.numbers is not None and self._asked - 1 not in self.numbers:
            return False
        return self.only is None or self.only(name)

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

    def finish(self, recording: Path, any_frame: bool) -> None:
        """Warn of what was skipped, and fail if that was everything."""
        if not any_frame:
            cause = f" ({self._first_fault['image']})" if "image" in self._first_fault else ""
            raise ToolsegError(f"{recording} has no readable frame{cause}")
        for kind, count in self._skipped.items():
            skipped = counted(count, f"unreadable {kind}")
            logger.warning(f"{recording}: skipped {skipped} ({self._first_fault[kind]})")
