"""Where a recording's label store is: beside it, as `run_labels`."""

import logging
import os
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import count
from pathlib import Path

from toolseg_ros.labels.listing import entries
from toolseg_ros.labels.manifest import MANIFEST, Manifest

logger = logging.getLogger(__name__)


class StorePlace:
    """A recording has a store for each view that is labelled, so that no eye gets the other's."""

    def __init__(self, recording: Path, camera: str, half: str | None) -> None:
        path = Path(os.path.abspath(recording))  # noqa: PTH100 (beside a link, not its target)
        self._first = path.parent / f"{path.name if path.is_dir() else path.stem}_labels"
        self.view = camera + (f", {half} half" if half else "")

    def existing(self) -> Manifest | None:
        """Return the manifest of this view's store, if there is one."""
        manifests = [Manifest(folder) for folder in self._stores]
        own = next((each for each in manifests if each.view == self.view), None)
        if manifests and own is None:
            other = manifests[0]
            logger.info(f"not using {other.path.parent}: it labels {other.view}, not {self.view}")
        return own

    def free(self) -> Path:
        """Name a new store. A folder that someone else made is never taken over."""
        names = (Path(f"{self._first}_{n}") if n > 1 else self._first for n in count(1))
        return next(p for p in names if not p.exists() or (p.is_dir() and not entries(p)))

    def others(self, folders: Iterable[Path]) -> list[Path]:
        """Leave out the folders that are this recording's stores."""
        return [each for each in folders if each.resolve() not in map(Path.resolve, self._stores)]

    @cached_property
    def _stores(self) -> list[Path]:
        name = re.compile(re.escape(self._first.name) + r"(_\d+)?")
        near = sorted(self._first.parent.glob("*_labels*"))
        return [each for each in near if name.fullmatch(each.name) and is_store(each)]


def is_store(folder: Path) -> bool:
    """Tell whether `toolseg label` keeps labels in this folder."""
    return (folder / MANIFEST).is_file()
