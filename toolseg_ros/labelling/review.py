"""A person's verdicts on labels, and the choice of those to show them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from toolseg_ros.arrays import Rgb
from toolseg_ros.errors import ToolsegError, some
from toolseg_ros.labelling.exchange.frames import Outgoing
from toolseg_ros.labelling.recording import LabelledRecording, spaced
from toolseg_ros.labels import (
    CHECKED,
    CLICKS,
    Annotation,
    Label,
    Origin,
    check_picture,
    fingerprint,
    frame_key,
    frame_of,
    in_order,
)
from toolseg_ros.progress import track

Verdict: TypeAlias = Literal["Rejected", "Restored", "Accepted"]


def judge(
    labelled: LabelledRecording, typed: dict[Verdict, list[str]], reject_flagged: bool = False
) -> dict[Verdict, list[str]]:
    """Carry out verdicts on frames as a user typed them: all, or none if one is amiss.

    To accept a machine's label or a draft makes it a person's, and to accept any label ties it to
    the picture that its frame now shows. To restore only undoes a rejection.
    """
    store = labelled.store
    labels = labelled.in_range(store.with_drafts())
    verdicts = {verdict: _pick_frames(names, labels) for verdict, names in typed.items()}
    named = Counter(key for keys in verdicts.values() for key in keys)
    if twice := [key for key, times in named.items() if times > 1]:
        raise ToolsegError(f"nothing was changed: two verdicts name {some(sorted(twice))}")
    if reject_flagged:
        flagged = (key for key, label in labels.items() if label.flagged)
        verdicts.setdefault("Rejected", []).extend(key for key in flagged if key not in named)
    accepted = {key: labels[key] for key in verdicts.get("Accepted", ())}
    for _ in _to_store(labelled, accepted):  # Whatever is amiss comes up before any change.
        pass
    with store.locked():
        now = store.with_drafts()
        if changed := [k for keys in verdicts.values() for k in keys if now.get(k) != labels[k]]:
            raise ToolsegError(f"nothing was changed: another command changed {some(changed)}")
        for verdict, keys in verdicts.items():
            for key in keys:
                if labels[key].origin is Origin.DRAFT and verdict == "Rejected":
                    store.drop_draft(key)
                elif labels[key].rejected != (verdict == "Rejected"):
                    store.set_rejected(key, verdict == "Rejected")
        for name, found, label in _to_store(labelled, accepted):
            store.put(name, found, label)
    return {verdict: keys for verdict, keys in verdicts.items() if keys}


def accepted_label(label: Label | None, rgb: Rgb) -> Label:
    """Describe a label, or with None a draft, once a person has vouched for it on this picture."""
    method = CLICKS if label and label.method == CLICKS else CHECKED
    return Label(Origin.PERSON, method, picture=fingerprint(rgb))


def worth_showing(labelled: LabelledRecording, count: int) -> Iterator[Outgoing]:
    """Yield up to `count` frames: all that are flagged, and the rest evenly spaced."""
    labels = labelled.in_range(labelled.store.with_drafts())
    keys = in_order(labels)
    flagged = {key for key in keys if labels[key].flagged}
    shown = spaced([key for key in keys if key in flagged], count)
    shown += spaced([key for key in keys if key not in flagged], count - len(shown))
    for frame in track(labelled.frames(set(shown)), "Drawing", len(shown)):
        label = labels[frame_key(frame.name)]
        if not label.shows(frame.rgb):
            label = replace(label, flag="made for another picture")
        found = labelled.annotation(frame, label)
        if found or label.rejected:
            blank = Annotation(np.zeros(frame.rgb.shape[:2], np.uint8))
            yield Outgoing(frame.name, frame.rgb, found or blank, label)


def _to_store(
    labelled: LabelledRecording, accepted: dict[str, Label]
) -> Iterator[tuple[str, Annotation, Label]]:
    """Yield the accepted labels that are a machine's, or are not tied to their present picture."""
    folder = labelled.store.folder
    ours = {
        key: label
        for key, label in accepted.items()
        if label.path and (label.origin.machine_made or label.path.parent == folder)
    }
    for frame in labelled.frames(ours) if ours else ():
        label = ours[frame_key(frame.name)]
        if label.origin.machine_made:
            check_picture(label, frame)
        elif label.picture and label.shows(frame.rgb):
            continue
        if (found := labelled.annotation(frame, label)) is None:
            raise ToolsegError(f"nothing was changed: {label.path} is damaged")
        yield frame.name, found, accepted_label(label, frame.rgb)


def _pick_frames(typed: Iterable[str], known: Collection[str]) -> list[str]:
    """Find the keys in `known` that a user means by names, lists of them, and `FIRST..LAST`."""
    order = in_order(known)
    places = {key: place for place, key in enumerate(order)}

    def find(name: str) -> int | None:
        return places.get(frame_of(name.strip(), places.__contains__) or "")

    def span(name: str) -> list[str]:
        ends = [find(name)] if find(name) is not None else [find(n) for n in name.split("..", 1)]
        found = [end for end in ends if end is not None]
        return order[min(found) : max(found) + 1] if len(found) == len(ends) else []

    picked, unknown = [], []
    for text in typed:
        for part in [text] if span(text) else re.split(r"[,;\t]", text):
            for name in [part] if span(part) else part.split():
                picked += span(name)
                unknown += [] if span(name) else [name]
    if unknown:
        raise ToolsegError(f"nothing was changed: no label is named {some(unknown)}")
    return list(dict.fromkeys(picked))
