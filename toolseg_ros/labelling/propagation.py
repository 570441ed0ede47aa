"""Spreading seeds through a recording, with a forward and a backward pass that check each other.

A gap is worked in blocks, whose image features serve both passes. The forward pass runs on from
block to block. The backward pass starts each block afresh from the later seed, so neither memory
nor the work that a kill loses grows with the gap.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.clicks import Click, by_instrument
from toolseg_ros.labelling.gaps import METHOD, Gap, Seed, Step
from toolseg_ros.labelling.pictures import Pictures, Placement
from toolseg_ros.labelling.tracker import Features, Pass, Tracker
from toolseg_ros.labelling.work import Work
from toolseg_ros.labels import Origin
from toolseg_ros.progress import progress_bar

_SURE = 8.0  # The logit past which one pass gains nothing more over the other.


def spread(work: Work, load: Callable[[], Tracker[Features]]) -> int:
    """Label what is left, and return how many labels that made. Load only if there is any."""
    left = [(gap, work.blocks(gap)) for gap in work.plan.gaps]
    left = [(gap, blocks) for gap, blocks in left if blocks or work.owes(gap.after)]
    if not left:
        return 0
    names = {step.name for _, blocks in left for block in blocks for step in block}
    with progress_bar() as bar:
        advance = partial(bar.advance, bar.add_task("Tracking", total=2 * len(names)))
        passes = _Passes(work, names, load(), advance)
        for gap, blocks in left:
            passes.fill(gap, blocks)
    return passes.written


class _Passes(Generic[Features]):
    def __init__(
        self, work: Work, names: set[str], tracker: Tracker[Features], advance: Callable[[], None]
    ) -> None:
        self._work, self._tracker, self._advance = work, tracker, advance
        self._frames = Pictures(work.store.recording, names)
        # A gap's later seed is needed before its frames, so seeds have a reader of their own.
        self._seeds = Pictures(work.store.recording, {seed.name for seed in work.plan.seeds})
        self._starts: dict[int, tuple[Features, Mask]] = {}
        self.written = 0

    def fill(self, gap: Gap, blocks: list[list[Step]]) -> None:
        self._starts = {p: start for p, start in self._starts.items() if p >= gap.before.position}
        before, after = self._start(gap.before), self._start(gap.after)
        if blocks:
            forward = self._tracker.follow(*before)
            for block in blocks:
                self._fill_block(gap, block, forward, self._tracker.follow(*after))

    def _fill_block(
        self, gap: Gap, block: list[Step], forward: Pass[Features], backward: Pass[Features]
    ) -> None:
        held = []
        for step in block:
            picture = self._frames.fetch(step.name)
            features = self._tracker.encode(picture.rgb)
            held.append((step, picture.placement, features, forward(features)))
            self._advance()
        recipe = self._work.recipe(gap.before, gap.after)
        for step, placement, features, ahead in reversed(held):
            behind, share = backward(features), gap.share_behind(step)
            logits = (1 - share) * ahead.clip(-_SURE, _SURE) + share * behind.clip(-_SURE, _SURE)
            doubt = _doubt(ahead > 0, behind > 0, self._work.agreement)
            self._put(step.name, placement.mask(logits), recipe, doubt)
            self._advance()

    def _start(self, seed: Seed) -> tuple[Features, Mask]:
        if seed.position not in self._starts:
            picture = self._seeds.fetch(seed.name)
            features, mask = self._tracker.encode(picture.rgb), picture.label
            if seed.clicks or mask is None:
                whole = self._outline(features, picture.placement, seed.clicks)
                self._put(seed.name, whole, self._work.recipe(seed))
                mask = whole[picture.placement.box.region]
            self._starts[seed.position] = features, mask
        return self._starts[seed.position]

    def _outline(self, features: Features, placement: Placement, clicks: Sequence[Click]) -> Mask:
        found = []
        for group in by_instrument(clicks):
            points = [(*placement.share(c.x, c.y), c.instrument is not None) for c in group]
            found.append(self._tracker.outline(features, points))
            if found[-1].max() <= 0:
                raise ToolsegError(f"{group[0].place}: nothing was found at that click")
        return placement.mask(np.max(found, axis=0))

    def _put(self, name: str, mask: Mask, recipe: str, flag: str = "") -> None:
        if self._work.wants(name, recipe):
            self.written += self._work.store.put(name, mask, Origin.MODEL, METHOD, flag, recipe)


def _doubt(ahead: NDArray[np.bool_], behind: NDArray[np.bool_], agreement: float) -> str:
    either = np.count_nonzero(ahead | behind)
    if not either:  # Two passes that have lost the instruments agree perfectly.
        return "neither pass found an instrument"
    iou = 100 * np.count_nonzero(ahead & behind) / either
    return f"passes disagree (IoU {int(iou)})" if iou < agreement else ""
