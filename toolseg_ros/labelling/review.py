"""A person's verdicts on labels, and the choice of those to show them."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
from natsort import natsorted, ns

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.matching import pick_frames
from toolseg_ros.labelling.store import LabelStore
from toolseg_ros.labels import Label, Origin
from toolseg_ros.stream import decode_mask_file
from toolseg_ros.wording import some

Verdict: TypeAlias = Literal["Rejected", "Restored", "Accepted"]


def judge(
    store: LabelStore, typed: dict[Verdict, list[str]], reject_flagged: bool = False
) -> dict[Verdict, list[str]]:
    """Carry out verdicts on frames as a user typed them: all, or none if one is amiss.

    To accept a machine's label or a draft makes it a person's. To restore only undoes a rejection.
    """
    labels = store.with_drafts()
    verdicts = {verdict: pick_frames(names, labels) for verdict, names in typed.items()}
    named = Counter(key for keys in verdicts.values() for key in keys)
    if twice := [key for key, times in named.items() if times > 1]:
        raise ToolsegError(f"nothing was changed: two verdicts name {some(sorted(twice))}")
    if reject_flagged:
        flagged = (key for key, label in labels.items() if label.flag and not label.rejected)
        verdicts.setdefault("Rejected", []).extend(key for key in flagged if key not in named)
    for verdict, keys in verdicts.items():
        for key in keys:
            _carry_out(store, key, labels[key], verdict)
    return {verdict: keys for verdict, keys in verdicts.items() if keys}


def worth_showing(labels: dict[str, Label], count: int) -> dict[str, Label]:
    """Take up to `count`: the flagged ones first, and the rest evenly spaced."""
    keys = natsorted(labels, alg=ns.IGNORECASE)
    flagged = dict.fromkeys(key for key in keys if labels[key].flag and not labels[key].rejected)
    first = _spaced(flagged, count)
    rest = _spaced((key for key in keys if key not in flagged), count - len(first))
    return {key: labels[key] for key in (*first, *rest)}


def _carry_out(store: LabelStore, key: str, label: Label, verdict: Verdict) -> None:
    if verdict == "Accepted" and label.origin.machine_made and label.path:
        store.put(key, decode_mask_file(label.path.read_bytes()), Origin.PERSON, "checked")
    elif label.origin is not Origin.DRAFT and label.rejected != (verdict == "Rejected"):
        store.set_rejected(key, verdict == "Rejected")
    elif label.origin is Origin.DRAFT and verdict == "Rejected":
        store.drop_draft(key)


def _spaced(keys: Iterable[str], count: int) -> list[str]:
    keys = list(keys)
    return [
        keys[i] for i in np.linspace(0, len(keys) - 1, min(count, len(keys))).round().astype(int)
    ]
