"""Scenes, cases and answers as the outlines and the words of a report."""

from __future__ import annotations

from xiao_hei_vln.evals.core.answers import constraints
from xiao_hei_vln.evals.core.report.model import Role, Shape
from xiao_hei_vln.evals.core.scoring import answer_box
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.messages import NumericalResponse, ObjectReferenceResponse, VLMOutput
from xiao_hei_vln.scenes.scene import Case, Scene

# Beyond this many scenes, cases go without a plan, so that the page stays of a size that opens.
MAX_PLANS = 100
KIND_NAMES = {
    "numerical": "count",
    "object_reference": "reference",
    "instruction_following": "instruction",
}


class Plans(dict[str, list[Shape]]):
    """Each scene is drawn once, however many cases it has."""

    def add(self, scene: Scene) -> str | None:
        # Rows may give one name to different object lists.
        ends = [(item.object_id, item.box) for item in scene.objects[:1] + scene.objects[-1:]]
        key = f"{scene.name} {len(scene.objects)} {ends}"
        if key not in self and len(self) < MAX_PLANS:
            self[key] = [
                _outline("wall" if item.label == "wall" else "object", item.box, item.label)
                for item in scene.objects
                if item.label not in ("floor", "ceiling")
            ]
        return key if key in self else None


def right_objects(case: Case, scene: Scene) -> list[Shape]:
    roles: dict[int, Role] = {}
    if case.type == "object_reference":
        roles[case.answer["object_id"]] = "target"
    elif case.type == "instruction_following":
        steps, avoid = constraints(case.answer)
        roles |= {object_id: "avoid" for part in avoid for object_id in part.object_ids}
        roles |= {object_id: "target" for part in steps for object_id in part.object_ids}
    return [
        _outline(roles[item.object_id], item.box, f"{item.label} {item.object_id}")
        for item in scene.objects
        if item.object_id in roles
    ]


def answered_box(answer: VLMOutput | None) -> list[Shape]:
    box = answer_box(answer)
    return [_outline("answer", box, describe_answer(answer))] if box else []


def describe_answer(answer: VLMOutput | None) -> str:
    if isinstance(answer, NumericalResponse):
        return str(answer.value)
    if isinstance(answer, ObjectReferenceResponse):
        centre = ", ".join(f"{value:.2f}" for value in answer.center.as_tuple())
        size = " x ".join(f"{value:.2f}" for value in answer.size.as_tuple())
        return f"{answer.label} {answer.object_id} at ({centre}), {size} m"
    return "a route" if answer else "none"


def describe_key(case: Case) -> str:
    if case.type == "numerical":
        return str(case.answer)
    if case.type == "object_reference":
        return f"{case.answer.get('label', '')} {case.answer['object_id']}".strip()
    steps, avoid = constraints(case.answer)
    return "; ".join([s.describe() for s in steps] + [f"avoid {a.describe()}" for a in avoid])


def _outline(role: Role, box: Box, label: str) -> Shape:
    return Shape(role=role, points=box.corners_xy.tolist(), label=label)
