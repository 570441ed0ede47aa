"""Spreading seeds through a recording, with a forward and a backward pass that check each other.

A gap is worked in blocks, whose image features serve both passes. The forward pass runs on from
block to block. The backward pass starts each block afresh from the later seed, so neither memory
nor the work that a kill loses grows with the gap. Each id and each part is followed by itself.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeAlias

import cv2
import numpy as np

from toolseg_ros.arrays import Floats, Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.propagate.clicks import Click, by_instrument
from toolseg_ros.labelling.propagate.plan import LAYERS, METHOD, Gap, Propagation, Seed, Step
from toolseg_ros.labelling.propagate.tracker import Features, Tracker
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import Annotation, Label, Origin, fingerprint, frame_key
from toolseg_ros.progress import progress_bar
from toolseg_ros.stream import Box, Frame, PictureFinder, write_mask

_SURE = 8.0  # The logit past which one pass gains nothing more over the other.
_DOUBTFUL = -2.0  # Below this logit, an id or a part does not take a pixel of the mask.
_MASK, _IDS = "mask", "instruments"

_Logits: TypeAlias = Mapping[tuple[str, int], Floats]
"""By layer and value, such as ("parts", 255). ("mask", 255) is what has no id."""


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

    def annotation(self, whole: Floats, logits: _Logits) -> Annotation:
        """Make the whole frame's label from logits that cover the picture."""
        mask = np.zeros(self.shape, np.uint8)
        write_mask(whole, mask[self.box.region])
        layers = {k: np.zeros_like(mask) for k in LAYERS if k in {layer for layer, _ in logits}}
        for name, layer in layers.items():
            layer[self.box.region] = _likeliest(logits, name, mask[self.box.region].shape)
        return Annotation(mask).with_layers(layers)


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
        self._starts: dict[int, tuple[Features, Annotation]] = {}
        self.written = 0

    def fill(self, gap: Gap, blocks: list[list[Step]]) -> None:
        self._starts = {p: start for p, start in self._starts.items() if p >= gap.before.position}
        before, after = self._start(gap.before), self._start(gap.after)
        if blocks:
            forward = self._follow(*before)
            for block in blocks:
                self._fill_block(gap, block, forward, self._follow(*after))

    def _follow(self, features: Features, seed: Annotation) -> Callable[[Features], _Logits]:
        objects = _objects(Annotation(seed.mask) if self._run.masks_only else seed)
        passes = {key: self._tracker.follow(features, mask) for key, mask in objects.items()}
        return lambda later: {key: follow(later) for key, follow in passes.items()}

    def _fill_block(
        self,
        gap: Gap,
        block: list[Step],
        forward: Callable[[Features], _Logits],
        backward: Callable[[Features], _Logits],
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
            whole = _blend(_whole(ahead), _whole(behind), share)
            found = picture.annotation(whole, _blend_layers(ahead, behind, share))
            self._put(picture, found, recipe, _doubt(ahead, behind, self._run.agreement))
            self._advance()

    def _start(self, seed: Seed) -> tuple[Features, Annotation]:
        if seed.position not in self._starts:
            frame, picture = self._seeds.fetch(seed.name)
            features = self._tracker.encode(frame.rgb[picture.box.region])
            if seed.label is None:
                found = self._outline(features, picture, seed.clicks)
                self._put(picture, found, self._run.recipe(seed))
            elif labelled := self._source.annotation(frame, seed.label):
                found = labelled.resized(frame.rgb.shape)
            else:
                raise ToolsegError(f"{seed.label.path} could be read at first, and now cannot")
            self._starts[seed.position] = features, found.map(lambda each: each[picture.box.region])
        return self._starts[seed.position]

    def _outline(
        self, features: Features, picture: _Picture, clicks: Sequence[Click]
    ) -> Annotation:
        found: dict[tuple[str, int], Floats] = {}
        for group in by_instrument(clicks):
            points = [(*picture.share(c.x, c.y), c.instrument is not None) for c in group]
            logits = self._tracker.outline(features, points)
            if logits.max() <= 0:
                raise ToolsegError(f"{group[0].place}: nothing was found at that click")
            key = (_IDS, group[0].id) if group[0].id else (_MASK, 255)
            found[key] = np.maximum(logits, found.get(key, logits))
        return picture.annotation(_whole(found), found)

    def _put(self, picture: _Picture, found: Annotation, recipe: str, flag: str = "") -> None:
        if self._run.wants(picture.name, recipe):
            label = Label(Origin.MODEL, METHOD, flag, recipe=recipe, picture=picture.fingerprint)
            self.written += self._run.store.put(picture.name, found, label)


def _objects(seed: Annotation) -> dict[tuple[str, int], Mask]:
    """Split a seed into what is followed: each id, each part, and the mask that has no id."""
    objects = {
        (name, value): (layer == value) * np.uint8(255)
        for name, layer in seed.layers.items()
        if name in LAYERS
        for value in np.unique(layer[layer > 0]).tolist()
    }
    if seed.instruments is None or not seed.instruments.any():
        return objects | {(_MASK, 255): seed.mask}
    rest = seed.mask * (seed.instruments == 0)
    is_rim = not cv2.erode(rest, np.ones((5, 5))).any()  # Layers seldom fit a mask to the pixel.
    return objects if is_rim else objects | {(_MASK, 255): rest}


def _whole(logits: _Logits) -> Floats:
    """Return the logits of all instruments together."""
    return np.asarray(np.max([v for (name, _), v in logits.items() if name in (_MASK, _IDS)], 0))


def _blend(ahead: Floats, behind: Floats, share: float) -> Floats:
    return np.asarray((1 - share) * ahead.clip(-_SURE, _SURE) + share * behind.clip(-_SURE, _SURE))


def _blend_layers(ahead: _Logits, behind: _Logits, share: float) -> _Logits:
    """A pass whose seed lacks a whole layer has no say in it. One that lacks a value denies it."""
    shared, blended = {name for name, _ in ahead} & {name for name, _ in behind}, {}
    for key, own in {**ahead, **behind}.items():
        other = np.full_like(own, -_SURE) if key[0] in shared else own
        first, second = ahead.get(key, other), behind.get(key, other)
        # No flag would show a wrong part, so a part is given only where both passes find it.
        blended[key] = _blend(first, second, share) if key[0] == _IDS else np.minimum(first, second)
    return blended


def _likeliest(logits: _Logits, layer: str, shape: tuple[int, ...]) -> Mask:
    """Give each pixel of an image of `shape` the layer's likeliest value, or 0."""
    image, best = np.zeros(shape, np.uint8), np.full(shape, _DOUBTFUL, np.float32)
    for (name, value), plane in logits.items():
        if name == layer:
            enlarged = cv2.resize(plane, shape[::-1])
            image[enlarged > best] = value
            np.maximum(best, enlarged, out=best)
    return image


def _doubt(ahead: _Logits, behind: _Logits, agreement: float) -> str:
    first, second = _whole(ahead) > 0, _whole(behind) > 0
    if not (either := np.count_nonzero(first | second)):  # Then they agree perfectly.
        return "neither pass found an instrument"
    both = first & second
    if (iou := 100 * np.count_nonzero(both) / either) < agreement:
        return f"passes disagree (IoU {int(iou)})"
    ours, theirs = (_likeliest(each, _IDS, both.shape) for each in (ahead, behind))
    same = both & ((ours == theirs) | (ours == 0) | (theirs == 0))
    iou = 100 * np.count_nonzero(same) / either
    return f"passes disagree on ids (IoU {int(iou)})" if iou < agreement else ""
