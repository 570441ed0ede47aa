"""The results so far: Markdown tables, a verdict on each claim, and the plot."""

import re
from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import mean, stdev

from matplotlib import style
from scipy.stats import t as student

from toolseg_ros import __version__
from toolseg_ros.ablation import plot
from toolseg_ros.ablation.plan import Claim
from toolseg_ros.ablation.study import PLOT, TABLE, Line, Result, Run, Study
from toolseg_ros.outputs import staged
from toolseg_ros.templating import templates

_CONFIDENCE = 0.95
_BARELY_LEARNT = 60  # percent, on held-out pairs


def write_table(study: Study) -> None:
    """Write the tables and the plot again, from the result files."""
    environment = templates("toolseg_ros.ablation", spread=_spread, text=_plain_text, mean=mean)
    heading = f"The paper's comparison, {'in simulation' if study.simulated else 'on recordings'}"
    with study.lock(TABLE):
        results = study.results()
        lines = {name: study.line(name, results) for name in study.plan.rows}
        page = environment.get_template(TABLE).render(
            study=study,
            plan=study.plan,
            heading=heading,
            plot=PLOT,
            lines=list(lines.values()),
            verdicts=[
                (claim, *_judge(claim, lines, study.plan.seeds)) for claim in study.plan.claims
            ],
            confidence=round(100 * _CONFIDENCE),
            finished=len(results),
            versions=sorted({each.toolseg for each in results.values()}) or [__version__],
            machines=sorted({each.trained_on for each in results.values()}),
            accuracies=_accuracies(results),
            barely_learnt=_BARELY_LEARNT,
        )
        with staged(study.out / TABLE, overwrite=True) as draft:
            draft.write_text(page, "utf-8", "replace")
        progress = f"{study.plan.steps} steps a row, {len(results)} of {len(study.runs())} runs"
        with style.context(["default", plot.STYLE]), staged(study.out / PLOT, True) as draft:
            figure = plot.draw(list(lines.values()), f"{heading}: {progress}")
            figure.savefig(draft, metadata={"Date": None})


def _judge(claim: Claim, lines: Mapping[str, Line], seeds: int) -> tuple[str, str, str]:
    """Return the lead in the paper, the lead here, and the verdict, which waits for all seeds."""
    pair = lines[claim.row], lines[claim.above]
    theirs, other = (line.row.paper.figure(claim.measure) for line in pair)
    paper = claim.paper or ("" if theirs is None or other is None else f"{theirs - other:+.2f}")
    if reason := pair[0].left_out or pair[1].left_out:
        return paper, "", f"Not tested: {reason}"
    if any(len(line.results) < seeds for line in pair):
        return paper, "", "Not finished"
    figures = [line.values(claim.scoring, claim.measure) for line in pair]
    if not all(figures):
        return paper, "", "Not tested: a row is scored only causally"
    leads = [ours - rival for ours, rival in zip(*figures, strict=True)]
    lead = mean(leads)
    if seeds < 2:
        return paper, f"{lead:+.2f}", "Not tested: one seed has no spread"
    reach = student.ppf((1 + _CONFIDENCE) / 2, seeds - 1) * stdev(leads) / sqrt(seeds)
    low, high = lead - reach, lead + reach
    verdict = "Shows" if low > 0 else "The opposite shows" if high < 0 else "Does not show"
    return paper, f"{lead:+.2f} ({low:+.2f} to {high:+.2f})", verdict


def _accuracies(results: Mapping[Run, Result]) -> dict[str, list[float]]:
    """List each encoder's accuracy once a seed, since a seed's rows share their encoders."""
    by_seed: dict[str, dict[int, float]] = {}
    for result in results.values():
        for encoder, accuracy in result.cpc_accuracy.items():
            by_seed.setdefault(encoder, {})[result.seed] = accuracy
    return {encoder: list(each.values()) for encoder, each in by_seed.items()}


def _spread(values: Sequence[float]) -> str:
    if len(values) > 1:
        return f"{mean(values):.1f} ± {stdev(values):.1f}"
    return f"{values[0]:.1f}" if values else ""


def _plain_text(text: object) -> str:
    """Keep a name or a label from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(str(text).split()))
