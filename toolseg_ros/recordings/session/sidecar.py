"""The JSON file in which dvrk_data records when each frame of a video was captured."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.errors import ToolsegError
from toolseg_ros.validation import MIB, parse_json, read_small

_WHAT = "a readable dvrk_data sidecar"
_LARGEST = 512 * MIB
_VALUES_A_FRAME = 200  # The recorder writes a few dozen.
_LONGEST_LATENCY = 1.0  # Seconds, as for --video-delay.
TYPE = "dvrk_data:video_sidecar@1."


class _Row(NamedTuple):
    frame_index: int
    pts_ns: int
    """The place on the recorder's timeline, or -1."""
    stamp_ns: int
    arrival_ns: int


@dataclass(frozen=True)
class Sidecar:
    """What the recorder saw, before its encoder dropped or doubled frames to keep a set rate."""

    path: Path
    side_by_side: str
    """LR, RL or undefined."""
    latency: float
    """Seconds."""
    rows: NDArray[np.int64]

    @classmethod
    def read(cls, path: Path) -> "Sidecar":
        """Load the sidecar at `path`."""
        text = read_small(path, "a dvrk_data sidecar", _LARGEST)
        try:
            # Only frames are condensed as they are parsed. All else takes 20 times its length.
            if sum(map(text.count, ",[{")) > _VALUES_A_FRAME * text.count('"frame_index"') + MIB:
                raise ValueError("it is too large for the frames that it lists")
            document = parse_json(text, path, _WHAT, _LARGEST, _condense)
            if not str(document.get("type", TYPE)).startswith(TYPE):
                raise ValueError(f"its type is {document['type']}, not {TYPE}x")
            rows = np.array(document["frames"], np.int64).reshape(-1, len(_Row._fields))
            latency = float(document.get("estimated_latency_ms") or 0) / 1000
            if not abs(latency) <= _LONGEST_LATENCY:
                raise ValueError(f"its estimated_latency_ms is {latency * 1000:g}, over a second")
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as fault:
            cause = f"it lacks {fault}" if isinstance(fault, KeyError) else fault
            raise ToolsegError(f"{path} is not {_WHAT}: {cause}") from fault
        return cls(path, document.get("side_by_side", "undefined"), latency, rows)

    def times(self, shown_ns: NDArray[np.int64]) -> dict[int, tuple[int, int]]:
        """Map the number of each encoded frame, shown at these times, to its stamp and arrival."""
        numbers, pts = self.rows[:, 0], self.rows[:, 1]
        rows = self.rows
        if len(rows) not in (0, len(shown_ns)) and pts[0] >= 0 and (np.diff(pts) > 0).all():
            pts = pts - pts[0]
            numbers = np.arange(len(shown_ns))
            rows = rows[np.searchsorted((pts[:-1] + pts[1:]) // 2, shown_ns)]
        return {int(n): (int(row[2]), int(row[3])) for n, row in zip(numbers, rows, strict=True)}


def _condense(item: dict[str, Any]) -> object:
    """Shrink each frame's entry as it is parsed, since an hour has 100,000 of them."""
    if "frame_index" not in item or "cpu" not in item:
        return item
    times = item["cpu"]["realtime"]
    left, right = times.get("left_source_ns"), times.get("right_source_ns")
    both = (left + right) // 2 if left and right else None
    arrival = times.get("recorder_reception_ns") or 0
    stamp = times.get("mono_source_ns") or both or left or right or arrival
    pts = (item.get("gst") or {}).get("pts_ns")
    return _Row(item["frame_index"], -1 if pts is None else pts, stamp, max(stamp, arrival))
