"""Tools that read and mend the object map."""

from __future__ import annotations

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.grounding.solve import ground
from xiao_hei_vln.language.parse import parse_phrase
from xiao_hei_vln.language.task import Phrase
from xiao_hei_vln.mission.interest import MAX_LABELS
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, names_an_object, tool
from xiao_hei_vln.tools.schemas import AboutObject, AddLabels, CorrectObject, SearchObjects

_NO_OBJECT = {"none", "nothing", "no object", "null"}


def _phrase(_: ToolContext, arguments: SearchObjects) -> Phrase:
    try:
        return parse_phrase(arguments.phrase)
    except InputError as error:
        raise Refusal(str(error)) from None


@tool(SearchObjects, _phrase)
def search_objects(context: ToolContext, arguments: SearchObjects) -> Result:
    """List the mapped objects that fit a phrase."""
    space = context.space
    found = ground(_phrase(context, arguments), list(space.known.values()), floor_z=space.floor_z)
    rows = [
        f"{space.known[c.object_ids[0]].label} {c.object_ids[0]} (fit {c.score:.2f}) {c.why}"
        for c in found.candidates[:5]
    ]
    if found.missing:
        rows.append(f"not seen, or not among the detector's labels: {', '.join(found.missing)}")
    return "; ".join(rows) or "Nothing fits.", {}


def _all_labels(context: ToolContext, arguments: AddLabels) -> list[str]:
    added = [" ".join(label.lower().split()) for label in arguments.labels]
    labels = list(dict.fromkeys(filter(None, [*context.state["labels"], *added])))
    if len(labels) > MAX_LABELS:
        raise Refusal(f"The detector takes at most {MAX_LABELS} labels.")
    return labels


@tool(AddLabels, _all_labels)
def add_labels(context: ToolContext, arguments: AddLabels) -> Result:
    """Have the detector look for more nouns, such as another name for a missing object."""
    labels = _all_labels(context, arguments)
    return f"Looking for: {', '.join(labels)}.", {"labels": labels, "look_again": True}


@tool(AboutObject, names_an_object)
def inspect_object(context: ToolContext, arguments: AboutObject) -> Result:
    """Check what a doubtful object is, from its picture."""
    item = context.item(arguments.object_id)
    size = " x ".join(f"{length:.2f}" for length in item.box.size)
    height = item.box.bottom - context.space.floor_z
    # No label: a model that is told what to expect in a picture agrees (docs/agent.md).
    text = (
        f"Object {item.object_id} is {size} m, {height:.2f} m above "
        f"the floor, and was seen from {len(item.seen_from)} places."
    )
    return text, {"inspecting": item.object_id}


@tool(CorrectObject, names_an_object)
def correct_object(context: ToolContext, arguments: CorrectObject) -> Result:
    """Rename an object, or remove a false one."""
    item, label = context.item(arguments.object_id), " ".join(arguments.label.lower().split())
    if not label or label in _NO_OBJECT:
        text, name = f"Removed {item.label} {item.object_id}.", None
    else:
        text, name = f"Object {item.object_id} is now: {label}.", label
    return text, {"corrections": [{"object_id": item.object_id, "label": name}]}
