"""The check that needs no model: is every request as it was accepted, and does it still fit?"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence

from xiao_hei_vln.evals.core.report import CaseResult, Metric, Report
from xiao_hei_vln.evals.regression.baselines import NO_MODEL, Baseline, Entry
from xiao_hei_vln.evals.regression.points import Point
from xiao_hei_vln.models.request import tool_schemas
from xiao_hei_vln.prompts.budget import measure
from xiao_hei_vln.prompts.render import Prompts

TOO_LONG = "too long"


def check_unchanged(
    points: Sequence[Point], prompts: Prompts, baseline: Baseline
) -> tuple[Report, Baseline]:
    """The report, and the baseline that would accept things as they are."""
    before, entries, cases, sizes = baseline.entries(points), {}, [], []
    for point in points:
        full = point.request(prompts, None)
        context, text, rest = measure(full, None)
        entry = entries[point.id] = _entry(point, prompts)
        old, message, tags = before.get(point.id), "", []
        if text + rest > context:
            message, tags = f"It needs {text + rest:,} tokens of {context:,}.", [TOO_LONG]
        elif old and old.request != entry.request:
            message = f"The request has changed: {old.tokens:,} tokens, now {entry.tokens:,}."
        sizes.append(text + rest)
        cases.append(
            CaseResult(
                id=point.id,
                title=point.question,
                group=point.topic,
                status="fail" if message else "pass",
                score=float(not message),
                message=message,
                tags=tags if old else [*tags, "new"],
                facts={"tokens": text + rest},
                texts={"system": full.system, "user": full.user},
            )
        )
    failed = sum(case.status == "fail" for case in cases)
    report = Report(
        kind="prompts",
        title="Prompts, with no model",
        about={"prompts": prompts.version, "baseline": baseline.prompts},
        notes=["No model was asked: this shows what changed, not whether it is better."],
        metrics=[
            Metric(name="Cases", value=len(cases), better=None),
            Metric(name="Changed or too long", value=failed, better="lower"),
            Metric(name="Most tokens, with pictures and reply", value=max(sizes), better="lower"),
        ],
        cases=cases,
    )
    now = Baseline(model=NO_MODEL, prompts=prompts.version, sources=prompts.sources, cases=entries)
    return report, now


def _entry(point: Point, prompts: Prompts) -> Entry:
    # Without the draft, so that a better grammar does not pass for a changed prompt.
    request = point.request(prompts, None, draft=False)
    context, text, rest = measure(request, None)
    content = [request.system, request.user, tool_schemas(request.tools), context, rest]
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]
    return Entry(case=point.digest(), request=digest, tokens=text + rest)
