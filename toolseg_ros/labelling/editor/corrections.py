"""A person's changes to masks, and the origin that each gives its label in the store.

A change holds the mask as the page showed it before and after. Only the pixels that differ are
written, onto whatever the store holds by then. So two tabs cannot overwrite each other's work,
and a change can still be saved by a server that was started after it was made.
"""

import threading
from dataclasses import dataclass, replace
from enum import Enum
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, NonNegativeInt

from toolseg_ros.cache import digest_value
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.editor.painting import VALUES, from_runs, repainted, to_painting, to_runs
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labelling.review import accepted_label
from toolseg_ros.labels import (
    BRUSH,
    CHECKED,
    CLICKS,
    Annotation,
    Label,
    Origin,
    check_picture,
    fingerprint,
    frame_key,
)
from toolseg_ros.stream import Frame


class Status(str, Enum):
    """Where a frame stands, as the page shows it."""

    DRAFT = "draft"
    MODEL = "model"
    FLAGGED = "flagged"
    REJECTED = "rejected"
    CLICKED = "clicked"
    CORRECTED = "corrected"
    ACCEPTED = "accepted"
    LABELLED = "labelled"
    """By other means than the editor, and by no machine."""

    @classmethod
    def of(cls, label: Label) -> "Status":
        if label.rejected or label.flag:
            return cls.REJECTED if label.rejected else cls.FLAGGED
        if label.origin is Origin.DRAFT:
            return cls.DRAFT
        if label.origin.machine_made:
            return cls.MODEL if label.replaceable else cls.CLICKED
        by_method = {BRUSH: cls.CORRECTED, CLICKS: cls.CORRECTED, CHECKED: cls.ACCEPTED}
        return by_method.get(label.method, cls.LABELLED)


class Action(str, Enum):
    """What a person did."""

    BRUSH = "brush"
    CLICK = "click"
    ACCEPT = "accept"
    UNDO = "undo"
    """To redo is to undo an undo."""


def _check_values(runs: list[int]) -> list[int]:
    if not VALUES.issuperset(runs[::2]):
        raise ValueError("a pixel has a value that no mask has")
    return runs


Painting = Annotated[list[NonNegativeInt], AfterValidator(_check_values)]


class Change(BaseModel):
    """One action, as the page sends it."""

    model_config = ConfigDict(val_json_bytes="hex")

    id: str
    frame: str
    picture: bytes
    """The fingerprint of the picture that the page showed."""
    action: Action
    before: Painting
    after: Painting
    undoes: str = ""
    """The id of another change."""


class Stored(NamedTuple):
    """A frame's label or draft."""

    annotation: Annotation
    label: Label


@dataclass(frozen=True)
class _Earlier:
    """What a frame had before a change, in run lengths to save memory."""

    label: Label | None
    shape: tuple[int, ...]
    images: dict[str, list[int]]

    @classmethod
    def of(cls, annotation: Annotation, label: Label | None) -> "_Earlier":
        images = {"mask": annotation.mask, **annotation.layers}
        return cls(label, annotation.mask.shape, {k: to_runs(v) for k, v in images.items()})

    def annotation(self) -> Annotation:
        return Annotation(**{k: from_runs(runs, self.shape) for k, runs in self.images.items()})


class Corrections:
    """The editor's only way to the label store. Any thread may use it."""

    def __init__(self, labelled: LabelledRecording) -> None:
        self._labelled, self._store = labelled, labelled.store
        self._lock = threading.RLock()
        self._earlier: dict[str, _Earlier] = {}
        with self._store.locked():  # A disk that cannot be written shows now, before any work.
            self._entries_seen = {k: len(v) for k, v in self._store.manifest.history.items()}
            labels = self._store.with_drafts()
        in_order = {**self._entries_seen, **labels}
        self._statuses = {key: Status.of(labels[key]) for key in in_order if key in labels}

    def statuses(self) -> dict[str, Status]:
        """Tell where each frame with a label or a draft stands, by `frame_key`, oldest first."""
        with self._lock:
            self._store.manifest.refresh()
            for key, entries in list(self._store.manifest.history.items()):
                if self._entries_seen.get(key) != len(entries):
                    self._entries_seen[key] = len(entries)
                    if label := self._label(key):
                        self._statuses[key] = Status.of(label)
                    else:
                        self._statuses.pop(key, None)
            return dict(self._statuses)

    def revision(self, name: str) -> str:
        """Identify the frame's label or draft as it is now. Empty if it has neither."""
        with self._lock:
            label = self._label(name)
            written = label and label.path and label.path.stat().st_mtime_ns
            return digest_value((label, written)) if label else ""

    def read(self, frame: Frame) -> Stored | None:
        """Return the frame's label or else its draft, at the size at which it is stored."""
        with self._lock:
            label = self._label(frame.name)
            if label is None or not (label.usable or label.shows(frame.rgb)):
                return None
            check_picture(label, frame)
            found = self._labelled.annotation(frame, label)
            return Stored(found, label) if found else None

    def record_draft(self, frame: Frame, draft: Annotation) -> None:
        """Store a draft for a frame that has nothing yet."""
        with self._lock, self._store.locked():
            if self._label(frame.name) is None:
                self._store.put_draft(frame.name, draft.mask, fingerprint(frame.rgb), draft.parts)

    def save(self, frame: Frame, change: Change) -> None:
        """Write a change to the store, once however often it is sent."""
        picture = fingerprint(frame.rgb)
        if len(change.picture) != len(picture) or not Label(
            Origin.DRAFT, picture=change.picture
        ).shows(frame.rgb):
            raise ToolsegError(f"the change was made on another picture than frame {frame.name}")
        before, after = (from_runs(runs, frame.rgb.shape) for runs in (change.before, change.after))
        with self._lock, self._store.locked():
            if change.id in self._earlier:
                return
            stored = self.read(frame)
            if stored and stored.label.origin is not Origin.DRAFT:
                old, label = stored.annotation, stored.label
            else:  # The draft that counts is the one that the person saw.
                blank = np.zeros_like(before)
                old, label = repainted(Annotation(blank), blank, before), None
            fitted = old.resized(before.shape)
            if change.action is Action.ACCEPT and not np.array_equal(to_painting(fitted), before):
                raise ToolsegError(
                    f"frame {frame.name} was changed elsewhere, so it was not accepted: "
                    "look at it again"
                )
            if change.action is not Action.UNDO and (label is None or label.replaceable):
                # The verdict on a new model looks at where labels differ from their drafts.
                self._store.put_draft(frame.name, fitted.mask, picture, fitted.parts)
            new = repainted(fitted, before, after)
            if change.action is Action.UNDO:
                self._undo(frame, new, label, self._earlier.get(change.undoes))
            elif change.action is not Action.ACCEPT:
                made = replace(_origin(label, change.action), picture=picture)
                self._store.revise(frame.name, (new, made))
            elif not (label and label.usable and not label.origin.machine_made):
                self._store.revise(frame.name, (old, accepted_label(label, frame.rgb)))
            self._earlier[change.id] = _Earlier.of(old, label)
            self._entries_seen.pop(frame_key(frame.name), None)

    def _undo(
        self, frame: Frame, new: Annotation, label: Label | None, earlier: _Earlier | None
    ) -> None:
        """Bring back an earlier origin with its pixels, unless other changes lie on top of them."""
        store, name = self._store, frame.name
        if earlier:
            old = earlier.annotation()
            if np.array_equal(to_painting(old.resized(new.mask.shape)), to_painting(new)):
                was = earlier.label
                in_store = was and was.path and was.path.parent == store.folder
                return store.revise(name, (old, was) if was and in_store else None)
        elif store.machine_made(name, new.mask, exact=True):  # An earlier server saved the change.
            return store.revise(name, None)
        made = replace(_origin(label, Action.CLICK), picture=fingerprint(frame.rgb))
        return store.revise(name, (new, made))

    def _label(self, name: str) -> Label | None:
        return self._store.label(name) or self._store.draft(name)


def _origin(label: Label | None, action: Action) -> Label:
    """A brush makes a label a person's. Clicks do not, but nor do they take one from a person."""
    if action is Action.BRUSH or (label and label.method == BRUSH):
        return Label(Origin.PERSON, BRUSH)
    return Label(Origin.PERSON if label and not label.origin.machine_made else Origin.MODEL, CLICKS)
