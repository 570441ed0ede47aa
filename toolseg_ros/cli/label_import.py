"""`toolseg label import`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from toolseg_ros.cli import options
from toolseg_ros.errors import ToolsegError, counted, some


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
    classes: options.Classes = None,
    made_by: Annotated[
        Literal["person", "model", "unknown"], Option(help="Who made the masks.")
    ] = "person",
    image_topic: options.ImageTopic = None,
    labels: options.StoreFolder = None,
    side_by_side: options.OneEye = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace labels that no machine made. They are kept.")
    ] = False,
) -> None:
    """Attach PNG, CVAT or COCO labels to a recording."""
    from toolseg_ros.labelling.exchange.importing import ImportRules, import_labels
    from toolseg_ros.labelling.recording import LabelledRecording
    from toolseg_ros.labels import Origin
    from toolseg_ros.recordings import ReadOptions

    if checked and made_by != "person":
        raise ToolsegError(f"--checked makes the masks a person's: leave out --made-by {made_by}")
    rules = ImportRules(checked, empty, Origin(made_by), overwrite)
    reading = ReadOptions(image_topic, labels, None, side_by_side, classes=tuple(classes or ()))
    labelled = LabelledRecording(recording, reading)
    for outcome, names in import_labels(labelled, source, rules).items():
        print(f"{counted(len(names), 'frame')} ({some(names)}): {outcome.value}")
    print(labelled.summary())
