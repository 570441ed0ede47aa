"""The models behind the editor, which work ahead of the person in one background thread.

The starter is quick enough to draft a frame as it is opened. The drafter and SAM take seconds to
load and about a second for each frame, so the page never waits for them.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.inference import Segmenter
from toolseg_ros.labelling.editor.corrections import Corrections
from toolseg_ros.labelling.editor.frames import Frames
from toolseg_ros.labelling.editor.regions import SAM_SIZE, EncodedWindow, Window
from toolseg_ros.labelling.select import load_drafter
from toolseg_ros.labels import Annotation
from toolseg_ros.stream import Frame

if TYPE_CHECKING:
    from toolseg_ros.labelling.propagate.sam import Sam

Key = TypeVar("Key")
Value = TypeVar("Value")

_AHEAD = 2  # Frames after the open one that are made ready for clicks.
_KEPT = 16  # Drafts, and windows of 2 MB each.

logger = logging.getLogger(__name__)


class Focus(NamedTuple):
    """What the person is looking at, and what they will open next."""

    place: int
    window: Window
    upcoming: Sequence[int]


class Models:
    """Drafts and SAM's windows. `work` makes them, for the frames that `look_at` names."""

    def __init__(
        self,
        frames: Frames,
        corrections: Corrections,
        model: Path | None,
        sam: str | None,
        device: str,
    ) -> None:
        """`model` makes the drafts, and None is `accurate`. With no `sam`, there are no clicks."""
        self._frames, self._corrections = frames, corrections
        self._model, self._sam_name, self._device = model, sam, device
        self.starter = Segmenter.load(None, device)
        self.why_no_sam = "" if sam else "the editor was started with --no-clicks"
        self._starter_lock = threading.Lock()
        self._drafts: dict[int, Annotation] = {}
        self._windows: dict[tuple[int, Window], EncodedWindow] = {}
        self._damaged: set[int] = set()
        self._focus: Focus | None = None
        self._wake = threading.Event()

    def look_at(self, focus: Focus | None) -> None:
        """Turn the background work to a frame, or with None pause it."""
        self._focus = focus
        self._wake.set()

    def has_draft(self, place: int) -> bool:
        """Tell whether `draft` gives the drafter's, and no longer the starter's."""
        return place in self._drafts

    def draft(self, place: int) -> Annotation:
        """Return the best draft that can be had at once."""
        if draft := self._drafts.get(place):
            return draft
        frame = self._frames[place]
        with self._starter_lock:
            return _predict(self.starter, frame)

    def encoded(self, place: int, window: Window) -> EncodedWindow | None:
        """Return the window if SAM is ready for it, or else the whole frame, or else None."""
        return self._windows.get((place, window)) or self._windows.get((place, Window()))

    def work(self, stop: threading.Event) -> None:
        """Do the most urgent job, again and again. After setting `stop`, call `look_at`."""
        while self._wake.wait() and not stop.is_set():
            self._wake.clear()
            if (focus := self._focus) and (job := next(self._jobs(focus), None)):
                place, run = job
                try:
                    run(self._frames[place])
                except (ToolsegError, OSError):  # The page is told when it opens this frame.
                    self._damaged.add(place)
                self._wake.set()

    def _jobs(self, focus: Focus) -> Iterator[tuple[int, Callable[[Frame], None]]]:
        for rank, place in enumerate([focus.place, *focus.upcoming]):
            if place in self._damaged:
                continue
            # Only the drafts of listed frames are stored: browsing leaves nothing behind.
            is_listed = place in focus.upcoming
            is_bare = not self._corrections.revision(self._frames.names[place])
            if is_bare and (is_listed or place not in self._drafts):
                yield place, partial(self._make_draft, place, is_listed)
            windows = [Window(), focus.window] if rank == 0 else [Window()] * (rank <= _AHEAD)
            for window in windows:
                if not self.why_no_sam and (place, window) not in self._windows:
                    yield place, partial(self._encode, place, window)

    def _make_draft(self, place: int, store: bool, frame: Frame) -> None:
        draft = self._drafts.get(place) or _predict(self._drafter, frame)
        if store:
            self._corrections.record_draft(frame, draft)
        else:
            _remember(self._drafts, place, draft)

    def _encode(self, place: int, window: Window, frame: Frame) -> None:
        if self._sam:
            _remember(self._windows, (place, window), EncodedWindow(self._sam, frame.rgb, window))

    @cached_property
    def _drafter(self) -> Segmenter:
        try:
            return load_drafter(self._model, self._device)
        except ToolsegError as fault:
            logger.warning(f"The starter model makes the drafts: {fault}")
            return self.starter.twin()

    @cached_property
    def _sam(self) -> "Sam | None":
        from toolseg_ros.labelling.propagate.sam import Sam  # torch is slow to import

        assert self._sam_name
        try:
            return Sam(self._sam_name, SAM_SIZE, self._device)
        except Exception as fault:  # The hub's client lets its transport's own errors through.
            self.why_no_sam = one_line(fault)
            logger.warning(f"Clicks are off, and the brush still works: {self.why_no_sam}")
            return None


def _predict(segmenter: Segmenter, frame: Frame) -> Annotation:
    segmenter.reset()
    found = segmenter.predict(frame.rgb)
    return Annotation(found.mask, found.parts)


def _remember(cache: dict[Key, Value], key: Key, value: Value) -> None:
    cache[key] = value
    if len(cache) > _KEPT:
        del cache[next(iter(cache))]
