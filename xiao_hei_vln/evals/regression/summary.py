"""A run against a model, as a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xiao_hei_vln.evals.core.report import CaseResult, Metric, Picture, Report, Table
from xiao_hei_vln.evals.core.stats import bounded_mean
from xiao_hei_vln.evals.regression.by_rules import examine_rules
from xiao_hei_vln.evals.regression.calls import Expected
from xiao_hei_vln.evals.regression.points import Point
from xiao_hei_vln.evals.regression.trials import OUTCOMES, Results, Trial
from xiao_hei_vln.evals.regression.verdict import Counts

_TOPICS = ("classify", "explore", "commit", "exhausted", "pictures")
RULES_SCORE = "Right, by the rules"
_RIGHT = "Right, of replies"


def summarise(points: Sequence[Point], counts: Mapping[str, Counts]) -> Report:
    """The figures alone, which is all that a baseline holds."""
    points = [point for point in points if point.id in counts]
    metrics = _metrics("all", [counts[point.id] for point in points])
    for topic in _TOPICS:
        metrics += _metrics(topic, [counts[point.id] for point in points if point.topic == topic])
    cases = [_case(point, counts[point.id]) for point in points]
    return Report(kind="prompts", title="Prompt regression", metrics=metrics, cases=cases)


def report_on(points: Sequence[Point], results: Results, before: Mapping[str, Counts]) -> Report:
    now = results.counts()
    report = summarise(points, now)
    regressed = {case for drop in results.drops for case in drop.cases}
    rows = []
    for point, case in zip(points, report.cases, strict=True):
        trials, rechecks = results.trials[point.id], results.rechecks.get(point.id, [])
        receipt = trials[0].receipt
        case.texts = {"system": receipt.system, "user": receipt.user}
        case.pictures = [Picture(caption="As sent", data=image.jpeg) for image in receipt.images]
        case.log = [_row("repeat", trial) for trial in trials]
        case.log += [_row("recheck", trial) for trial in rechecks]
        if case.status == "error":
            case.message = next(t.receipt.error or "" for t in trials if t.receipt.outage)
        if old := before.get(point.id):
            case.facts["right in the baseline"] = _share(old)
        if point.id in regressed:
            case.status, case.tags = "fail", [*case.tags, "regressed"]
        if case.status == "fail":
            wrong = next((_call(trial) for trial in trials if not trial.right), "repaired calls")
            case.message = f"Wanted {point.accept[0]}, and got {wrong}."
            rows.append(
                [point.id, _share(old) if old else "-", _share(now[point.id]), case.message]
            )
    if rows:
        columns = ["Case", "Baseline", "Now", "What happened"]
        report.tables.append(Table(title="Failing cases", columns=columns, rows=rows))
    report.notes += [f"Regression: {drop}." for drop in results.drops]
    return report


def add_rules_score(report: Report, points: Sequence[Point]) -> None:
    """Beside each group's figures, and in each case."""
    counts = examine_rules(points).counts()
    for group in ("all", *_TOPICS):
        marks = [counts[point.id].right for point in points if group in ("all", point.topic)]
        if marks:
            share = sum(marks) / len(marks)
            report.metrics.append(
                Metric(name=RULES_SCORE, group=group, value=share, percent=True, better=None)
            )
    for case in report.cases:
        case.facts["the rules"] = "right" if counts[case.id].right else "wrong"


def headline(report: Report) -> dict[str, object]:
    """`right` and `rules` are shares. `right` is None if nobody was asked."""
    overall = {metric.name: metric.value for metric in report.metrics if metric.group == "all"}
    return {
        "cases": len(report.cases),
        "right": overall.get(_RIGHT),
        "rules": overall.get(RULES_SCORE),
        "failing": [case.id for case in report.cases if case.status != "pass"],
    }


def _metrics(group: str, cases: Sequence[Counts]) -> list[Metric]:
    if not cases:
        return []
    right = bounded_mean(
        (case, float(i < each.right))
        for case, each in enumerate(cases)
        for i in range(each.replies)
    )
    figures = [
        Metric(
            name=_RIGHT,
            group=group,
            value=right.mean,
            low=right.low,
            high=right.high,
            n=right.n,
            percent=True,
        )
    ]
    totals = {
        "Clean calls": sum(each.clean for each in cases),
        "Repaired calls": sum(each.repaired for each in cases),
        "Missing calls": sum(each.missing for each in cases),
        "Wrong answers": sum(each.clean + each.repaired - each.right for each in cases),
        "Outages": sum(each.outages for each in cases),
    }
    return figures + [
        Metric(name=name, group=group, value=n, better="higher" if "Clean" in name else "lower")
        for name, n in totals.items()
    ]


def _case(point: Point, counts: Counts) -> CaseResult:
    share = counts.right / counts.replies if counts.replies else 0.0
    return CaseResult(
        id=point.id,
        title=point.question,
        group=point.topic,
        tags=[point.kind],
        status="error" if counts.outages > counts.replies else "pass" if share > 0.5 else "fail",
        score=share,
        facts={"accepted": "; or ".join(map(str, point.accept)), "right": _share(counts)},
    )


def _share(counts: Counts) -> str:
    return f"{counts.right} of {counts.replies}"


def _call(trial: Trial) -> str:
    call = trial.receipt.call
    if call is None:
        return "no call"
    arguments = {name: value for name, value in call.args.items() if name != "rationale"}
    return str(Expected(tool=call.name, args=arguments))[:300]


def _row(kind: str, trial: Trial) -> dict[str, object]:
    receipt = trial.receipt
    errors = [attempt.error for attempt in receipt.attempts if attempt.error]
    return {
        "try": kind,
        "reply": OUTCOMES[receipt.status].removesuffix("s"),
        "right": "" if receipt.outage else "yes" if trial.right else "no",
        "call": _call(trial),
        "rationale": receipt.call.args.get("rationale") if receipt.call else "",
        "problems": "; ".join(receipt.repairs + errors) or receipt.error,
        "tokens": receipt.tokens,
    }
