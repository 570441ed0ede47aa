"""`toolseg label review`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options
from toolseg_ros.cli.label_options import same_view
from toolseg_ros.errors import ToolsegError
from toolseg_ros.wording import counted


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
    image_topic: options.ImageTopic = None,
    labels: options.Labels = None,
    side_by_side: options.SideBySide = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a contact sheet of the labels, or reject and accept some."""
    from toolseg_ros.labelling.contact_sheet import SUFFIXES, is_sheet, write_sheet
    from toolseg_ros.labelling.exporting import labelled_frames
    from toolseg_ros.labelling.review import Verdict, judge, worth_showing
    from toolseg_ros.labelling.store import LabelStore
    from toolseg_ros.labelling.view import LabelView
    from toolseg_ros.outputs import staged_file
    from toolseg_ros.recordings import ReadOptions

    listed = reject_file.read_text("utf-8-sig", "replace").splitlines() if reject_file else []
    typed: dict[Verdict, list[str]] = {
        "Rejected": [*(reject or ()), *(line for line in listed if not line.startswith("#"))],
        "Restored": restore or [],
        "Accepted": accept or [],
    }
    judging = bool(any(typed.values()) or reject_file or reject_flagged)
    reading = ReadOptions(image_topic, labels, side_by_side=side_by_side)
    store = (LabelStore if judging else LabelView)(recording, reading)
    if not store.with_drafts():
        raise ToolsegError(f"{recording} has no labels: make some with `toolseg label select`")
    out = out or (None if judging else Path(f"{Path(store.recording.name).stem}_review.html"))
    if out:
        store.check_apart(out)
        if out.suffix.lower() not in SUFFIXES:
            raise ToolsegError(f"--out {out} must end in one of {', '.join(SUFFIXES)}")
    replace = overwrite or (out is not None and is_sheet(out))
    with staged_file(out, replace, store.recording.files()) as draft:
        if isinstance(store, LabelStore):
            for verdict, keys in judge(store, typed, reject_flagged).items():
                print(f"{verdict} {counted(len(keys), 'frame')}")
            store = LabelView(recording, reading)  # Whose frames carry the labels as they now are.
        if draft:
            known = store.with_drafts()
            shown = labelled_frames(store, worth_showing(known, count), "Drawing")
            view = same_view(image_topic, labels, side_by_side)
            command = ["toolseg", "label", "review", str(recording), *view]
            drawn = write_sheet(draft, shown, store.recording.name, command)
            more = ": the flagged first, then evenly spaced; see --count" * (len(known) > count)
            print(f"Wrote {drawn} of {counted(len(known), 'frame')} to {out}{more}")
    print(store.summary())
