"""The figures of a closed-loop sweep."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import median

from xiao_hei_vln.evals.core import sketch
from xiao_hei_vln.evals.core.report import CaseResult, Metric, Picture, Report, Shape, Table
from xiao_hei_vln.evals.core.scoring import MAX_POINTS
from xiao_hei_vln.evals.core.sketch import KIND_NAMES
from xiao_hei_vln.evals.core.stats import mean
from xiao_hei_vln.evals.drive.blame import STAGES
from xiao_hei_vln.evals.drive.episodes import EpisodeRow, Job

_CONFIDENCE_BANDS = (0.0, 0.5, 0.7, 0.9, 1.0)
Rows = Sequence[EpisodeRow]


def drive_report(
    episodes: Mapping[Job, EpisodeRow], map_of: Callable[[EpisodeRow], bytes | None]
) -> Report:
    groups: dict[str, list[EpisodeRow]] = defaultdict(list)
    for job, row in episodes.items():
        groups[_group(job, row)].append(row)
    plans = sketch.Plans()
    report = Report(
        kind="drive",
        title="Closed-loop benchmark",
        about=_about(episodes),
        notes=["The robot and its camera are simulated, so these are not challenge scores."],
        metrics=[metric for name, rows in groups.items() for metric in _metrics(name, rows)],
        tables=[table for table in (_losses(groups), _calibration(groups)) if table.rows],
        cases=[_case(job, row, plans, map_of(row)) for job, row in episodes.items()],
    )
    report.plans = plans
    if crashes := sum(row.error is not None for row in episodes.values()):
        report.notes.append(f"Episodes that crashed, and so score 0: {crashes}.")
    if lacking := [row for row in episodes.values() if row.stand_ins]:
        points, most = sum(r.points for r in lacking), sum(r.max_points for r in lacking)
        report.notes.append(
            f"Episodes that need an object with no believable mesh, tagged stand-in: "
            f"{len(lacking)}, with {points:.3g} of {most} points."
        )
    if len({row.code for row in episodes.values()}) > 1:
        report.notes.append("These episodes were run by different versions of the code.")
    return report


def _group(job: Job, row: EpisodeRow) -> str:
    """An episode that the rules rescued says little about the model, so it stands apart."""
    return ", ".join(filter(None, [job.setup, "fell back to the rules" * bool(row.fallbacks)]))


def _about(episodes: Mapping[Job, EpisodeRow]) -> dict[str, str]:
    def listed(values: Iterable[object]) -> str:
        return ", ".join(dict.fromkeys(map(str, values)))

    def policy(job: Job) -> str:
        settings = job.settings
        model = {"gemini": settings.gemini_model, "qwen": settings.qwen_model}
        return model.get(settings.provider) or settings.provider

    rows = episodes.values()
    return {
        "responder": listed(row.responder for row in rows),
        "decided by": listed(map(policy, episodes)),
        "detector": listed(job.settings.detector or "simulated" for job in episodes),
        "world": listed(row.world for row in rows),
        "strategy": listed(row.strategy for row in rows),
        "faults": listed(f"{row.faults} x{row.fault_scale:g}" for row in rows),
        "tolerance": listed(f"{row.tolerance:g} m" for row in rows),
        "seeds": listed(row.seed for row in rows),
        "cases": str(len({row.case for row in rows})),
        "scenes": str(len({row.scene for row in rows})),
        "code": listed(row.code for row in rows),
    }


def _metrics(group: str, rows: Rows) -> list[Metric]:
    found: list[Metric] = []

    def rate(name: str, of: Rows, value: Callable[[EpisodeRow], float], top: int = 0) -> None:
        found.append(Metric.rate(name, ((row.case, value(row)) for row in of), top))

    def cost(name: str, value: float | None, n: int | None = None) -> None:
        found.append(Metric(name=name, value=value, n=n, better="lower"))

    def typical(name: str, values: Iterable[float | None]) -> None:
        known = [value for value in values if value is not None]
        cost(name, median(known) if known else None, len(known))

    share = sum(row.points for row in rows) / sum(row.max_points for row in rows)
    found.append(Metric(name="Share of all points", value=share, n=len(rows), percent=True))
    of_kind = {kind: [row for row in rows if row.type == kind] for kind in KIND_NAMES}
    for kind, name in KIND_NAMES.items():
        most = MAX_POINTS[kind]
        rate(f"Points per {name} (of {most})", of_kind[kind], lambda row: row.points, most)
    references, routes = of_kind["object_reference"], of_kind["instruction_following"]
    rate("Mean IoU", references, lambda row: row.iou or 0.0, 1)
    rate("Right object chosen", references, lambda row: row.chose_right)
    strict = [row for row in routes if row.points_at_1m is not None]
    most = MAX_POINTS["instruction_following"]
    rate(
        f"Points per instruction at 1.0 m (of {most})", strict, lambda r: r.points_at_1m or 0, most
    )
    rate("Instructions fully met", routes, lambda row: row.full)
    if keep_outs := [broken for row in routes for broken in row.broken]:
        cost("Keep-outs broken", sum(keep_outs), len(keep_outs))
    ratios = [row.track_ratio for row in routes if row.track_ratio is not None]
    cost("Track ratio, mean", mean(ratios), len(ratios))
    typical("Track ratio, median", ratios)
    typical(
        "Track ratio to a route as near, median", (r.ratio_to(r.shortest_as_near) for r in routes)
    )
    typical("Stop distance, median", (row.stop_distance for row in routes))
    typical(
        "Stop beyond the least reachable, median", (r.stop_beyond(r.least_stop) for r in routes)
    )
    typical(
        "Stop beyond the nearest legal goal, median",
        (r.stop_beyond(r.nearest_goal) for r in routes),
    )
    typical("Seconds to answer, median", (row.seconds for row in rows))
    typical("Seconds, single-room scenes", (row.seconds for row in rows if row.rooms == 1))
    typical("Seconds, multi-room scenes", (row.seconds for row in rows if (row.rooms or 0) > 1))
    cost("Seconds, longest", max((r.seconds for r in rows if r.seconds is not None), default=None))
    cost("Metres driven, mean", mean(row.metres for row in rows))
    cost("Collisions", sum(row.collisions for row in rows))
    cost("Late or no answer", sum(row.late for row in rows))
    cost("Crashes", sum(row.error is not None for row in rows))
    if any(row.model_calls or row.fallbacks for row in rows):
        cost("Model calls, mean", mean(row.model_calls for row in rows))
        cost("Tokens, mean", mean(row.tokens for row in rows))
        cost("Fallbacks", sum(row.fallbacks for row in rows))
    errors = [(r.confidence - r.chose_right) ** 2 for r in rows if r.confidence is not None]
    cost("Brier score of confidence", mean(errors), len(errors))
    return [m.model_copy(update={"group": group}) for m in found if m.value is not None]


def _losses(groups: Mapping[str, Rows]) -> Table:
    crashes = any(row.error for rows in groups.values() for row in rows)
    stages = [*STAGES, "crash"] if crashes else list(STAGES)
    lines = []
    for group, rows in groups.items():
        for kind, name in KIND_NAMES.items():
            lost: Counter[str] = Counter()
            of_kind = [row for row in rows if row.type == kind]
            for row in of_kind:
                lost.update(row.lost)
            if of_kind:
                available = sum(row.max_points for row in of_kind)
                cells = [f"{round(lost[stage], 1):g}" for stage in stages]
                lines.append([f"{group} {name}".strip(), str(available), *cells])
    return Table(title="Points lost, by stage", columns=["", "of", *stages], rows=lines)


def _calibration(groups: Mapping[str, Rows]) -> Table:
    lines = []
    for group, rows in groups.items():
        for low, high in pairwise(_CONFIDENCE_BANDS):
            band = [
                row
                for row in rows
                if row.confidence is not None and low <= min(row.confidence, 0.999) < high
            ]
            if band:
                said, right = mean(r.confidence for r in band), mean(r.chose_right for r in band)
                name = f"{group} {low:g} to {high:g}".strip()
                lines.append([name, str(len(band)), f"{said:.0%}", f"{right:.0%}"])
    columns = ["confidence", "episodes", "mean", "chose right"]
    return Table(title="Calibration", columns=columns, rows=lines)


def _case(job: Job, row: EpisodeRow, plans: sketch.Plans, map_png: bytes | None) -> CaseResult:
    marks = sketch.right_objects(job.case, job.scene) + sketch.answered_box(row.answer)
    flags = {
        "late": row.late,
        "fell back": row.fallbacks,
        "collision": row.collisions,
        "stand-in": row.stand_ins,
    }
    return CaseResult(
        id=job.id,
        title=row.question,
        status="error" if row.error else "pass" if row.full else "fail",
        score=row.points,
        max_score=row.max_points,
        group=row.type,
        cluster=row.case,
        message=row.error or ". ".join(row.reasons),
        tags=[KIND_NAMES[row.type], *row.lost, *(name for name, on in flags.items() if on)],
        facts={
            "scene": row.scene,
            "no believable mesh": ", ".join(row.stand_ins) or None,
            "read as": row.task,
            "right answer": sketch.describe_key(job.case),
            "answer": sketch.describe_answer(row.answer),
            "rationale": row.answer.rationale if row.answer else None,
            "IoU": row.iou,
            "steps met": list(row.steps_met) or None,
            "keep-outs broken": list(row.broken) or None,
            "confidence": row.confidence,
            "seconds": row.seconds,
            "metres": row.metres,
            "shortest route": row.shortest,
            "shortest route as near": row.shortest_as_near,
            "points at 1.0 m": row.points_at_1m,
            "stop distance": row.stop_distance,
            "least reachable": row.least_stop,
            "nearest legal goal": row.nearest_goal,
            "collisions": row.collisions or None,
            "model calls": row.model_calls or None,
            "tokens": row.tokens or None,
        },
        texts={"Traceback": row.traceback} if row.traceback else {},
        log=row.decisions,
        pictures=[Picture(caption="The agent's map", data=map_png)] if map_png else [],
        plan=plans.add(job.scene),
        marks=[*marks, Shape(role="track", points=row.track, label="as driven")],
    )
