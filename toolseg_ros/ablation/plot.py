"""The table as a picture: a dot for each seed, beside the paper's figure."""

from collections.abc import Sequence
from statistics import mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from toolseg_ros.ablation.plan import Scoring
from toolseg_ros.ablation.study import Line

STYLE = {
    "svg.fonttype": "none",  # Text stays text, which can be searched and edited.
    "svg.hashsalt": "toolseg",  # The same results give the same file.
    "text.parse_math": False,
    "font.size": 9,
}
"""The settings to draw and save under."""

_PANELS = {"clean": "Clean", "occlusion": "With test-time occlusion"}
# Each one's name, colour, and offset from the middle of its row.
_SCORINGS: dict[Scoring, tuple[str, str, float]] = {
    "blocks": ("In blocks of ten", "#0072b2", -0.2),
    "causal": ("Causal", "#d55e00", 0.2),
}


def draw(lines: Sequence[Line], title: str) -> Figure:
    """Plot the rows from the top down, clean on the left and occluded on the right."""
    figure = Figure(figsize=(11, 1.4 + 0.32 * len(lines)), layout="constrained")
    figure.suptitle(title, fontweight="bold")
    panels = figure.subplots(1, len(_PANELS), sharex=True, sharey=True)
    for axes, (measure, heading) in zip(panels, _PANELS.items(), strict=True):
        axes.set(title=heading, xlabel="Median IoU (%)", axisbelow=True)
        axes.grid(axis="x", color="#ccc")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for row, line in enumerate(lines):
            _draw_row(axes, row, line, measure)
    names = [f"{ln.label}: left out" if ln.left_out else f"{ln.label}, {ln.size}" for ln in lines]
    panels[0].set_yticks(range(len(lines)), names)
    panels[0].set(ylim=(len(lines) - 0.5, -0.5), xlim=(None, 100))
    keys = [Line2D([], [], ls="", marker="o", color=c, label=n) for n, c, _ in _SCORINGS.values()]
    keys += [
        Line2D([], [], ls="", marker="|", color="k", mew=2, label="The mean of the seeds"),
        Line2D([], [], ls="", marker="D", color="k", mfc="none", label="The paper, on UCL's data"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _draw_row(axes: Axes, row: int, line: Line, measure: str) -> None:
    if row % 2 == 0:
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    if (published := line.row.paper.figure(measure)) is not None:
        axes.plot(published, row, "D", color="k", mfc="none")
    for scoring, (_, colour, offset) in _SCORINGS.items():
        if values := line.values(scoring, measure):
            axes.plot(values, [row + offset] * len(values), "o", color=colour, ms=4, alpha=0.6)
            axes.plot(mean(values), row + offset, "|", color=colour, ms=9, mew=2)
