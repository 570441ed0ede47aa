"""Whether each claim shows beyond the spread of the seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import mean, stdev

from scipy.stats import t as student

from toolseg_ros.ablation.plan import Claim, Plan, Published
from toolseg_ros.ablation.results import Result
from toolseg_ros.ablation.study import Run, Study

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Verdict:
    """A claim's lead in points of IoU, here and in the paper, and what that comes to."""

    claim: Claim
    paper: str
    finding: str
    lead: str = ""


def judge(study: Study, claim: Claim, results: Mapping[Run, Result]) -> Verdict:
    """Compare two rows seed by seed. There is no verdict until all their seeds are in."""
    paper, names = claim.paper or _published_lead(study.plan, claim), (claim.row, claim.above)
    if reason := next(filter(None, map(study.left_out, names)), ""):
        return Verdict(claim, paper, f"Not tested: {reason}")
    runs = [Run(name, seed) for seed in range(study.plan.seeds) for name in names]
    if not all(run in results for run in runs):
        return Verdict(claim, paper, "Not finished")
    if not all(claim.scoring in results[run].scores for run in runs):
        return Verdict(claim, paper, "Not tested: a row is scored only causally")
    figures = [results[run].figure(claim.scoring, claim.measure) for run in runs]
    leads = [ours - theirs for ours, theirs in zip(figures[::2], figures[1::2], strict=True)]
    if len(leads) < 2:
        return Verdict(claim, paper, "Not tested: one seed has no spread", f"{leads[0]:+.2f}")
    low, high = interval(leads)
    finding = "Shows" if low > 0 else "The opposite shows" if high < 0 else "Does not show"
    return Verdict(claim, paper, finding, f"{mean(leads):+.2f} ({low:+.2f} to {high:+.2f})")


def interval(values: Sequence[float]) -> tuple[float, float]:
    """Return Student's confidence interval for the mean."""
    count = len(values)
    reach = float(student.ppf((1 + CONFIDENCE) / 2, count - 1)) * stdev(values) / sqrt(count)
    return mean(values) - reach, mean(values) + reach


def _published_lead(plan: Plan, claim: Claim) -> str:
    ours, theirs = (_published(plan.rows[n].paper, claim.measure) for n in (claim.row, claim.above))
    return "" if ours is None or theirs is None else f"{ours - theirs:+.2f}"


def _published(figures: Published, measure: str) -> float | None:
    if measure != "change":
        return figures.clean if measure == "clean" else figures.occlusion
    if figures.clean is None or figures.occlusion is None:
        return None
    return figures.occlusion - figures.clean
