"""Score a predictions file against its ground truth."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xiao_hei_vln.evals.core import sketch
from xiao_hei_vln.evals.core.jsonl import Problems
from xiao_hei_vln.evals.core.report import CaseResult, Metric, Report, Shape
from xiao_hei_vln.evals.core.scoring import Score, score_count, score_reference
from xiao_hei_vln.evals.core.stats import mean
from xiao_hei_vln.evals.offline.predict import Questions
from xiao_hei_vln.evals.offline.predictions import Prediction, failures_file, join, read_predictions
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.scenes.scene import Case

VERSION = 1


@dataclass
class _Row:
    """All that scoring keeps of a row, so that its scene can be let go."""

    case: Case
    target: Box | None
    plan: str | None
    marks: list[Shape]
    given: Prediction | None = None

    def score(self) -> Score:
        answer = self.given.prediction if self.given else None
        if self.target is None:
            return score_count(self.case.answer, answer)
        return score_reference(self.target, answer)


def score_files(gt: Path, pred: Path, limit: int | None = None) -> tuple[dict[str, Any], Report]:
    """The metrics as JSON, and the report. A row with no prediction scores 0 and still counts."""
    problems = Problems()
    predictions = read_predictions(pred, problems)
    questions, plans, rows = Questions(gt, limit), sketch.Plans(), []
    for case, scene in questions:
        wanted = case.answer["object_id"] if case.type == "object_reference" else None
        target = next((o.box for o in scene.objects if o.object_id == wanted), None)
        rows.append(_Row(case, target, plans.add(scene), sketch.right_objects(case, scene)))
    _attach(rows, predictions)
    unmatched = len(predictions) - sum(row.given is not None for row in rows)
    if failures_file(pred).is_file():
        _attach([r for r in rows if not r.given], read_predictions(failures_file(pred), problems))

    scores = [row.score() for row in rows]
    given = [row.given for row in rows if row.given]
    metrics = {
        "version": VERSION,
        "numerical": _counts([s for s in scores if s.iou is None]),
        "object_reference": _references([s for s in scores if s.iou is not None]),
        "missing_predictions": len(rows) - sum(p.prediction is not None for p in given),
        "outages": sum(p.outage for p in given),
        "unmatched_predictions": unmatched,
        "skipped_instructions": questions.instructions,
        "bad_rows": len(problems) + len(questions.problems),
        "graphs_cut": sum(p.cut for p in given),
        "targets_lost": sum(p.target_lost for p in given),
    }
    predictors = sorted({p.predictor for p in given if p.predictor}) or ["not stated"]
    report = Report(
        kind="score",
        title="Offline evaluation",
        about={"ground truth": gt.name, "answered by": "; ".join(predictors)},
        notes=_notes(metrics, rows, [*questions.problems, *problems]),
        metrics=_summary(metrics, scores),
        cases=[_case(row, score) for row, score in zip(rows, scores, strict=True)],
    )
    report.plans = plans
    return metrics, report


def _attach(rows: Sequence[_Row], predictions: Sequence[Prediction]) -> None:
    for row, given in zip(rows, join([row.case for row in rows], predictions), strict=True):
        row.given = given


def _counts(scores: Sequence[Score]) -> dict[str, Any]:
    # Clipped, since a wild count may be too large for a float.
    errors = [max(-(10**15), min(10**15, s.error)) for s in scores if s.error is not None]
    return {
        "n": len(scores),
        "accuracy": mean(score.points for score in scores),
        "mean_error": mean(errors),
        "mae": mean(map(abs, errors)),
    }


def _references(scores: Sequence[Score]) -> dict[str, Any]:
    return {
        "n": len(scores),
        "mean_iou": mean(score.iou for score in scores),
        "sr_at_iou_50": mean(score.points == 2 for score in scores),
        "sr_at_iou_25": mean(score.points >= 1 for score in scores),
        "mean_center_distance": mean(score.center_distance for score in scores),
        "mean_challenge_score": mean(score.points for score in scores),
        "mean_challenge_score_norm": mean(score.points / 2 for score in scores),
    }


def _summary(metrics: dict[str, Any], scores: Sequence[Score]) -> list[Metric]:
    def rate(name: str, values: Sequence[float], top: int = 0) -> Metric:
        return Metric.rate(name, enumerate(values), top)

    boxes = [score for score in scores if score.iou is not None]
    counts, distance = metrics["numerical"], metrics["object_reference"]["mean_center_distance"]
    found = [
        rate("Counts exact", [score.points for score in scores if score.iou is None]),
        Metric(name="Count error, mean", value=counts["mean_error"], better=None),
        Metric(name="Count error, mean absolute", value=counts["mae"], better="lower"),
        rate("Points per reference (of 2)", [score.points for score in boxes], 2),
        rate("Mean IoU", [score.iou or 0.0 for score in boxes], 1),
        rate("IoU 0.5 or more", [score.points == 2 for score in boxes]),
        rate("IoU 0.25 or more", [score.points >= 1 for score in boxes]),
        Metric(name="Centre distance, mean (m)", value=distance, better="lower"),
        Metric(name="Missing predictions", value=metrics["missing_predictions"], better="lower"),
    ]
    return [metric for metric in found if metric.value is not None]


def _notes(metrics: dict[str, Any], rows: Sequence[_Row], problems: Sequence[str]) -> list[str]:
    notes = ["Answers come from true boxes, so perception is assumed perfect."]
    wording = {
        "skipped_instructions": "Instruction rows skipped, since they need driving: {}.",
        "outages": "Missing predictions that are outages, not wrong answers: {}.",
        "unmatched_predictions": "Predictions that match no scored row: {}.",
        "graphs_cut": "Scene graphs cut to fit the model: {}. That lost the target in {lost}.",
    }
    lost = metrics["targets_lost"]
    notes += [text.format(metrics[key], lost=lost) for key, text in wording.items() if metrics[key]]
    scenes = Counter(question for question, _ in {(r.case.question, r.case.scene) for r in rows})
    if guessed := sum(
        bool(r.given and not r.given.scene and scenes[r.case.question] > 1) for r in rows
    ):
        notes.append(f"Predictions with no scene, paired by their order in the file: {guessed}.")
    if problems:
        notes.append(f"Bad rows left out: {len(problems)}. The first: {problems[0]}")
    return notes


def _case(row: _Row, score: Score) -> CaseResult:
    given = row.given or Prediction(question="", prediction=None, error="no prediction")
    answer = given.prediction
    flags = {
        "missing": answer is None,
        "outage": given.outage,
        "repaired": given.repaired,
        "cut": given.cut,
        "target lost": given.target_lost,
    }
    right, said = sketch.describe_key(row.case), sketch.describe_answer(answer)
    return CaseResult(
        id=row.case.id,
        title=row.case.question,
        status="pass" if score.full else "error" if given.outage else "fail",
        score=score.points,
        max_score=score.max_points,
        group=row.case.type,
        message="" if score.full else given.error or f"answered {said} for {right}",
        tags=[sketch.KIND_NAMES[row.case.type], *(name for name, on in flags.items() if on)],
        facts={
            "scene": row.case.scene,
            "right answer": right,
            "answer": said,
            "rationale": answer.rationale if answer else None,
            "IoU": score.iou,
            "tokens": given.tokens or None,
        },
        plan=row.plan,
        marks=row.marks + sketch.answered_box(answer),
    )
