"""The results so far, as Markdown tables and a plot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev

from toolseg_ros import __version__
from toolseg_ros.ablation.plan import Row, Scoring
from toolseg_ros.ablation.results import CONDITIONS, Result
from toolseg_ros.ablation.study import Study
from toolseg_ros.ablation.verdicts import CONFIDENCE, judge
from toolseg_ros.outputs import staged
from toolseg_ros.templating import templates

TABLE, PLOT = "ablation.md", "ablation.svg"

_BARELY_LEARNT = 60  # percent, on held-out pairs
_STARTS = {True: "ImageNet start", False: "random start"}


@dataclass(frozen=True)
class Line:
    """A row, with the results of its finished seeds."""

    row: Row
    label: str
    size: str
    left_out: str
    results: list[Result]

    def values(self, scoring: Scoring, measure: str) -> list[float]:
        return [each.figure(scoring, measure) for each in self.results if scoring in each.scores]


def write_report(study: Study) -> None:
    """Write the tables and the plot again, from the result files."""
    environment = templates("toolseg_ros.ablation", spread=_spread, text=_plain_text, mean=mean)
    with study.lock(TABLE):
        context = _context(study)
        for name in (TABLE, PLOT):
            with staged(study.out / name, overwrite=True) as draft:
                draft.write_text(environment.get_template(name).render(context), "utf-8", "replace")


def _context(study: Study) -> dict[str, object]:
    results = study.results()
    lines = [
        _line(study, name, [result for run, result in results.items() if run.row == name])
        for name in study.plan.rows
    ]
    accuracies: dict[str, dict[int, float]] = {}
    for result in results.values():
        for encoder, accuracy in result.cpc_accuracy.items():
            accuracies.setdefault(encoder, {})[result.seed] = accuracy
    figures = [v for r in results.values() for v in _figures(r)]
    return {
        "study": study,
        "plan": study.plan,
        "version": __version__,
        "plot": PLOT,
        "lines": lines,
        "in_blocks": [line for line in lines if line.values("blocks", "clean")],
        "verdicts": [judge(study, claim, results) for claim in study.plan.claims],
        "confidence": round(100 * CONFIDENCE),
        "finished": len(results),
        "machines": sorted({result.trained_on for result in results.values()}),
        "accuracies": {name: list(by_seed.values()) for name, by_seed in accuracies.items()},
        "barely_learnt": _BARELY_LEARNT,
        "floor": 10 * int(min([70, *figures]) // 10),  # The paper's lowest figure is above 70.
    }


def _line(study: Study, name: str, results: list[Result]) -> Line:
    row, plan = study.plan.rows[name], study.plan
    notes = sorted({_STARTS[each.imagenet] for each in results if each.imagenet is not None})
    if row.projects_onto:
        error = f"{plan.simulation.registration_error_mm:g} mm off"
        notes += [error] * study.simulated + ["prior trained elsewhere"]
    label = f"{row.label} ({', '.join(notes)})" if notes else row.label
    size = plan.config(plan.rows[row.projects_onto or name], 0).model.size
    return Line(row, label, f"{size[0]}x{size[1]}", study.left_out(name), results)


def _figures(result: Result) -> list[float]:
    return [result.figure(scoring, name) for scoring in result.scores for name in CONDITIONS]


def _spread(values: Sequence[float]) -> str:
    if len(values) > 1:
        return f"{mean(values):.1f} ± {stdev(values):.1f}"
    return f"{values[0]:.1f}" if values else ""


def _plain_text(text: object) -> str:
    """Keep a name or a label from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(str(text).split()))
