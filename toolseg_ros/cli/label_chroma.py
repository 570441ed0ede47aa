"""`toolseg label chroma`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from toolseg_ros.cli import options

if TYPE_CHECKING:
    from toolseg_ros.labelling.green_screen.transfer import Fate, Outcome

_FATES: dict["Fate", str] = {
    "flagged": "flagged, and not trained on until accepted: see `toolseg label review`",
    "too far": "dropped: the green run never came within {:g} mm",
    "no joints": "dropped: no joint values",
    "kept": "left as they were: labelled or reviewed already (--labels DIR starts afresh)",
}


def chroma(
    tissue: Annotated[Path, Argument(metavar="TISSUE", help="The recording to label.")],
    green: Annotated[
        Path, Argument(metavar="GREEN", help="The same trajectory over a green screen.")
    ],
    tolerance: Annotated[
        float,
        Option(
            min=0.01, max=10, metavar="MM", help="Drop pairs whose instruments are further apart."
        ),
    ] = 1.0,
    labels: options.StoreFolder = None,
    image_topic: options.ImageTopic = None,
    video_delay: options.VideoDelay = None,
    side_by_side: options.OneEye = None,
) -> None:
    """Label a recording from its repeat over a green screen."""
    from toolseg_ros.labelling.green_screen.runs import look_over
    from toolseg_ros.labelling.green_screen.transfer import label_by_chroma
    from toolseg_ros.labelling.recording import LabelledRecording
    from toolseg_ros.recordings import ReadOptions, open_recording

    reading = ReadOptions(image_topic, None, video_delay, side_by_side, read_labels=False)
    labelled = LabelledRecording(tissue, replace(reading, labels=labels, read_labels=True))
    labelled.check_pictures()
    runs = look_over(open_recording(tissue, reading), open_recording(green, reading))
    outcome = label_by_chroma(labelled.store, runs, tolerance)
    _report(outcome, labelled.store.folder, tolerance)
    delays = dict.fromkeys(run.options.video_delay for run in (runs.tissue, runs.green))
    if None in delays:
        print("Video delay: cannot tell, so taken as 0; if the rig has one, pass --video-delay")
    else:
        print("Video delay:", " and ".join(f"{1000 * (delay or 0):.0f} ms" for delay in delays))


def _report(outcome: "Outcome", folder: Path, tolerance: float) -> None:
    import numpy as np

    fates = Counter({fate: len(names) for fate, names in outcome.frames.items()})
    written = fates["labelled"] + fates["flagged"]
    print(f"Model-labelled {written} of {fates.total()} frames" + f", in {folder}" * bool(written))
    for fate, line in _FATES.items():
        if fates[fate]:
            print(f"  {fates[fate]} {line.format(tolerance)}")
    if fates["flagged"] > fates["labelled"]:
        print("Most outlines miss the picture's edges: was the camera or a set-up joint moved?")
    median, high = np.percentile(outcome.residuals_mm, [50, 95])
    print(f"Residual: median {median:.2f} mm, 95% within {high:.2f} mm (a shaft is 8 mm wide)")
