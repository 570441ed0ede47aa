"""An evaluation for people: a table in the terminal, or a page that needs no other file."""

from textwrap import fill
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from toolseg_ros import __version__
from toolseg_ros.evaluation.conditions import CLEAN
from toolseg_ros.evaluation.instruments import TIP_TOLERANCE
from toolseg_ros.evaluation.metrics import Summary
from toolseg_ros.evaluation.results import Evaluation, RecordingResult, Scored
from toolseg_ros.evaluation.worst_frames import COLOURS
from toolseg_ros.templating import templates

WORST_FRAMES = 6
"""How many frames of each recording the page shows."""

_KEY = (
    "Scores are in percent. IoU, Dice, Boundary and Flicker are medians over the frames whose "
    "label shows an instrument. Mean is their mean IoU, and <50 counts those under 50. Precision "
    "and Recall are over all frames together. Empty counts the labels that show no instrument, "
    "and Marked those of them with false positives (and the mean area)."
)
_NAMES, _PROSE, _UNLIMITED = 22, 80, 10_000  # Columns.


class _Columns(NamedTuple):
    fields: dict[str, str]
    """The field of `Summary` under each heading."""
    key: str


_OPTIONAL = (
    _Columns(
        {"Jaws": "jaw_recall", "Parts": "part_iou"},
        "Jaws is the recall of jaw pixels, and Parts the mean IoU of shaft, wrist and jaws.",
    ),
    _Columns(
        {"Tip": "median_tip_error", "Found": "tips_found"},
        "Tip is the median distance from a labelled jaw end to a reported one, in percent of the "
        f"picture's width, and Found the share of labelled ends within {TIP_TOLERANCE:g}%.",
    ),
    _Columns(
        {"Ids": "id_accuracy", "Switches": "id_switches"},
        "Ids is the share of pixels that have the right id, and Switches counts the times that an "
        "instrument's id changed.",
    ),
)


class Row(NamedTuple):
    """One recording, or all of them, under one condition."""

    name: str
    """Empty in a recording's later rows."""
    condition: str
    summary: Summary
    cells: dict[str, str]
    """By heading."""
    is_overall: bool


def print_table(evaluation: Evaluation) -> None:
    """Print the table. A narrow terminal folds the names, and never cuts a figure."""
    rows = _rows(evaluation)
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column("Recording", overflow="fold")
    table.add_column("Under", no_wrap=True)
    for heading in rows[0].cells:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        style = "bold" if row.is_overall else None
        table.add_row(row.name, row.condition, *row.cells.values(), style=style)
    console = Console(markup=False, emoji=False, highlight=False)
    figures = sum(1 + max(len(h), *(len(row.cells[h]) for row in rows)) for h in rows[0].cells)
    console.width = max(console.width, figures + _NAMES) if console.is_terminal else _UNLIMITED
    console.print(table, crop=False)
    console.print(fill(_key(evaluation.overall), _PROSE), style="dim")
    for note in _notes(evaluation.overall):
        console.print(note)


def render_report(evaluation: Evaluation) -> str:
    """Return the page, which has no script. Every name in it is escaped, in the plots too."""
    page = templates("toolseg_ros.evaluation").get_template("report.html")
    return page.render(
        evaluation=evaluation,
        version=__version__,
        rows=_rows(evaluation),
        key=_key(evaluation.overall),
        notes=_notes(evaluation.overall),
        colours=COLOURS,
        iou_points=_iou_points,
        switched=_switched,
    )


def _rows(evaluation: Evaluation) -> list[Row]:
    """List each recording under each condition and then, if there are several, all together."""
    overall, rows = evaluation.overall, []
    optional = _optional_columns(overall)
    for scored in [*evaluation.recordings, *[overall] * (len(evaluation.recordings) > 1)]:
        for index, condition in enumerate(overall.conditions):
            summary = scored.summary(condition)
            figures = _figures(summary)
            for columns in optional:
                figures |= {h: getattr(summary, field) for h, field in columns.fields.items()}
            if overall.trained_on_frames:
                figures["Trained"] = scored.trained_on_frames
            cells = {heading: _cell(figure) for heading, figure in figures.items()}
            name = "" if index else scored.name
            rows.append(Row(name, condition, summary, cells, scored is overall))
    return rows


def _figures(summary: Summary) -> dict[str, float | str | None]:
    marked, area = summary.false_positive_frames, summary.false_positive_area
    return {
        "Frames": summary.instrument_frames,
        "IoU": summary.median_iou,
        "IQR": summary.iqr,
        "Mean": summary.mean_iou,
        "<50": summary.frames_under_50,
        "Precision": summary.precision,
        "Recall": summary.recall,
        "Dice": summary.median_dice,
        "Boundary": summary.median_boundary,
        "Flicker": summary.median_flicker,
        "Empty": summary.empty_frames,
        "Marked": None if area is None else f"{marked} ({area:.2f}%)",
    }


def _cell(figure: float | str | None) -> str:
    return "-" if figure is None else f"{figure:.1f}" if isinstance(figure, float) else str(figure)


def _key(overall: Scored) -> str:
    return " ".join([_KEY, *(columns.key for columns in _optional_columns(overall))])


def _optional_columns(scored: Scored) -> list[_Columns]:
    """List the columns that the labels and the model allow."""
    summary = scored.summary()
    return [c for c in _OPTIONAL if any(getattr(summary, f) is not None for f in c.fields.values())]


def _notes(overall: Scored) -> list[str]:
    """Say where the scores mean less than they seem to."""
    notes = []
    if trained := overall.trained_on_frames:
        notes.append(
            f"Frames that the model was trained on: {trained} of {len(overall.frames)} (Trained). "
            "Their scores say little about new footage."
        )
    if equal := overall.labels_equal_to_masks:
        notes.append(
            f"Labels that equal the model's mask in every pixel: {equal}. "
            "They were probably made by it, and then say nothing of its accuracy."
        )
    if scored := overall.model_labelled_scored:
        notes.append(
            f"Model-labelled frames in these scores: {scored}. "
            "They show agreement with a machine, not accuracy."
        )
    elif left_out := overall.model_labelled_left_out:
        notes.append(f"Model-labelled frames left out: {left_out}. --model-labels scores them too.")
    return notes


def _iou_points(result: RecordingResult, condition: str) -> list[tuple[int, float]]:
    scores = ((frame.number, frame.scores[condition].iou) for frame in result.frames)
    return [(number, iou) for number, iou in scores if iou is not None]


def _switched(result: RecordingResult) -> list[str]:
    return [frame.name for frame in result.frames if frame.scores[CLEAN].id_switches]
