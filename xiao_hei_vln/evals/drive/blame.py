"""Which stage of the agent lost an episode's points.

The evidence is a counterfactual: the agent's own reading of the question is solved again on the
true boxes. If that is wrong too, no perception could have helped. If it is right, it names the
objects that were needed, and each is followed from the detector into the agent's map.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.answers import Constraint, constraints
from xiao_hei_vln.evals.core.scoring import KEEP_OUT_PENALTY, Score, answer_box
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.grounding.solution import Grounding, Solution
from xiao_hei_vln.grounding.solve import solve
from xiao_hei_vln.language.lexicon import noun_match
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.language.task import SURROUNDINGS, Task
from xiao_hei_vln.messages import NumericalResponse, ObjectReferenceResponse, VLMOutput
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Case, Scene

Stage = Literal["language", "never seen", "fusion", "grounding", "box", "driving"]
STAGES: tuple[Stage, ...] = get_args(Stage)
Cause = tuple[Stage, str]

_SAME_PLACE = 0.4  # metres from a true box within which a mapped object can stand for it
_CONFIRMED = 0.5


@dataclass(frozen=True)
class Evidence:
    """What the agent ended with. `reported_ids` are the true objects that its detector reported."""

    answer: VLMOutput | None
    task: Task | None
    solution: Solution | None
    objects: Sequence[SceneObject]
    reported_ids: Collection[int]


@dataclass(frozen=True)
class Blame:
    """`lost` adds up to the points lost. `chose_right` is about objects, not boxes or wheels."""

    lost: dict[str, float]
    reasons: list[str]
    chose_right: bool


def blame(case: Case, scene: Scene, score: Score, evidence: Evidence) -> Blame:
    inquest = _Inquest(case, scene, evidence)
    if case.type == "instruction_following":
        causes, right = inquest.instruction(score)
    else:
        cause = inquest.count() if case.type == "numerical" else inquest.reference()
        right = cause is None
        fit: Cause = ("box", f"the right object, at IoU {score.iou or 0:.2f}")
        causes = [] if score.full or (right and score.late) else [(cause or fit, 1.0)]
    if score.late:
        unexplained = score.max_points - sum(weight for _, weight in causes)
        if not causes or (case.type == "instruction_following" and unexplained > 0):
            causes.append((("driving", "no answer in time"), unexplained))
    lost: dict[str, float] = defaultdict(float)
    total = sum(weight for _, weight in causes)
    for (stage, _), weight in causes:
        lost[stage] += (score.max_points - score.points) * weight / total
    reasons = dict.fromkeys(f"{stage}: {why}" for (stage, why), _ in causes)
    return Blame(dict(lost), list(reasons), right)


def needed_stand_ins(
    case: Case, scene: Scene, task: Task | None, stand_ins: Collection[int]
) -> list[str]:
    """The objects that the answer rests on and that do not look like their label."""
    if not stand_ins:
        return []
    parts = solve(task, scene.objects).parts if task else ()
    needed = {i for part in parts for c in part.chosen for i in (*c.object_ids, *c.anchor_ids)}
    if case.type == "object_reference":
        needed.add(case.answer["object_id"])
    return [_name(item) for item in scene.objects if item.object_id in needed & set(stand_ins)]


class _Inquest:
    def __init__(self, case: Case, scene: Scene, evidence: Evidence) -> None:
        self.case, self.scene, self.evidence = case, scene, evidence
        self.truth = {item.object_id: item for item in scene.objects}
        self.mapped = {item.object_id: item for item in evidence.objects}
        self.task = evidence.task if evidence.task and evidence.task.kind == case.type else None
        self.ideal = solve(self.task, scene.objects) if self.task else Solution()
        self.actual = evidence.solution or Solution()

    def count(self) -> Cause | None:
        answer, count = self.evidence.answer, self.case.answer
        given = answer.value if isinstance(answer, NumericalResponse) else None
        if given == count:
            return None
        ideal, actual = self.ideal.target, self.actual.target
        if ideal is None or len(ideal.chosen) != count:
            return self._misread(ideal, ())
        if actual and len(actual.chosen) == count:
            if given is None:
                return "driving", "no answer in time"
            return "grounding", f"the map gave {count} and the answer was {given}"
        return self._misperceived(ideal, actual)

    def reference(self) -> Cause | None:
        answer, target = self.evidence.answer, self.case.answer["object_id"]
        box, actual = answer_box(answer), self.actual.target
        if box and isinstance(answer, ObjectReferenceResponse):
            overlaps = box.iou(self.truth[target].box) >= 0.25
            if overlaps or self._true_id(box, answer.label) == target:
                return None
        elif actual and self._picks(actual) == [(target,)]:
            return None if answer is None else ("language", "the answer was not a box")
        ideal = self.ideal.target
        if ideal is None or [c.object_ids for c in ideal.chosen[:1]] != [(target,)]:
            return self._misread(ideal, (target,))
        return self._misperceived(ideal, actual)

    def instruction(self, score: Score) -> tuple[list[tuple[Cause, float]], bool]:
        steps, avoid = constraints(self.case.answer)
        causes: list[tuple[Cause, float]] = []
        right = True
        for parts, failed, weight, keep_out in (
            (steps, [not met for met in score.steps_met], score.max_points / len(steps), False),
            (avoid, list(score.broken), KEEP_OUT_PENALTY, True),
        ):
            for index, part in enumerate(parts):
                cause = self._part(part, index, len(parts), keep_out)
                right = right and cause is None
                if failed[index]:
                    name = f"{'keep-out' if keep_out else 'step'} {index + 1} ({part.describe()})"
                    outcome = "broken" if keep_out else "missed, or out of order"
                    stage, why = cause or ("driving", f"the right object, but {outcome}")
                    causes.append(((stage, f"{name}: {why}"), weight))
        return causes, right

    def _part(self, part: Constraint, index: int, of: int, keep_out: bool) -> Cause | None:
        if self.task is None:
            return self._misread(None, ())
        read = self.task.avoid if keep_out else self.task.steps
        ideals = self.ideal.avoid if keep_out else self.ideal.steps
        actuals = self.actual.avoid if keep_out else self.actual.steps
        # Keep-outs have no order, and a reading with a step too many or too few is out of step.
        rivals = [index] if len(read) == of and not keep_out else range(len(read))
        rivals = [i for i in rivals if (read[i].kind == "between") == (part.kind == "between")]
        if any(_meets(part, self._picks(actuals[i])) for i in rivals if i < len(actuals)):
            return None
        for i in rivals:
            if _meets(part, [candidate.object_ids for candidate in ideals[i].chosen]):
                return self._misperceived(ideals[i], actuals[i] if i < len(actuals) else None)
        if len(read) != of or not rivals:
            return "language", "not among the steps that were read"
        return self._misread(ideals[rivals[0]], part.object_ids)

    def _misread(self, ideal: Grounding | None, wanted: Collection[int]) -> Cause:
        """The task gives the wrong answer even on the true boxes."""
        if self.task is None or ideal is None:
            return "language", "the question was not read as its kind"
        if self.task.unparsed:
            return "language", f"not understood: {'; '.join(self.task.unparsed)}"
        if ideal.missing:
            return "language", f"no true object goes by {', '.join(ideal.missing)}"
        considered = {object_id for c in ideal.candidates for object_id in c.object_ids}
        if wanted and considered.isdisjoint(wanted):
            return "language", "the noun does not match the right object"
        if self._grammar_differs():
            return "language", "the model's reading is wrong even on true boxes"
        return "grounding", "wrong even on true boxes"

    def _grammar_differs(self) -> bool:
        try:
            other = solve(parse_question(self.case.question), self.scene.objects)
        except InputError:
            return False
        return [part.chosen for part in other.parts] != [part.chosen for part in self.ideal.parts]

    def _misperceived(self, ideal: Grounding, actual: Grounding | None) -> Cause:
        """The task gives the right answer on the true boxes, but not on the agent's map."""
        needed = [
            self.truth[object_id]
            for candidate in ideal.chosen
            for object_id in (*candidate.object_ids, *candidate.anchor_ids)
            if object_id in self.truth and self.truth[object_id].label not in SURROUNDINGS
        ]
        in_map = {self._stands_for(i) for i, o in self.mapped.items() if o.confidence >= _CONFIRMED}
        for item in needed:
            if item.object_id not in in_map and item.object_id not in self.evidence.reported_ids:
                return "never seen", f"the detector never reported {_name(item)}"
        for item in needed:
            if item.object_id not in in_map:
                return "fusion", f"{_name(item)} was detected but is not confirmed in the map"
        chosen = actual.chosen if actual else ()
        for object_id in (i for c in chosen for i in (*c.object_ids, *c.anchor_ids)):
            if object_id in self.mapped and self._stands_for(object_id) is None:
                return "fusion", f"the map's {_name(self.mapped[object_id])} is no such thing"
        picks = self._picks(actual) if actual else []
        if len(set(picks)) < len(picks):
            return "fusion", "one object is in the map twice"
        return "grounding", "all the objects were mapped, and the wrong ones chosen"

    def _picks(self, grounding: Grounding) -> list[tuple[int | None, ...]]:
        """The agent's choices, as true ids."""
        return [tuple(map(self._stands_for, c.object_ids)) for c in grounding.chosen]

    def _stands_for(self, mapped_id: int) -> int | None:
        item = self.mapped.get(mapped_id)
        return self._true_id(item.box, item.label) if item else None

    def _true_id(self, box: Box, label: str) -> int | None:
        """The true object of that name at that place."""
        fits = [
            item
            for item in self.scene.objects
            if _close(item.box, box.center)
            and any(
                max(noun_match(label, name), noun_match(name, label)) > 0
                for name in (item.label, *item.other_labels)
            )
        ]
        if not fits:
            return None
        best = max(fits, key=lambda o: (box.iou(o.box), -math.dist(box.center, o.box.center)))
        return best.object_id


def _close(box: Box, point: tuple[float, float, float]) -> bool:
    level = box.bottom - _SAME_PLACE <= point[2] <= box.top + _SAME_PLACE
    reach = math.hypot(*box.size[:2]) / 2 + _SAME_PLACE
    return (
        level
        and math.dist(box.xy, point[:2]) <= reach
        and bool(box.distance_xy(point) <= _SAME_PLACE)
    )


def _meets(part: Constraint, picks: Sequence[tuple[int | None, ...]]) -> bool:
    return any(
        len(ids) == len(part.sides) and all(i in s for i, s in zip(ids, part.sides, strict=True))
        for pick in picks
        for ids in (pick, pick[::-1])
    )


def _name(item: SceneObject) -> str:
    return f"{item.label} {item.object_id}"
