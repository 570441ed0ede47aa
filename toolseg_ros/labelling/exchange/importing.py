"""Bringing labels into the store. Everything is checked before anything is written."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labelling.exchange.archives import Files, open_files
from toolseg_ros.labelling.exchange.coco import read_coco
from toolseg_ros.labelling.exchange.cvat import LABEL_MAP, read_cvat
from toolseg_ros.labelling.exchange.frames import Delivery, Drawing, Incoming
from toolseg_ros.labelling.exchange.png import PICTURE_FOLDERS, read_png
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labels import (
    CHECKED,
    EXPORT_MANIFEST,
    IMAGE_SUFFIXES,
    LABEL_FOLDERS,
    Annotation,
    ClassError,
    Label,
    LabelError,
    LabelStore,
    Manifest,
    Origin,
    files_in,
    fingerprint,
    frame_key,
    frame_of,
    read_image,
    same_picture,
    spellings,
)
from toolseg_ros.progress import track
from toolseg_ros.stream import decode_file, one_eye

_MOST_REFUSALS = 20


@dataclass(frozen=True)
class ImportRules:
    """What only the user can know about the labels."""

    checked: bool = False
    """A person vouches for every mask, even those that a machine made."""
    empty: bool = False
    """A frame that nobody drew on shows no instrument."""
    origin: Origin = Origin.PERSON
    overwrite: bool = False


class Outcome(Enum):
    """What became of a frame's label, in words that follow a count."""

    PERSON = "imported as a person's"
    OTHER = "imported as of unknown origin"
    MODEL = "imported as model-labelled, so not scored"
    UNCHANGED = "unchanged from the model's, so not taken; if they are right, pass --checked"
    BLANK = "not drawn on, so left unlabelled; if they show no instrument, pass --empty"
    KNOWN = "already there"
    GAVE_WAY = "made by a machine, for a frame that has a better or a rejected label"
    REJECTED = "rejected where they came from"


class _Target(NamedTuple):
    """What must be known of a frame to accept a label for it."""

    name: str
    shape: tuple[int, ...]
    picture: bytes
    digests: set[tuple[str, str]]
    """Of the label that it has."""


def import_labels(
    labelled: LabelledRecording, source: Path, rules: ImportRules
) -> dict[Outcome, list[str]]:
    """Import a folder, an archive or a file, and list the frames under what became of them."""
    store = labelled.store
    with open_files(source) as files:
        delivery = _read_delivery(files, source, labelled.recording.options.classes)
        labelled.check_pictures()
        seen = store.manifest.changes
        plan = _Plan(labelled, files, delivery, rules)
        if plan.writes:
            with store.locked():
                if store.manifest.changes != seen:  # Another command has written meanwhile.
                    plan = _Plan(labelled, files, delivery, rules)
                for item, target, label in track(plan.writes, "Importing"):
                    store.put(target.name, plan.fitted(item.read(), target), label)
    return {outcome: plan.outcomes[outcome] for outcome in Outcome if outcome in plan.outcomes}


def _read_delivery(files: Files, source: Path, classes: Sequence[str]) -> Delivery:
    maps = [file for file in files.paths if file.name.lower() == LABEL_MAP]
    if len(maps) > 1:
        raise ToolsegError(f"{source} holds {len(maps)} exports from CVAT: name one")
    documents = files.ending(".json")
    if len(files.paths) > 1:  # Among other files, a JSON file may be anything.
        documents = [file for file in documents if b'"categories"' in file.read_bytes()]
    if maps:
        delivery = read_cvat(files, maps[0], classes)
    else:
        delivery = read_coco(files, documents, classes) if documents else read_png(files, classes)
    if not delivery.items:
        raise ToolsegError(
            f"{source} holds no labels: expected PNG masks, CVAT's segmentation masks "
            f"with their {LABEL_MAP}, or a COCO JSON file"
        )
    if delivery.classes and (unknown := [c for c in classes if c not in delivery.classes]):
        raise ToolsegError(f"--class {unknown[0]} is none of {', '.join(delivery.classes)}")
    return delivery


class _Plan:
    """What to do with each label. Making one raises if any label is refused."""

    def __init__(
        self, labelled: LabelledRecording, files: Files, delivery: Delivery, rules: ImportRules
    ) -> None:
        self._labelled, self._rules, self._format = labelled, rules, delivery.format
        self._claimed: dict[str, str] = {}
        self.writes: list[tuple[Incoming, _Target, Label]] = []
        self.outcomes: defaultdict[Outcome, list[str]] = defaultdict(list)
        targets = _find_targets(labelled, [item.name for item in delivery.items])
        self._pictures = _SourcePictures(labelled, files, targets)
        refused = []
        for item in track(delivery.items, "Checking"):
            try:
                self._consider(item, targets.get(frame_of(item.name, targets.__contains__) or ""))
            except ClassError:
                raise
            except ToolsegError as fault:
                refused.append(f"{item.name} ({fault})")
                if len(refused) == _MOST_REFUSALS:
                    break
        if refused:
            count = f"{'at least ' * (len(refused) == _MOST_REFUSALS)}{len(refused)}"
            raise ToolsegError(
                f"nothing was imported, as {count} of {len(delivery.items)} labels "
                f"cannot be used: {some(refused)}"
            )

    def fitted(self, drawing: Drawing, target: _Target) -> Annotation:
        """Return what to store of a drawing."""
        if drawing.annotation is None:
            return Annotation(np.zeros(target.shape, np.uint8))
        return self._labelled.labels.fit(drawing.annotation, target.shape)

    def _consider(self, item: Incoming, target: _Target | None) -> None:
        drawing = item.read()
        if target is None:
            if drawing.annotation or self._rules.empty:
                raise ToolsegError(f"{self._labelled.recording.name} has no such frame")
            return
        found = self.fitted(drawing, target)
        outcome, label = self._judge(target, drawing, found)
        if outcome is not Outcome.BLANK:
            if target.name in self._claimed:
                raise ToolsegError(f"{self._claimed[target.name]} is for the same frame")
            self._claimed[target.name] = item.name
            self._pictures.check(target, drawing, found.mask)
        self.outcomes[outcome].append(target.name)
        if label:
            tied = replace(label, method=label.method or self._format, picture=target.picture)
            self.writes.append((item, target, tied))

    def _judge(
        self, target: _Target, new: Drawing, found: Annotation
    ) -> tuple[Outcome, Label | None]:
        """Say whose work a drawing is, and what to store if it may take the frame."""
        store, rules = self._labelled.store, self._rules
        old, blank = store.label(target.name), new.annotation is None
        if new.label and new.label.rejected:
            return Outcome.REJECTED, None
        theirs = old if old and not old.origin.machine_made else None
        same = found.resized(target.shape).digests() <= target.digests
        if theirs and same and (theirs.usable or not rules.checked):
            return Outcome.KNOWN, None
        unchanged = store.machine_made(target.name, found.mask, new.exact or blank)
        if blank and not (rules.empty or (rules.checked and unchanged)):
            return Outcome.BLANK, None
        if rules.checked:
            label = Label(Origin.PERSON, CHECKED if unchanged or new.label else "")
        elif (unchanged and not blank) or (new.label and new.label.origin is Origin.DRAFT):
            return Outcome.UNCHANGED, None
        else:
            label = new.label or Label(rules.origin)

        if label.origin.machine_made:
            is_open = store.open_to_machines(target.name)
            return (Outcome.MODEL, label) if is_open else (Outcome.GAVE_WAY, None)
        if theirs and not same and not rules.overwrite:
            kind = "a rejected" if theirs.rejected else "another"
            raise ToolsegError(f"the frame has {kind} label, which --overwrite would replace")
        return Outcome.PERSON if label.origin is Origin.PERSON else Outcome.OTHER, label


def _find_targets(labelled: LabelledRecording, written: list[str]) -> dict[str, _Target]:
    """Describe the frames that these files may be for, by `frame_key`, and decode no others."""
    keys, found = {"0", *(key for name in written for key in spellings(name, True))}, {}
    for frame in track(labelled.frames(keys), "Finding frames", len(written)):
        label, shape, digests = labelled.store.label(frame.name), frame.rgb.shape[:2], set()
        with suppress(LabelError):  # Such a label equals no other, and can be replaced.
            if label and (old := labelled.annotation(frame, label)):
                digests = old.resized(shape).digests()
        found[frame_key(frame.name)] = _Target(frame.name, shape, fingerprint(frame.rgb), digests)
    return found


class _SourcePictures:
    """What tells which pictures the incoming labels were drawn on."""

    def __init__(
        self, labelled: LabelledRecording, files: Files, targets: dict[str, _Target]
    ) -> None:
        self._labelled = labelled
        manifests, root = files.ending(EXPORT_MANIFEST), files.root.absolute()
        images = files.ending(*IMAGE_SUFFIXES)
        pictures = [path for path in images if PICTURE_FOLDERS & {*files.name(path).parts}]
        if root.name in (*LABEL_FOLDERS, "annotations"):  # A part of an export was named.
            manifests.append(root.parent / EXPORT_MANIFEST)
            pictures += files_in(root.parent / "images", IMAGE_SUFFIXES)
        self._manifests = [Manifest(path.parent, path.name) for path in manifests]
        self._files = {frame_of(path.name, targets.__contains__): path for path in pictures}
        folders = labelled.recording.store_place.neighbours()
        self._other_stores = cache(lambda: [LabelStore(Manifest(each)) for each in folders])

    def check(self, target: _Target, drawing: Drawing, mask: Mask) -> None:
        """Refuse a label that was made for another picture."""
        key = frame_key(target.name)
        known = [manifest.picture_of(key) for manifest in self._manifests]
        known = list(filter(None, [drawing.label.picture if drawing.label else b"", *known]))
        if not known and key in self._files:
            rgb = decode_file(read_image(self._files[key]))
            known = [fingerprint(one_eye(rgb, target.shape, self._labelled.recording.half))]
        if known:
            if not any(same_picture(picture, target.picture) for picture in known):
                raise ToolsegError("it was made for another picture than this recording's")
        elif mask.any():
            self._check_draft(target, drawing, mask)

    def _check_draft(self, target: _Target, drawing: Drawing, mask: Mask) -> None:
        """With no picture to go by, a draft still tells whose it is."""
        key, own = frame_key(target.name), self._labelled.store
        for store in [own, *self._other_stores()]:
            if store.machine_made(key, mask, drawing.exact):
                picture = store.manifest.picture_of(key)
                if same_picture(picture, target.picture) if picture else store is own:
                    return
                raise ToolsegError(f"it is a draft from {store.folder.name}, of another picture")
        if drawing.label and drawing.label.origin is Origin.DRAFT:
            raise ToolsegError("it is a draft that this recording never handed out")
