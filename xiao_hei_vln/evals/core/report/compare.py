"""The difference between a report and its baseline."""

from __future__ import annotations

from dataclasses import dataclass

from xiao_hei_vln.evals.core.report.model import Metric, Report
from xiao_hei_vln.evals.core.stats import Estimate, open_mean


@dataclass(frozen=True)
class Comparison:
    """Cases are paired by id, so that what varies between cases cancels out.

    Attributes:
        before: The baseline's score for each case that both ran.
        gain: The mean change in score over those cases.
        unpaired: How many cases only one of the two ran.
    """

    before: dict[str, float]
    better: list[str]
    worse: list[str]
    gain: Estimate
    unpaired: int
    values: dict[tuple[str, str], float | None]

    def change(self, metric: Metric | None) -> float | None:
        """How far a figure moved, or None if it did not or is new."""
        old = self.values.get((metric.group, metric.name)) if metric else None
        if metric is None or metric.value is None or old is None:
            return None
        return metric.value - old if abs(metric.value - old) > 1e-9 else None

    def sentence(self) -> str:
        mean, low, high, n = self.gain
        if mean is None:
            return "No case is in both this run and the baseline."
        text = (
            f"Of {n} cases in both, {len(self.better)} did better and {len(self.worse)} worse: "
            f"{mean:+.2f} a case"
        )
        if low is not None and high is not None and (self.better or self.worse):
            verdict = "a gain" if low > 0 else "a loss" if high < 0 else "within chance"
            text += f" (95% interval {low:+.2f} to {high:+.2f}), which is {verdict}"
        if self.unpaired:
            text += (
                f". {self.unpaired} more are in only one, so the summaries are not like for like"
            )
        return f"{text}."


def compare(report: Report, baseline: Report) -> Comparison:
    old = {case.id: case for case in baseline.cases if case.status != "skip"}
    new = [case for case in report.cases if case.status != "skip"]
    paired = [case for case in new if case.id in old and old[case.id].title == case.title]
    gains = {case.id: round(case.score - old[case.id].score, 9) for case in paired}
    return Comparison(
        before={case.id: old[case.id].score for case in paired},
        better=[case_id for case_id, gain in gains.items() if gain > 0],
        worse=[case_id for case_id, gain in gains.items() if gain < 0],
        gain=open_mean((case.cluster or case.id, gains[case.id]) for case in paired),
        unpaired=len(old) + len(new) - 2 * len(paired),
        values={(metric.group, metric.name): metric.value for metric in baseline.metrics},
    )
