"""A plan on some data, in an output folder: what each run is, and the results of those done."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from typing import Any, Literal, NamedTuple

from filelock import FileLock

from toolseg_ros import __version__
from toolseg_ros.ablation.data import Data, simulate
from toolseg_ros.ablation.plan import PAPER, Plan, Row, Scoring
from toolseg_ros.cache import digest_files
from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation import CLEAN, Summary
from toolseg_ros.models import PRIOR
from toolseg_ros.outputs import check_free, check_outputs, staged
from toolseg_ros.recordings import ReadOptions, open_recordings
from toolseg_ros.robot import Calibration
from toolseg_ros.training.config import TrainingConfig
from toolseg_ros.training.weights import ENCODERS
from toolseg_ros.validation import MIB, Settings, faults_of, read_json

TABLE, PLOT, RESULTS, MODELS = "ablation.md", "ablation.svg", "results", "models"
CONDITIONS = (CLEAN, "occlusion")

Scores = dict[str, list[Summary]]
"""For each condition, a summary of each scored recording."""

_STARTS = {True: "ImageNet start", False: "random start"}
_REMEDY = "choose another --out, or delete the file to run it again"


class Run(NamedTuple):
    """One row, with one seed."""

    row: str
    seed: int

    def __str__(self) -> str:
        return f"{self.row}.{self.seed}"


class Result(Settings):
    """The file that a run leaves: its scores, and all that they depend on."""

    format: Literal["toolseg-ablation"] = "toolseg-ablation"
    version: Literal[1] = 1
    row: str
    seed: int
    scores: dict[Scoring, Scores]
    imagenet: bool | None
    """Whether the encoder started from ImageNet weights. None if it is not of such a kind."""
    cpc_accuracy: dict[str, float]
    """Of each encoder's pre-training, on recordings held out of it, in percent."""
    trained_on: str
    settings: dict[str, Any]

    @classmethod
    def read(cls, path: Path, settings: dict[str, Any]) -> "Result":
        """Read a result, and refuse it unless it came from these settings."""
        try:
            with faults_of(path):
                result = cls.model_validate(read_json(path, "a result", 16 * MIB))
            stored = result.settings
            if result.toolseg != __version__:  # Its recipes have other keys and defaults.
                stored, settings = _shown_in_table(stored), _shown_in_table(settings)
        except (ToolsegError, LookupError, TypeError) as error:
            raise ToolsegError(
                f"{path} is damaged, or of a later format ({error}): {_REMEDY}"
            ) from error
        if differing := [key for key in settings | stored if settings.get(key) != stored.get(key)]:
            raise ToolsegError(f"{path} differs from this run in {', '.join(differing)}: {_REMEDY}")
        return result

    @property
    def toolseg(self) -> str:
        """The version that trained and scored it."""
        return str(self.settings["toolseg version"])

    def write(self, path: Path) -> None:
        with staged(path) as draft:
            draft.write_text(self.model_dump_json(indent=1) + "\n", "utf-8")

    def figure(self, scoring: Scoring, measure: str) -> float:
        """Average the recordings' median IoU under a condition, or else their `iqr` or `change`."""
        if measure == "change":
            return self.figure(scoring, "occlusion") - self.figure(scoring, CLEAN)
        if measure == "iqr":
            values = [each.iqr for each in self.scores[scoring][CLEAN]]
        else:
            values = [each.median_iou for each in self.scores[scoring][measure]]
        return mean(value for value in values if value is not None)


def _shown_in_table(settings: dict[str, Any]) -> dict[str, Any]:
    recipe = settings["training settings"]
    keys = ("training recordings", "scored recordings", "calibration")
    shown = {
        "steps": sum(each["steps"] for each in recipe["stages"]),
        "size": recipe["model"]["size"],
    }
    return shown | {key: settings.get(key) for key in keys}


@dataclass(frozen=True)
class Line:
    """A row of the table, with the results of its finished seeds, in order."""

    row: Row
    label: str
    size: str
    left_out: str
    results: list[Result]

    def values(self, scoring: Scoring, measure: str) -> list[float]:
        return [each.figure(scoring, measure) for each in self.results if scoring in each.scores]


@dataclass(frozen=True)
class Study:
    """All that a process needs in order to do any run."""

    plan: Plan
    data: Data
    out: Path
    simulated: bool
    calibration: Path | None = None

    @classmethod
    def open(
        cls,
        plan: Plan,
        out: Path,
        training: Sequence[Path],
        scored: Sequence[Path],
        reading: ReadOptions,
        calibration: Path | None,
        plan_file: Path,
    ) -> "Study":
        """Check the recordings and the folder, and start it. With no recordings, simulate them."""
        if out.is_file():
            raise ToolsegError(f"{out} is a file: --out names a folder")
        if not (out / RESULTS).is_dir():
            check_free(out)
        if calibration:
            Calibration.read(calibration)
        if simulated := not training:
            (out / RESULTS).mkdir(parents=True, exist_ok=True)  # It marks the folder as a table's.
            training, scored = simulate(plan.simulation, out / "simulation")
        learnt = open_recordings(training, replace(reading, model_labels=True))
        judged = open_recordings(scored, reading)
        inputs = [path for each in learnt + judged for path in (each.path, *each.files())]
        outputs = [out / name for name in (TABLE, PLOT, RESULTS, MODELS)] if out.exists() else [out]
        check_outputs(outputs, [*inputs, calibration, plan_file])
        data = Data.of(learnt, judged)
        (out / RESULTS).mkdir(parents=True, exist_ok=True)
        return cls(plan, data, out, simulated, calibration)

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

    def settings(self, run: Run) -> dict[str, Any]:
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
        as_stored: dict[str, Any] = json.loads(json.dumps(settings))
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

    def line(self, name: str, results: Mapping[Run, Result]) -> Line:
        """Gather a row's results, under a label that says what to bear in mind."""
        row, own = self.plan.rows[name], [each for run, each in results.items() if run.row == name]
        notes = sorted({_STARTS[each.imagenet] for each in own if each.imagenet is not None})
        if row.projects_onto:
            error = f"{self.plan.simulation.registration_error_mm:g} mm off"
            notes += [error] * self.simulated + ["prior trained elsewhere"]
        label = f"{row.label} ({', '.join(notes)})" if notes else row.label
        width, height = self.config(Run(name, 0)).model.size
        return Line(row, label, f"{width}x{height}", self.left_out(name), own)
