"""What `toolseg segment` writes beside the masks when it has a calibration."""

import csv
import logging
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation.evaluate import why_unusable
from toolseg_ros.instruments import Arms
from toolseg_ros.outputs import staged
from toolseg_ros.recordings import Recording
from toolseg_ros.robot import Calibration

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
COLUMNS = ("frame", "arm", "x", "y", "projection", "agreement", "offset_mm", "format_version")


class ArmFiles:
    """A folder for the arms images, and a table with a row for each arm in each frame."""

    def __init__(self, folder: Path, table: TextIO) -> None:
        self.folder = folder
        self.warnings: Counter[str] = Counter()
        """How many frames had each."""
        self._table = csv.writer(table, lineterminator="\n")
        self._table.writerow(COLUMNS)

    def add(self, frame: str, arms: Arms) -> None:
        """Write a frame's rows. What is unknown is left empty."""
        tips = arms.tips
        for name, arm in arms.each.items():
            numbers = (*tips.get(name, (math.nan, math.nan)), arm.agreement, arm.offset_mm)
            x, y, *fit = ("" if math.isnan(number) else f"{number:.1f}" for number in numbers)
            self._table.writerow([frame, name, x, y, arm.standing, *fit, FORMAT_VERSION])
        self.warnings.update(arms.warnings)


@contextmanager
def staged_arm_files(out: Path, calibration: Calibration, source: Recording) -> Iterator[ArmFiles]:
    """Stage `out/arms` and `out/tips.csv`, and log at the end what the node would warn of."""
    if reason := why_unusable(calibration, source):
        raise ToolsegError(reason)
    with (
        staged(out / "arms") as folder,
        staged(out / "tips.csv") as path,
        path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as table,
    ):
        folder.mkdir()
        files = ArmFiles(folder, table)
        yield files
    for warning, count in files.warnings.items():
        logger.warning(f"{source.name}: in {count} of the frames, {warning}")
