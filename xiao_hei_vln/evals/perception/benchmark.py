"""The perception benchmark: from posed panoramas to an object map, and from that map to answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from xiao_hei_vln.detection import Detection, Detector
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.evals.offline.predictors import Rules
from xiao_hei_vln.evals.perception import stages
from xiao_hei_vln.evals.perception.views import PosedScene
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.lexicon.lookalikes import detector_labels
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.messages import NumericalResponse, VLMInput
from xiao_hei_vln.perception.mapping.object_map import ObjectMap
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Case, Scene

# Views are counted from 1. Tune on the odd ones, and the even ones stay a test.
SUBSETS = {"odd": slice(0, None, 2), "even": slice(1, None, 2), "all": slice(None)}

Seen = tuple[VLMInput, list[Detection]]


def run_benchmark(
    posed: PosedScene,
    detector: Detector,
    cases: Sequence[Case] = (),
    subsets: Sequence[str] = tuple(SUBSETS),
    *,
    labels: Sequence[str] | None = None,
    own_nouns: bool = False,
) -> dict[str, dict[str, Any]]:
    """The figures of each subset of the views, as JSON.

    Args:
        labels: What the detector is asked for; by default every label of the scene.
        own_nouns: Answer each case from a map of its own, made by asking only for the question's
            nouns, as the live agent does.
    """
    snapshots = list(posed.snapshots())
    labels = tuple(labels or posed.labels)

    @cache
    def detect(number: int, asked: tuple[str, ...]) -> Seen:
        image = snapshots[number].image
        assert image
        return snapshots[number], detector.detect(image, list(asked))

    results = {}
    for name in subsets:
        if not (numbers := range(len(snapshots))[SUBSETS[name]]):
            continue
        seen = [detect(number, labels) for number in numbers]
        maps = {labels: build_map(posed, seen, labels).objects()}
        answers = []
        for case in cases:
            asked = nouns_of(case) if own_nouns else labels
            if asked not in maps:
                maps[asked] = build_map(posed, [detect(n, asked) for n in numbers], asked).objects()
            answers.append(answer_case(case, posed.scene, maps[asked]))
        results[name] = _measure(posed, seen, maps[labels], answers)
    return results


def build_map(posed: PosedScene, seen: Sequence[Seen], labels: Sequence[str]) -> ObjectMap:
    """A map that was given these snapshots and detections, and nothing else."""
    objects = ObjectMap(posed.camera_offset)
    for snapshot, detections in seen:
        assert snapshot.image and snapshot.pose and snapshot.registered_scan
        objects.add_scan(snapshot.registered_scan, snapshot.pose)
        objects.observe(snapshot.image, snapshot.pose, detections, labels, snapshot.tick_id)
    return objects


def nouns_of(case: Case) -> tuple[str, ...]:
    """No noun for a question that the grammar refuses. Its answer then says why."""
    try:
        return tuple(detector_labels(parse_question(case.question)))
    except InputError:
        return ()


def _measure(
    posed: PosedScene,
    seen: Sequence[Seen],
    hypotheses: Sequence[SceneObject],
    answers: list[dict[str, Any]],
) -> dict[str, Any]:
    truth = posed.scene.objects
    visible: Counter[int] = Counter()
    detected: Counter[int] = Counter()
    for snapshot, detections in seen:
        view = posed.views[snapshot.tick_id]
        visible.update(set(view.visible_ids))
        camera = Camera.at(view.pose(), posed.camera_offset)
        detected.update(stages.detected_ids(detections, camera, truth))
    wanted = [item for item in truth if visible[item.object_id] >= 2]

    confirmed = [item for item in hypotheses if item.confidence >= stages.CONFIRMED]
    matched = stages.match(confirmed, truth)
    matched_at_all = stages.match(hypotheses, truth)
    ious = {
        t.object_id: matched[t.object_id].box.iou(t.box) for t in truth if t.object_id in matched
    }
    objects: list[dict[str, Any]] = [
        {
            "object_id": item.object_id,
            "label": item.label,
            "stage": stages.stage_of(item, hypotheses, matched, detected),
            "views_visible": visible[item.object_id],
            "views_detected": detected[item.object_id],
            "iou": ious.get(item.object_id),
        }
        for item in wanted
    ]
    counts = Counter(row["stage"] for row in objects)
    return {
        "views": len(seen),
        "detections_per_view": _mean([len(detections) for _, detections in seen]),
        "visible": len(wanted),
        "recall_2d": _mean([item.object_id in detected for item in wanted]),
        "recall": _mean([item.object_id in matched for item in wanted]),
        "recall_any_confidence": _mean([item.object_id in matched_at_all for item in wanted]),
        "confirmed": len(confirmed),
        "precision": _mean([item in matched.values() for item in confirmed]),
        "mean_iou": _mean(list(ious.values())),
        "points": sum(row["points"] for row in answers),
        "max_points": sum(row["max_points"] for row in answers),
        "stages": {name: counts[name] for name in stages.LOST + stages.IN_THE_MAP},
        "objects": objects,
        "false_objects": [
            _false(item, truth) for item in confirmed if item not in matched.values()
        ],
        "cases": answers,
    }


def answer_case(case: Case, truth: Scene, hypotheses: Sequence[SceneObject]) -> dict[str, Any]:
    """The rules answer from the map alone, and are scored against the true scene."""
    answer = Rules().predict(case, Scene("map", tuple(hypotheses))).prediction
    score = score_case(case, truth, answer)
    found = solve(parse_question(case.question), hypotheses).target if answer else None
    return {
        "id": case.id,
        "question": case.question,
        "expected": case.answer,
        "count": answer.value if isinstance(answer, NumericalResponse) else None,
        "iou": score.iou,
        "confidence": found.confidence if found else 0.0,
        "rationale": answer.rationale if answer else None,
        "points": score.points,
        "max_points": score.max_points,
    }


def _false(item: SceneObject, truth: Sequence[SceneObject]) -> dict[str, Any]:
    """A confirmed object that matches no true one, and what really stands there."""
    duplicate = any(
        t.label == item.label and stages.distance(item, t) <= stages.REACH for t in truth
    )
    there = max(truth, key=lambda true: item.box.iou(true.box))
    return {
        "label": item.label,
        "center": [round(value, 2) for value in item.box.center],
        "size": [round(value, 2) for value in item.box.size],
        "confidence": round(item.confidence, 2),
        "duplicate": duplicate,
        "really": there.label if item.box.iou(there.box) > 0.05 else None,
    }


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if values else 0.0
