"""`toolseg label import`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from toolseg_ros.cli import options
from toolseg_ros.errors import ToolsegError
from toolseg_ros.wording import counted, some


def import_(
    recording: options.RecordingPath,
    source: Annotated[
        Path, Argument(metavar="LABELS", help="A folder, a .zip archive, or a COCO .json file.")
    ],
    checked: Annotated[
        bool, Option("--checked", help="You checked every mask: unchanged drafts are yours too.")
    ] = False,
    empty: Annotated[
        bool, Option("--empty", help="Frames that nobody drew on show no instrument.")
    ] = False,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="NAME", help="A class that is an instrument. Repeatable."),
    ] = None,
    made_by: Annotated[
        Literal["person", "model", "unknown"], Option(help="Who made the masks.")
    ] = "person",
    image_topic: options.ImageTopic = None,
    labels: options.StoreFolder = None,
    side_by_side: options.SideBySide = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace labels that no machine made.")
    ] = False,
) -> None:
    """Attach PNG, CVAT or COCO labels to a recording."""
    from toolseg_ros.labelling.import_rules import ImportRules
    from toolseg_ros.labelling.importing import import_labels
    from toolseg_ros.labelling.store import LabelStore
    from toolseg_ros.labels import Origin
    from toolseg_ros.recordings import ReadOptions

    if checked and made_by != "person":
        raise ToolsegError(f"--checked makes the masks a person's: leave out --made-by {made_by}")
    store = LabelStore(recording, ReadOptions(image_topic, labels, side_by_side=side_by_side))
    rules = ImportRules(tuple(classes or ()), checked, empty, Origin(made_by), overwrite)
    for outcome, names in import_labels(store, source, rules).items():
        print(f"{counted(len(names), 'frame')} ({some(names)}): {outcome.value}")
    print(store.summary())
