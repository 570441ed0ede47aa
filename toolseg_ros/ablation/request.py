"""One use of `toolseg ablate`: check what is asked, do what is left of it, and report."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolseg_ros.ablation.data import Data
from toolseg_ros.ablation.plan import Plan
from toolseg_ros.ablation.report import PLOT, TABLE, write_report
from toolseg_ros.ablation.simulated import simulate
from toolseg_ros.ablation.study import RESULTS, Study
from toolseg_ros.ablation.time_limit import TimeUp, time_limit
from toolseg_ros.ablation.workers import work
from toolseg_ros.errors import ToolsegError
from toolseg_ros.inference import resolve_device
from toolseg_ros.outputs import check_free
from toolseg_ros.recordings import ReadOptions
from toolseg_ros.robot import Calibration

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What a user asks for. With no recordings, they are simulated."""

    plan: Plan
    out: Path
    training: Sequence[Path]
    scored: Sequence[Path]
    reading: ReadOptions
    calibration: Path | None
    rows: Sequence[str]
    """Those to run now, or none for all."""

    def __post_init__(self) -> None:
        if bool(self.training) != bool(self.scored):
            raise ToolsegError("give both --train and --score, or neither to use simulation")
        if not self.training and (self.calibration or self.reading != ReadOptions()):
            raise ToolsegError("--calibration and the options for reading need --train and --score")
        if unknown := [name for name in self.rows if name not in self.plan.rows]:
            raise ToolsegError(
                f"unknown row {unknown[0]!r}: choose from {', '.join(self.plan.rows)}"
            )
        for row in self.plan.rows.values():
            self.plan.config(row, 0)
        if self.calibration:
            Calibration.read(self.calibration)
        if self.out.is_file():
            raise ToolsegError(f"{self.out} is a file: --out names a folder")
        if not (self.out / RESULTS).is_dir():
            check_free(self.out)


def fulfil(request: Request, device: str, jobs: int, deadline: float | None) -> None:
    """Work until every run is done, or until a `time.monotonic`."""
    device = resolve_device(device)
    study, succeeded = None, True
    try:
        with time_limit(deadline):
            study = _prepare(request)
            done = study.results()
            write_report(study)
            runs = [run for run in study.runs(request.rows) if run not in done]
            log.info("Runs to do: %d, after %d finished.", len(runs), len(done))
            succeeded = work(study, runs, device, jobs)
    except TimeUp:
        log.info("The time is up: repeat the command to go on.")
    if study:
        write_report(study)
        count = f"{len(study.results())} of {len(study.runs())} runs"
        print(f"Wrote {study.out / TABLE} and {study.out / PLOT}, from {count}.")
    if not succeeded:
        raise ToolsegError("some runs failed, for the reasons above: the others are in the table")


def _prepare(request: Request) -> Study:
    out, plan, simulated = request.out, request.plan, not request.training
    training, scored = request.training, request.scored
    if simulated:
        (out / RESULTS).mkdir(parents=True, exist_ok=True)  # It marks the folder as a table's.
        training, scored = simulate(plan.simulation, out / "simulation")
    data = Data.survey(training, scored, request.reading)
    (out / RESULTS).mkdir(parents=True, exist_ok=True)
    study = Study(plan, data, out, simulated, request.calibration)
    for name in request.rows or plan.rows:
        if reason := study.left_out(name):
            log.warning("Leaving out the row %s, as %s.", name, reason)
    return study
