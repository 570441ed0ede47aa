"""An evaluation as one HTML page that needs no other file, no script and no network."""

from toolseg_ros import __version__
from toolseg_ros.evaluation.results import Evaluation, RecordingResult
from toolseg_ros.evaluation.table import HEADINGS, KEY, table_rows
from toolseg_ros.evaluation.worst_frames import COLOURS
from toolseg_ros.templating import templates

WORST_FRAMES = 6
"""How many frames of each recording the page shows."""


def render_report(evaluation: Evaluation) -> str:
    """Return the page. Every name in it is escaped, in the plots too."""
    page = templates("toolseg_ros.evaluation").get_template("report.html")
    return page.render(
        evaluation=evaluation,
        version=__version__,
        headings=HEADINGS,
        key=KEY,
        rows=table_rows(evaluation),
        colours=COLOURS,
        iou_points=_iou_points,
    )


def _iou_points(result: RecordingResult, condition: str) -> list[tuple[int, float]]:
    scores = ((frame.number, frame.scores[condition].iou) for frame in result.frames)
    return [(number, iou) for number, iou in scores if iou is not None]
