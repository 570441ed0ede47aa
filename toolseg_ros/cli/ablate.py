"""`toolseg ablate`."""

import glob
import time
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from toolseg_ros.cli import options
from toolseg_ros.errors import ToolsegError


# Both sides are options, so that an unquoted `--score val/*` cannot spill into training.
def ablate(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for results, tables and plot.")],
    train: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN",
            help="A recording to train on, or a quoted pattern such as 'train/*'. Repeatable.",
            show_default="simulation",
        ),
    ] = None,
    score: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="The same, for the recordings to score.")
    ] = None,
    config: Annotated[
        str, Option(help="small (two cores), full (a GPU), or a YAML file that changes one.")
    ] = "small",
    row: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run only this row for now. Repeatable.")
    ] = None,
    jobs: Annotated[int, Option(min=1, help="Processes side by side, sharing the cores.")] = 1,
    minutes: Annotated[
        float | None, Option(help="Stop after this long. No row gets fewer steps for it.")
    ] = None,
    calibration: options.Calibration = None,
    device: options.Device = "auto",
    image_topic: options.ImageTopic = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    video_delay: options.VideoDelay = None,
    side_by_side: options.SideBySide = None,
) -> None:
    """Train and score every row of the paper's table. Repeat the command to resume it."""
    options.check_positive("--minutes", minutes)
    deadline = minutes and time.monotonic() + 60 * minutes
    training, scored = _matches(train or [], out), _matches(score or [], out)
    if bool(training) != bool(scored):
        raise ToolsegError("give both --train and --score, or neither to use simulation")

    from toolseg_ros.ablation.plan import load_plan
    from toolseg_ros.recordings import ReadOptions

    plan = load_plan(config)
    if unknown := [name for name in row or () if name not in plan.rows]:
        raise ToolsegError(f"unknown row {unknown[0]!r}: choose from {', '.join(plan.rows)}")
    delay = options.delay_of(calibration, video_delay)
    reading = ReadOptions(image_topic, labels, delay, side_by_side, classes=tuple(classes or ()))
    if not training and (calibration or reading != ReadOptions()):
        raise ToolsegError("--calibration and the options for reading need --train and --score")

    from toolseg_ros.ablation.scheduler import run_study  # Last, since torch is slow.
    from toolseg_ros.ablation.study import Study
    from toolseg_ros.inference import resolve_device

    prepare = partial(Study.open, plan, out, training, scored, reading, calibration, Path(config))
    run_study(prepare, row or (), resolve_device(device), jobs, deadline)


def _matches(patterns: list[str], out: Path) -> list[Path]:
    paths: list[Path] = []
    for pattern in (Path(each).expanduser() for each in patterns):
        found = [pattern] if pattern.exists() else sorted(map(Path, glob.glob(str(pattern))))  # noqa: PTH207
        # On resuming, `data/*` would also match `--out data/table`.
        found = [each for each in found if each == pattern or each.resolve() != out.resolve()]
        if not found:
            raise ToolsegError(f"{pattern} does not exist, and matches nothing")
        paths += found
    return paths
