"""The table of scores, for the terminal and the report."""

from textwrap import fill
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from toolseg_ros.evaluation.metrics import Summary
from toolseg_ros.evaluation.results import Evaluation

HEADINGS = ("Frames", "IoU", "IQR", "Dice", "Boundary", "Flicker", "Empty", "Marked")
KEY = (
    "Medians in percent, over the frames whose label shows an instrument. Empty counts the "
    "labels that show none, and Marked those of them with false positives (and the mean area)."
)


_NARROWEST, _UNLIMITED = 90, 10_000  # Columns.


class Row(NamedTuple):
    """One recording, or all of them, under one condition."""

    recording: str
    condition: str
    summary: Summary
    is_overall: bool = False

    @property
    def cells(self) -> list[str]:
        """One for each of `HEADINGS`."""
        s = self.summary
        figures = (s.median_iou, s.iqr, s.median_dice, s.median_boundary, s.median_flicker)
        marked = "-"
        if s.empty_frames:
            marked = f"{s.false_positive_frames} ({s.false_positive_area:.2f}%)"
        shown = ("-" if figure is None else f"{figure:.1f}" for figure in figures)
        return [str(s.instrument_frames), *shown, str(s.empty_frames), marked]


def table_rows(evaluation: Evaluation) -> list[Row]:
    """List each recording under each condition and then, if there are several, all together."""
    rows = [
        Row(name, condition, result.summary(condition))
        for name, result in zip(evaluation.names, evaluation.recordings, strict=True)
        for condition in evaluation.conditions
    ]
    if len(evaluation.recordings) > 1:
        rows += [Row("overall", c, evaluation.summary(c), True) for c in evaluation.conditions]
    return rows


def print_table(evaluation: Evaluation) -> None:
    """Print the table. A narrow terminal folds the names, and never cuts a figure."""
    rows, conditions = table_rows(evaluation), evaluation.conditions
    table = Table(box=None, pad_edge=False)
    table.add_column("Recording", overflow="fold")
    table.add_column("Under", no_wrap=True)
    for heading in HEADINGS:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        name = row.recording if row.condition == conditions[0] else ""
        table.add_row(name, row.condition, *row.cells, style="bold" if row.is_overall else None)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = max(console.width, _NARROWEST) if console.is_terminal else _UNLIMITED
    console.print(table, crop=False)
    console.print(fill(KEY, _NARROWEST), style="dim")
    if evaluation.label_note:
        console.print(evaluation.label_note)
