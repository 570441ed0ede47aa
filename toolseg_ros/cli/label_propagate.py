"""`toolseg label propagate`."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from toolseg_ros.cli import label_options, options
from toolseg_ros.errors import ToolsegError, counted, some

if TYPE_CHECKING:
    from toolseg_ros.labelling.propagate.plan import Plan
    from toolseg_ros.labels import LabelStore

logger = logging.getLogger(__name__)

_ENOUGH_A_SECOND = 5


def propagate(
    recording: options.RecordingPath,
    click: Annotated[
        list[str] | None,
        Option(metavar="FRAME,X,Y[,WHAT]", help="A pixel on an instrument. Repeat for more."),
    ] = None,
    clicks: Annotated[
        Path | None, Option(metavar="FILE", help="A file of clicks, one on each line.")
    ] = None,
    every: Annotated[int, Option(min=1, metavar="N", help="Label one frame in N.")] = 1,
    agreement: Annotated[
        float, Option(min=0, max=100, help="Flag a frame whose passes have a lower IoU, in %.")
    ] = 85,
    masks_only: Annotated[
        bool, Option("--masks-only", help="Do not spread ids and parts, which is quicker.")
    ] = False,
    model: Annotated[
        str, Option(metavar="SAM", help="A SAM 2 model on the Hugging Face hub, or its folder.")
    ] = label_options.SAM,
    size: Annotated[
        int, Option(min=128, max=1024, help="The side of SAM's input: a multiple of 32.")
    ] = 512,
    device: options.Device = "auto",
    labels: options.StoreFolder = None,
    classes: options.Classes = None,
    frames: options.Frames = None,
    image_topic: options.ImageTopic = None,
    side_by_side: options.OneEye = None,
) -> None:
    """Spread a few masks or clicks through a recording with SAM 2. Run it again to resume."""
    from toolseg_ros.labelling.propagate.clicks import read_clicks
    from toolseg_ros.labelling.propagate.passes import spread
    from toolseg_ros.labelling.propagate.plan import Propagation, make_plan
    from toolseg_ros.labelling.propagate.sam import Sam
    from toolseg_ros.labelling.recording import LabelledRecording
    from toolseg_ros.recordings import ReadOptions

    if size % 32:
        raise ToolsegError(f"--size must be a multiple of 32, such as 384, 512 or 1024, not {size}")
    if 0 < agreement <= 1:
        raise ToolsegError(f"--agreement is in percent: did you mean {100 * agreement:g}?")
    typed = read_clicks(click or [], clicks)
    chosen = tuple(classes or ())
    reading = ReadOptions(image_topic, labels, None, side_by_side, classes=chosen, frames=frames)
    labelled = LabelledRecording(recording, reading)
    plan = make_plan(labelled, typed, every)
    stride = round((labelled.recording.rate or 0) / _ENOUGH_A_SECOND)
    if every == 1 < stride:
        logger.info(f"Neighbouring frames teach little: --every {stride} would be much quicker")
    run = Propagation(labelled.store, plan, f"{model} at {size}", agreement, masks_only)
    ids = {click.instrument: click.id for each in typed.values() for click in each if click.id}
    if ids and not masks_only:
        print("Ids:", ", ".join(f"{name} is {number}" for name, number in ids.items()))
    _report(run.store, plan, spread(labelled, run, partial(Sam, model, size, device)))


def _report(store: "LabelStore", plan: "Plan", written: int) -> None:
    seeds = counted(len(plan.seeds), "seed")
    if written:
        print(f"Model-labelled {counted(written, 'frame')} from {seeds}, in {store.folder}")
    else:
        print(f"Nothing is left to label from {seeds}")
    steps = (step for gap in plan.gaps for step in gap.steps)
    flagged = [step.name for step in steps if (label := store.label(step.name)) and label.flagged]
    if flagged:
        print(f"{len(flagged)} flagged, and not trained on until accepted ({some(flagged)})")
    if names := [step.name for step in plan.unreached]:
        print(f"{len(names)} beyond a seam from every seed: label or click one ({some(names)})")
    if written or flagged:
        print("Look them over with `toolseg label review`")
