"""Bringing labels into the store. Everything is checked before anything is written."""

import logging
import shlex
from collections import defaultdict
from functools import reduce
from pathlib import Path

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.formats.bundle import open_bundle
from toolseg_ros.labelling.formats.choice import read_delivery
from toolseg_ros.labelling.formats.exchange import Annotation, Delivery, Incoming
from toolseg_ros.labelling.import_rules import ImportRules, Outcome, judge
from toolseg_ros.labelling.store import LabelStore
from toolseg_ros.labelling.targets import Target, find_targets
from toolseg_ros.labels import Label
from toolseg_ros.progress import track
from toolseg_ros.wording import some

logger = logging.getLogger(__name__)


def import_labels(store: LabelStore, source: Path, rules: ImportRules) -> dict[Outcome, list[str]]:
    """Import a folder, an archive or a file, and list the frames under what became of them."""
    with open_bundle(source) as bundle:
        delivery = read_delivery(bundle)
        if unknown := [name for name in rules.classes if name not in delivery.classes]:
            raise ToolsegError(f"--class {unknown[0]} is none of {', '.join(delivery.classes)}")
        plan = _Plan(store, delivery, rules)
        for item, target, label in track(plan.writes, "Importing"):
            mask = _instruments(item.read(), target, rules)
            store.put(target.name, mask, label.origin, label.method or delivery.format, label.flag)
    return {outcome: plan.outcomes[outcome] for outcome in Outcome if outcome in plan.outcomes}


class _Plan:
    """What to do with each label. Making one raises if any label is refused."""

    def __init__(self, store: LabelStore, delivery: Delivery, rules: ImportRules) -> None:
        self._store, self._rules = store, rules
        self._drawn: set[str] = set()
        self._claimed: dict[str, str] = {}
        self.writes: list[tuple[Incoming, Target, Label]] = []
        self.outcomes: defaultdict[Outcome, list[str]] = defaultdict(list)
        targets = find_targets(store, [item.name for item in delivery.items])
        refused = []
        for item in track(delivery.items, "Checking"):
            try:
                self._consider(item, targets.get(item.name))
            except ToolsegError as fault:
                refused.append(f"{item.name} ({fault})")
        if len(self._drawn) > 1 and not rules.classes:
            every = " ".join(f"--class {shlex.quote(name)}" for name in sorted(self._drawn))
            raise ToolsegError(f"several classes are drawn: keep the instruments of {every}")
        if refused:
            raise ToolsegError(
                f"nothing was imported, as {len(refused)} of {len(delivery.items)} labels "
                f"cannot be used: {some(refused)}"
            )

    def _consider(self, item: Incoming, target: Target | None) -> None:
        annotation = item.read()
        self._drawn.update(annotation.masks)
        if target is None:
            if annotation.masks or self._rules.empty:
                raise ToolsegError(f"{self._store.recording.name} has no such frame")
            return
        mask = _instruments(annotation, target, self._rules)
        outcome, label = judge(self._store, target, annotation, mask, self._rules)
        if outcome is not Outcome.BLANK:
            first = self._claimed.get(target.name)
            if first is not None:
                raise ToolsegError(f"{first} is for the same frame")
            self._claimed[target.name] = item.name
        self.outcomes[outcome].append(target.name)
        if label:
            self.writes.append((item, target, label))
            if np.count_nonzero(mask) > 0.9 * mask.size:
                logger.warning(f"{item.name} is nearly all instrument: is its background black?")


def _instruments(annotation: Annotation, target: Target, rules: ImportRules) -> Mask:
    height, width = target.shape
    for mask in annotation.masks.values():
        if mask.shape != target.shape:
            size = f"{mask.shape[1]}x{mask.shape[0]}"
            raise ToolsegError(f"it is {size}, and its frame {width}x{height}")
    taken = (m for name, m in annotation.masks.items() if name in (rules.classes or [name]))
    return reduce(np.maximum, taken, np.zeros(target.shape, np.uint8))
