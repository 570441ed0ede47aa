"""What the table holds: its rows and claims, at a size."""

from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import Field, PositiveInt, StringConstraints, model_validator

from toolseg_ros.errors import ToolsegError
from toolseg_ros.training.config import Stage, TrainingConfig, load_config, merge, read_settings
from toolseg_ros.validation import Settings, faults_of

_PLANS = Path(__file__).with_name("plans")
SIZES = {name: _PLANS / f"{name}.yaml" for name in ("small", "full")}

PAPER = "paper"
"""The family whose settings also pre-train the CPC encoders."""

Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]*$")]  # It names files.
Side = Annotated[int, Field(ge=16, le=4096)]
Scoring = Literal["blocks", "causal"]


class Published(Settings):
    """The paper's figures for a row, in percent."""

    clean: float | None = None
    iqr: float | None = None
    occlusion: float | None = None

    def figure(self, measure: str) -> float | None:
        """Return one of them, or for `change` the occluded score less the clean one."""
        if measure != "change":
            return cast(float | None, getattr(self, measure))
        return None if self.clean is None or self.occlusion is None else self.occlusion - self.clean


class Row(Settings):
    """One method."""

    label: str
    family: str = PAPER
    changes: dict[str, Any] = Field(default_factory=dict)
    """Training settings, laid over the family's."""
    projects_onto: str | None = None
    """Train nothing: score that row's model with the arms' projection."""
    shuffle_joints: bool = False
    needs_joints: bool = False
    paper: Published = Published()


class Claim(Settings):
    """That one row scores above another."""

    text: str
    row: str
    above: str
    scoring: Scoring = "blocks"
    measure: Literal["clean", "occlusion", "change"] = "clean"
    """`change` is the occluded score less the clean one."""
    paper: str = ""
    """What the paper says, where it has no figures."""


class Simulation(Settings):
    """The recordings that are made when none are given."""

    size: tuple[Side, Side]
    training: int = Field(ge=1, le=1000)
    scored: int = Field(ge=1, le=1000)
    frames: int = Field(ge=1, le=100_000)
    registration_error_mm: float = Field(default=5.0, ge=0)


class Plan(Settings):
    """The whole comparison."""

    steps: PositiveInt
    """Of supervised training, the same for every row."""
    seeds: int = Field(default=3, ge=1, le=100)
    simulation: Simulation
    families: dict[str, dict[str, Any]]
    """Training settings, each with the `preset` that they change."""
    rows: dict[Name, Row]
    claims: tuple[Claim, ...]

    @model_validator(mode="after")
    def _check_names(self) -> "Plan":
        trained = [name for name, row in self.rows.items() if not row.projects_onto]
        uses = [(row.family, list(self.families)) for row in self.rows.values()]
        uses += [(row.projects_onto, trained) for row in self.rows.values() if row.projects_onto]
        uses += [(name, list(self.rows)) for each in self.claims for name in (each.row, each.above)]
        for name, choices in uses:
            if name not in choices:
                raise ValueError(f"{name!r} is not one of {', '.join(choices)}")
        return self

    def config(self, row: Row, seed: int) -> TrainingConfig:
        """Return a row's recipe. All get the same data and steps, and keep their last weights."""
        settings = merge(self.families[row.family], row.changes)
        preset = load_config(str(settings.pop("preset", row.family))).model_dump()
        alike = {"seed": seed, "keep_best": False, "simulation": 0}
        with faults_of(f"the row {row.label!r}"):
            config = TrainingConfig.model_validate(merge(preset, settings) | alike)
        return config.model_copy(update={"stages": _rescaled(config.stages, self.steps)})


def load_plan(name: str) -> Plan:
    """Load a size, or a YAML file that changes the size named by its `preset` key."""
    rows = read_settings("rows", "rows", {"rows": _PLANS / "rows.yaml"})
    with faults_of(name):
        plan = Plan.model_validate(merge(rows, read_settings(name, "small", SIZES)))
    for row in plan.rows.values():
        plan.config(row, 0)  # A bad recipe shows now, and not hours later.
    return plan


def _rescaled(stages: tuple[Stage, ...], steps: int) -> tuple[Stage, ...]:
    """Share out `steps` in the stages' own proportions, at least one to each."""
    if steps < len(stages):
        raise ToolsegError(f"{steps} steps are too few for a recipe of {len(stages)} stages")
    spare, total = steps - len(stages), sum(stage.steps for stage in stages)
    counts = [1 + spare * stage.steps // total for stage in stages]
    counts[0] += steps - sum(counts)
    return tuple(s.model_copy(update={"steps": n}) for s, n in zip(stages, counts, strict=True))
