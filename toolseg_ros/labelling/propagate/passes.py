"""Spreading seeds through a recording, with a forward and a backward pass that check each other.

A gap is worked in blocks, whose image features serve both passes. The forward pass runs on from
block to block. The backward pass starts each block afresh from the later seed, so neither memory
nor the work that a kill loses grows with the gap.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.propagate.clicks import Click, by_instrument
from toolseg_ros.labelling.propagate.plan import METHOD, Gap, Propagation, Seed, Step
from toolseg_ros.labelling.propagate.tracker import Features, Pass, Tracker
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import Annotation, Label, Origin, fingerprint, frame_key
from toolseg_ros.progress import progress_bar
from toolseg_ros.stream import Box, Frame, PictureFinder, at_size_of, write_mask

_SURE = 8.0  # The logit past which one pass gains nothing more over the other.


def spread(
    source: LabelledRecording, run: Propagation, load: Callable[[], Tracker[Features]]
) -> int:
    """Label what is left, and return how many labels that made. Load only if there is any."""
    left = [(gap, run.blocks(gap)) for gap in run.plan.gaps]
    left = [(gap, blocks) for gap, blocks in left if blocks or run.owes(gap.after)]
    if not left:
        return 0
    names = {step.name for _, blocks in left for block in blocks for step in block}
    with progress_bar() as bar:
        advance = partial(bar.advance, bar.add_task("Tracking", total=2 * len(names)))
        passes = _Passes(source, run, names, load(), advance)
        for gap, blocks in left:
            passes.fill(gap, blocks)
    return passes.written


class _Picture(NamedTuple):
    """Where the picture lies in a frame of `shape`, inside its black bars."""

    name: str
    shape: tuple[int, ...]
    box: Box
    fingerprint: bytes

    def share(self, x: float, y: float) -> tuple[float, float]:
        """Turn a frame's pixel into shares of the picture's width and height."""
        left, top, right, bottom = self.box
        return (x - left) / (right - left), (y - top) / (bottom - top)

    def mask(self, logits: Floats) -> Mask:
        """Make the whole frame's mask from logits that cover the picture."""
        mask = np.zeros(self.shape, np.uint8)
        write_mask(logits, mask[self.box.region])
        return mask


class _Reader:
    """Reads a recording once, only as far as it is asked to, and decodes only the named frames."""

    def __init__(self, source: LabelledRecording, names: Collection[str]) -> None:
        self._frames, self._finder = source.frames(set(map(frame_key, names))), PictureFinder()

    def fetch(self, name: str) -> tuple[Frame, _Picture]:
        """Return a frame later than any fetched before."""
        frame = next((frame for frame in self._frames if frame.name == name), None)
        if frame is None:
            raise ToolsegError(f"frame {name} could be read at first, and now cannot")
        box = self._finder.find(frame.rgb, frame.starts_window)
        return frame, _Picture(name, frame.rgb.shape[:2], box, fingerprint(frame.rgb))


class _Passes(Generic[Features]):
    def __init__(
        self,
        source: LabelledRecording,
        run: Propagation,
        names: set[str],
        tracker: Tracker[Features],
        advance: Callable[[], None],
    ) -> None:
        self._run, self._tracker, self._advance = run, tracker, advance
        self._source, self._frames = source, _Reader(source, names)
        # A gap's later seed is needed before its frames, so seeds have a reader of their own.
        self._seeds = _Reader(source, {seed.name for seed in run.plan.seeds})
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
            frame, picture = self._frames.fetch(step.name)
            features = self._tracker.encode(frame.rgb[picture.box.region])
            held.append((step, picture, features, forward(features)))
            self._advance()
        recipe = self._run.recipe(gap.before, gap.after)
        for step, picture, features, ahead in reversed(held):
            behind, share = backward(features), gap.share_behind(step)
            logits = (1 - share) * ahead.clip(-_SURE, _SURE) + share * behind.clip(-_SURE, _SURE)
            doubt = _doubt(ahead > 0, behind > 0, self._run.agreement)
            self._put(picture, picture.mask(logits), recipe, doubt)
            self._advance()

    def _start(self, seed: Seed) -> tuple[Features, Mask]:
        if seed.position not in self._starts:
            frame, picture = self._seeds.fetch(seed.name)
            features = self._tracker.encode(frame.rgb[picture.box.region])
            if seed.label is None:
                mask = self._outline(features, picture, seed.clicks)
                self._put(picture, mask, self._run.recipe(seed))
            elif found := self._source.annotation(frame, seed.label):
                mask = at_size_of(frame.rgb, found.mask)
            else:
                raise ToolsegError(f"{seed.label.path} could be read at first, and now cannot")
            self._starts[seed.position] = features, mask[picture.box.region]
        return self._starts[seed.position]

    def _outline(self, features: Features, picture: _Picture, clicks: Sequence[Click]) -> Mask:
        found = []
        for group in by_instrument(clicks):
            points = [(*picture.share(c.x, c.y), c.instrument is not None) for c in group]
            found.append(self._tracker.outline(features, points))
            if found[-1].max() <= 0:
                raise ToolsegError(f"{group[0].place}: nothing was found at that click")
        return picture.mask(np.max(found, axis=0))

    def _put(self, picture: _Picture, mask: Mask, recipe: str, flag: str = "") -> None:
        if self._run.wants(picture.name, recipe):
            label = Label(Origin.MODEL, METHOD, flag, recipe=recipe, picture=picture.fingerprint)
            self.written += self._run.store.put(picture.name, Annotation(mask), label)


def _doubt(ahead: NDArray[np.bool_], behind: NDArray[np.bool_], agreement: float) -> str:
    either = np.count_nonzero(ahead | behind)
    if not either:  # Two passes that have lost the instruments agree perfectly.
        return "neither pass found an instrument"
    iou = 100 * np.count_nonzero(ahead & behind) / either
    return f"passes disagree (IoU {int(iou)})" if iou < agreement else ""
