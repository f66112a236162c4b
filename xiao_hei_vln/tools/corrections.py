"""Tools with which a model mends what the detector got wrong."""

from __future__ import annotations

from rapidfuzz import fuzz, process, utils

from xiao_hei_vln.mission.state import Correction, Update, Verdict
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, names_an_object, tool
from xiao_hei_vln.tools.schemas import CorrectObject, ExcludeObjects, JudgeObjects, MergeObjects

NO_OBJECT = {"", "none", "nothing", "no object", "null"}
_ALIKE = 85  # of 100, between two wordings of one condition
_FARTHEST_PIECES = 1.5  # metres between two boxes of one object


def tidy(label: str) -> str:
    return " ".join(label.lower().split()).strip(".\"'")


@tool(CorrectObject, names_an_object)
def correct_object(context: ToolContext, arguments: CorrectObject) -> Result:
    """Confirm or change an object's label, or remove a false object."""
    item, label = context.item(arguments.object_id), tidy(arguments.label)
    if label in NO_OBJECT:
        text, name = f"Removed {item.label} {item.object_id}.", None
    else:
        text, name = f"Object {item.object_id} is now: {label}.", label
    excluded = [i for i in context.state.get("excluded", ()) if context.space.item(i) is not item]
    correction = Correction(object_id=item.object_id, label=name)
    return text, {"corrections": [correction], "excluded": excluded}


def _named(context: ToolContext, arguments: ExcludeObjects | JudgeObjects) -> list[int]:
    return list(dict.fromkeys(context.item(i).object_id for i in arguments.object_ids))


@tool(ExcludeObjects, _named)
def exclude_objects(context: ToolContext, arguments: ExcludeObjects) -> Result:
    """Rule out objects that the question does not mean."""
    ids = _named(context, arguments)
    excluded = list(dict.fromkeys([*context.state.get("excluded", ()), *ids]))
    return f"Ruled out {', '.join(map(str, ids))}.", {"excluded": excluded}


def _are_two(context: ToolContext, arguments: MergeObjects) -> None:
    if context.item(arguments.first_id) is context.item(arguments.second_id):
        raise Refusal("Give two different ids from the list.")


@tool(MergeObjects, _are_two)
def merge_objects(context: ToolContext, arguments: MergeObjects) -> Result:
    """Make one object of two ids that show the same thing."""
    first, second = context.item(arguments.first_id), context.item(arguments.second_id)
    pair = f"{first.object_id} and {second.object_id}"
    if (gap := first.box.footprint.distance(second.box.footprint)) > _FARTHEST_PIECES:
        return f"{pair} are {gap:.1f} m apart, so they stay two. One may be misplaced.", {}
    correction = Correction(object_id=first.object_id, same_as=second.object_id)
    kept = min(first.object_id, second.object_id)
    return f"{pair} are now one, with id {kept}.", {"corrections": [correction]}


def _condition(context: ToolContext, arguments: JudgeObjects) -> str:
    """The question's own wording of what the model means."""
    _named(context, arguments)
    conditions = context.space.conditions()
    said = utils.default_process(arguments.words)
    best = process.extractOne(said, conditions, scorer=fuzz.token_set_ratio, score_cutoff=_ALIKE)
    if best is None or said.startswith("not ") != best[0].startswith("not "):
        raise Refusal(f"words must be one of: {'; '.join(conditions) or 'none is left to judge'}.")
    return said if said in conditions else best[0]


@tool(JudgeObjects, _condition)
def judge_objects(context: ToolContext, arguments: JudgeObjects) -> Result:
    """Say whether words of the question, such as a colour or "on the bed", hold for objects."""
    ids, words = _named(context, arguments), _condition(context, arguments)
    verdicts = [Verdict(object_id=i, words=words, holds=arguments.holds) for i in ids]
    update: Update = {"verdicts": [*context.state.get("verdicts", ()), *verdicts]}
    if arguments.holds:  # whoever sees that a pillow is red has also seen the pillow
        update["corrections"] = [Correction(object_id=i, label=context.item(i).label) for i in ids]
    return "Noted beside the measurements.", update
