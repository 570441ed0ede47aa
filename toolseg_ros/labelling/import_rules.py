"""Whose work an incoming label is, and whether it may take a frame."""

from dataclasses import dataclass
from enum import Enum

from toolseg_ros.arrays import Mask
from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.formats.exchange import Annotation
from toolseg_ros.labelling.targets import Target
from toolseg_ros.labelling.untouched import is_untouched
from toolseg_ros.labelling.view import LabelView
from toolseg_ros.labels import Label, Origin, pixel_digest


@dataclass(frozen=True)
class ImportRules:
    """What only the user can know about the labels."""

    classes: tuple[str, ...] = ()
    """Those that are instruments. None need be named if only one is drawn."""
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
    UNTOUCHED = "unchanged from the model's, so not taken; if they are right, pass --checked"
    BLANK = "not drawn on, so left unlabelled; if they show no instrument, pass --empty"
    KNOWN = "already there"
    GAVE_WAY = "made by a machine, for a frame that has a better or a rejected label"
    REJECTED = "rejected where they came from"


def judge(
    store: LabelView, target: Target, new: Annotation, mask: Mask, rules: ImportRules
) -> tuple[Outcome, Label | None]:
    """Say what becomes of an annotation whose instruments are `mask`, and what to store."""
    old, blank = store.label(target.name), not new.masks
    if new.label and new.label.rejected:
        return Outcome.REJECTED, None
    same = old and not old.origin.machine_made and target.label_digest == pixel_digest(mask)
    if old and same and (old.usable or not rules.checked):
        return Outcome.KNOWN, None
    untouched = is_untouched(store, target.name, mask, new.exact or blank)
    if blank and not (rules.empty or (rules.checked and untouched)):
        return Outcome.BLANK, None
    if rules.checked:
        label = Label(Origin.PERSON, "checked" if untouched or new.label else "")
    elif (untouched and not blank) or (new.label and new.label.origin is Origin.DRAFT):
        return Outcome.UNTOUCHED, None
    else:
        label = new.label or Label(rules.origin)

    if label.origin.machine_made:
        is_open = store.open_to_machines(target.name)
        return (Outcome.MODEL, label) if is_open else (Outcome.GAVE_WAY, None)
    if old and old.usable and not old.origin.machine_made and not rules.overwrite:
        raise ToolsegError("the frame has another label, which --overwrite would replace")
    return Outcome.PERSON if label.origin is Origin.PERSON else Outcome.OTHER, label
