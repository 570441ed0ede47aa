"""`toolseg evaluate`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options


class Under(str, Enum):
    """The choices of `--under`."""

    OCCLUSION = "occlusion"
    SMOKE = "smoke"
    BLOOD = "blood"
    DARKNESS = "darkness"


def evaluate(
    recordings: options.RecordingPaths,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the scores as JSON.")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page of plots and worst frames.")
    ] = None,
    under: Annotated[
        list[Under] | None, Option(help="Also score under this simulated condition. Repeatable.")
    ] = None,
    model: options.Model = None,
    calibration: options.Calibration = None,
    device: options.Device = "auto",
    frames: options.Frames = None,
    image_topic: options.ImageTopic = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    model_labels: Annotated[
        bool, Option("--model-labels", help="Also score against labels that a machine made.")
    ] = False,
    video_delay: options.VideoDelay = None,
    side_by_side: options.SideBySide = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model against the labels of recordings."""
    from toolseg_ros.evaluation import check_labelled, evaluate_recording
    from toolseg_ros.evaluation.report import WORST_FRAMES, print_table, render_report
    from toolseg_ros.evaluation.results import Evaluation
    from toolseg_ros.inference import Segmenter
    from toolseg_ros.models import model_path
    from toolseg_ros.outputs import check_outputs, staged_file
    from toolseg_ros.recordings import ReadOptions, open_recordings

    video_delay = options.delay_of(calibration, video_delay)
    read_options = ReadOptions(
        image_topic,
        labels,
        video_delay,
        side_by_side,
        model_labels=model_labels,
        classes=tuple(classes or ()),
        frames=frames,
    )
    sources = open_recordings(recordings, read_options)
    inputs = [model_path(model), calibration, *recordings]
    for source in sources:
        check_labelled(source)
        inputs += source.files()
    check_outputs([json, report], inputs)

    with staged_file(json, overwrite) as json_draft, staged_file(report, overwrite) as report_draft:
        segmenter = Segmenter.load(model, device, calibration=calibration)
        conditions = [condition.value for condition in under or ()]
        keep_worst = WORST_FRAMES if report else 0
        results = []
        for source in sources:
            # Of both eyes, a calibration is the left one's.
            is_other_eye = side_by_side == "both" and source.options.side_by_side == "right"
            own = segmenter.calibrated(None) if is_other_eye else segmenter
            results.append(evaluate_recording(own, source, conditions, keep_worst))
        evaluation = Evaluation(str(model or "starter"), segmenter.device, results)
        if json_draft:
            json_draft.write_text(evaluation.to_json(), "utf-8")
        if report_draft:
            report_draft.write_text(render_report(evaluation), "utf-8", errors="replace")
    print_table(evaluation)
