"""A plan on some data, in an output folder: what each run is, and which are done."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pydantic import JsonValue

from toolseg_ros import __version__
from toolseg_ros.ablation.data import Data
from toolseg_ros.ablation.plan import PAPER, Plan, Row
from toolseg_ros.ablation.results import Result
from toolseg_ros.digests import digest_files
from toolseg_ros.models import PRIOR
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.training.weights import ENCODERS

RESULTS = "results"


class Run(NamedTuple):
    """One row, with one seed."""

    row: str
    seed: int

    def __str__(self) -> str:
        return f"{self.row}.{self.seed}"


@dataclass(frozen=True)
class Study:
    """All that a process needs in order to do any run."""

    plan: Plan
    data: Data
    out: Path
    simulated: bool
    calibration: Path | None = None

    def left_out(self, name: str) -> str:
        """Say why a row cannot be run on this data, if it cannot."""
        row = self.plan.rows[name]
        if row.needs_joints and not self.data.has_joints:
            return "the recordings lack joints"
        if row.projects_onto and not (self.simulated or self.calibration):
            return "it needs --calibration"
        return ""

    def runs(self, rows: Sequence[str] = ()) -> list[Run]:
        """List the possible runs, a seed at a time. Those that borrow a model come last."""
        names = [name for name in dict.fromkeys(rows or self.plan.rows) if not self.left_out(name)]
        runs = [Run(name, seed) for seed in range(self.plan.seeds) for name in names]
        return sorted(runs, key=lambda run: self.trainer(run) != run)

    def trainer(self, run: Run) -> Run:
        """Return the run that trains this one's model."""
        return Run(self.plan.rows[run.row].projects_onto or run.row, run.seed)

    def config(self, run: Run) -> TrainingConfig:
        """Return the recipe of a run's model."""
        config = self.plan.config(self.plan.rows[self.trainer(run).row], run.seed)
        if self.data.has_joints:
            return config
        model = config.model.model_copy(update={"kinematic_cpc": False})
        return config.model_copy(update={"model": model})

    def encoder_configs(self, run: Run) -> dict[str, TrainingConfig]:
        """Return the recipe of each CPC encoder that a run needs. All rows of a seed share them."""
        model, configs = self.config(run).model, {}
        for name in filter(lambda name: getattr(model, name), ENCODERS):
            alone = {"model": {each: each == name for each in ENCODERS}}
            configs[name] = self.plan.config(Row(label=name, family=PAPER, changes=alone), run.seed)
        return configs

    def settings(self, run: Run) -> dict[str, JsonValue]:
        """List everything that a run's scores depend on, but for the machine."""
        row, trained = self.plan.rows[run.row], self.plan.rows[self.trainer(run).row]
        settings = {
            "toolseg version": __version__,
            **self.data.identity(),
            "training settings": self.config(run).model_dump(),
            "pre-training settings": [
                c.cpc.model_dump() for c in self.encoder_configs(run).values()
            ],
            "shuffled joints": trained.shuffle_joints,
        }
        if row.projects_onto:
            error = self.plan.simulation.registration_error_mm
            settings["calibration"] = (
                digest_files([self.calibration]) if self.calibration else error
            )
            settings["prior branch"] = digest_files([PRIOR])
        as_stored: dict[str, JsonValue] = json.loads(json.dumps(settings))
        return as_stored

    def result_path(self, run: Run) -> Path:
        return self.out / RESULTS / f"{run}.json"

    def lock(self, name: str) -> FileLock:
        """Make a lock that every process working on this folder respects."""
        (self.out / ".locks").mkdir(exist_ok=True)
        return FileLock(self.out / ".locks" / name)

    def results(self) -> dict[Run, Result]:
        """Read the finished runs. One from other settings or data is an error."""
        finished = [run for run in self.runs() if self.result_path(run).exists()]
        return {run: Result.read(self.result_path(run), self.settings(run)) for run in finished}
