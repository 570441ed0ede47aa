"""Joint values that come ready aligned, one row a frame."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from toolseg_ros.arrays import Floats, Joints
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labels import frame_key
from toolseg_ros.stream import JointLayout, choose_stand_ins
from toolseg_ros.wording import some

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JointTable:
    """Rows by `frame_key`. The default table has no channel and no row."""

    layout: JointLayout = field(default_factory=lambda: JointLayout(()))
    rows: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of_file(cls, path: Path, columns: list[str], rows: Mapping[str, Floats]) -> "JointTable":
        """Keep the columns that are joint channels, and warn of the others."""
        kept = [index for index, column in enumerate(columns) if _is_channel(column)]
        if others := [column for index, column in enumerate(columns) if index not in kept]:
            logger.warning(f"{path}: leaving out {some(others)}, which no dVRK arm has as a joint")
        layout = JointLayout(tuple(columns[index] for index in kept))
        return cls(layout, {name: row[kept] for name, row in rows.items()})

    def joints(self, name: str, layout: JointLayout) -> Joints:
        """Return the values for the frame `name` in `layout`, with NaN for what is absent."""
        row = self.rows.get(frame_key(name))
        values = {} if row is None else dict(zip(self.layout.channels, row, strict=True))
        sources = _sources(self.layout.arms, layout)
        return np.array([values.get(channel, np.nan) for channel in sources], np.float32)


def _is_channel(name: str) -> bool:
    try:
        return bool(JointLayout((name,)))
    except ToolsegError:
        return False


@cache
def _sources(present: tuple[str, ...], layout: JointLayout) -> list[str]:
    """Name the channel that fills each of `layout`'s: its own, or that of a PSM that stands in."""
    stand_ins = choose_stand_ins(set(layout.arms) - set(present), set(present) - set(layout.arms))
    parts = (channel.partition("/") for channel in layout.channels)
    return [f"{stand_ins.get(arm, arm)}/{joint}" for arm, _, joint in parts]
