"""Which tools a decision is offered. Live runs and `eval prompts` both ask here."""

from __future__ import annotations

from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.tools.registry import ANSWERING, LOOKING

_NEED_EYES = ("go_to_point", "zoom_in", "inspect_object", "judge_objects", "point_at_object")
_NEED_AN_ID = ("approach_object", "inspect_object", "correct_object", "exclude_objects")


def tools_for(situation: Situation, *, sees: bool) -> list[str]:
    """The answer, and whatever else could act now. Every tool costs tokens and invites a slip."""
    ids = situation.listed_ids() if situation.object_ids is None else situation.object_ids
    withheld = set() if sees else set(_NEED_EYES)
    if not situation.viewpoints:
        withheld.add("go_to_viewpoint")
    if not ids:
        withheld.update(_NEED_AN_ID, ["search_objects"])
    if not (ids and situation.conditions):
        withheld.add("judge_objects")
    if len(ids) < 2:
        withheld.add("merge_objects")
    if any(part.role == "step" and not part.done for part in situation.parts):
        withheld.add("finish_route")
    elif situation.exhausted:
        withheld.add("follow_route")
    tools = [*([] if situation.exhausted else LOOKING), *ANSWERING[situation.kind]]
    return [each.name for each in tools if each.name not in withheld]
