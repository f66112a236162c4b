"""What the rules score on the cases: the mark that a model has to beat."""

from __future__ import annotations

from collections.abc import Sequence

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.regression.points import Point
from xiao_hei_vln.evals.regression.trials import Results, Trial
from xiao_hei_vln.language.parse import parse_question
from xiao_hei_vln.models.receipts import Receipt, Status
from xiao_hei_vln.models.request import ToolCall
from xiao_hei_vln.policy import rules
from xiao_hei_vln.policy.checks import refusal
from xiao_hei_vln.policy.reading import task_arguments

RULES = "the rules"


def examine_rules(points: Sequence[Point]) -> Results:
    return Results({point.id: [_trial(point)] for point in points})


def _trial(point: Point) -> Trial:
    call = _call(point)
    if call and refusal(call, point.situation):
        call = None
    status: Status = "accepted" if call else "needs_revision"
    receipt = Receipt(model=RULES, system="", user="", call=call, status=status)
    return Trial(receipt, point.accepts(call))


def _call(point: Point) -> ToolCall | None:
    situation = point.situation
    if situation is None:
        try:
            return ToolCall("set_task", task_arguments(parse_question(point.question)))
        except InputError:
            return None
    if point.tools != [situation.naming_tool]:
        return rules.decide(situation)
    # The rules see no picture, so to them an object is what the detector has called it.
    options = [*situation.others, *(o for part in situation.parts for o in part.options)]
    label_of = {option.ids[0]: option.label for option in options}
    if situation.inspecting is not None:
        label = label_of.get(situation.inspecting, "unsure")
        return ToolCall("name_picture", {"label": label, "rationale": ""})
    labels = [label_of.get(object_id, "unsure") for object_id in situation.checking]
    return ToolCall("name_pictures", {"labels": labels, "looks": labels, "rationale": ""})
