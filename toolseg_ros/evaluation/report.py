"""An evaluation as one HTML page that needs no other file, no script and no network."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from toolseg_ros import __version__
from toolseg_ros.evaluation.results import Evaluation, RecordingResult
from toolseg_ros.evaluation.table import HEADINGS, KEY, table_rows
from toolseg_ros.evaluation.worst_frames import COLOURS

WORST_FRAMES = 6
"""How many frames of each recording the page shows."""


def render_report(evaluation: Evaluation) -> str:
    """Return the page. Every name in it is escaped, in the plots too."""
    environment = Environment(
        loader=PackageLoader("toolseg_ros.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment.get_template("report.html").render(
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
