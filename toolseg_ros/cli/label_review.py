"""`toolseg label review`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options
from toolseg_ros.cli.label_options import same_view
from toolseg_ros.errors import ToolsegError, counted


def review(
    recording: options.RecordingPath,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The sheet: .html, .png or .jpg.", show_default="NAME_review.html"
        ),
    ] = None,
    count: Annotated[int, Option(min=1, max=2000, help="The most frames to show.")] = 120,
    reject: Annotated[
        list[str] | None, Option(metavar="FRAMES", help="Labels to reject, such as 12,40..55.")
    ] = None,
    reject_file: Annotated[
        Path | None, Option(metavar="FILE", help="A text file of labels to reject, one a line.")
    ] = None,
    reject_flagged: Annotated[
        bool, Option("--reject-flagged", help="Reject every flagged label.")
    ] = False,
    accept: Annotated[
        list[str] | None, Option(metavar="FRAMES", help="A machine's masks that you vouch for.")
    ] = None,
    restore: Annotated[
        list[str] | None, Option(metavar="FRAMES", help="Rejections to take back.")
    ] = None,
    frames: options.Frames = None,
    classes: options.Classes = None,
    image_topic: options.ImageTopic = None,
    labels: options.Labels = None,
    side_by_side: options.OneEye = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a contact sheet of the labels, or reject and accept some."""
    from toolseg_ros.labelling.contact_sheet import SUFFIXES, is_sheet, write_sheet
    from toolseg_ros.labelling.recording import LabelledRecording
    from toolseg_ros.labelling.review import Verdict, judge, worth_showing
    from toolseg_ros.outputs import staged
    from toolseg_ros.recordings import ReadOptions
    from toolseg_ros.validation import read_small

    listed = read_small(reject_file, "a list of frames").splitlines() if reject_file else []
    typed: dict[Verdict, list[str]] = {
        "Rejected": [*(reject or ()), *(line for line in listed if not line.startswith("#"))],
        "Restored": restore or [],
        "Accepted": accept or [],
    }
    judging = bool(any(typed.values()) or reject_file or reject_flagged)
    chosen = tuple(classes or ())
    reading = ReadOptions(image_topic, labels, None, side_by_side, classes=chosen, frames=frames)
    labelled = LabelledRecording(recording, reading, writes=judging)
    name = labelled.recording.name
    if not labelled.store.with_drafts():
        raise ToolsegError(f"{recording} has no labels: make some with `toolseg label edit`")
    out = out or (None if judging else Path(f"{Path(name).stem}_review.html"))
    if out and (out.suffix.lower() not in SUFFIXES or out.is_dir()):
        raise ToolsegError(
            f"--out {out} must end in one of {', '.join(SUFFIXES)}, and be no folder"
        )
    labelled.check_output(out, reject_file)
    with staged(out, overwrite or is_sheet(out)) if out else nullcontext() as draft:
        if judging:
            for verdict, keys in judge(labelled, typed, reject_flagged).items():
                print(f"{verdict} {counted(len(keys), 'frame')}")
        if draft:
            view = same_view(image_topic, labels, side_by_side)
            command = ["toolseg", "label", "review", str(recording), *view]
            drawn = write_sheet(draft, worth_showing(labelled, count), name, command)
            total = len(labelled.in_range(labelled.store.with_drafts()))
            more = ": the flagged first, then evenly spaced; see --count" * (total > count)
            print(f"Wrote {drawn} of {counted(total, 'frame')} to {out}{more}")
    print(labelled.summary())
