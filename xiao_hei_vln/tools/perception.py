"""Tools that read the object map."""

from __future__ import annotations

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.exploration.vocabulary import MAX_LABELS
from xiao_hei_vln.language.parse import parse_phrase
from xiao_hei_vln.language.task import Phrase, Task
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, names_an_object, tool
from xiao_hei_vln.tools.schemas import AboutObject, AddLabels, SearchObjects

_MOST_FOUND = 4


def _phrase(_: ToolContext, arguments: SearchObjects) -> Phrase:
    try:
        return parse_phrase(arguments.phrase)
    except InputError as error:
        raise Refusal(str(error)) from None


@tool(SearchObjects, _phrase)
def search_objects(context: ToolContext, arguments: SearchObjects) -> Result:
    """List and picture the mapped objects that fit a phrase."""
    phrase = _phrase(context, arguments)
    task = Task(kind="numerical" if phrase.plural else "object_reference", target=phrase)
    # A view of its own, so that the question's solution stays as it is.
    space = Workspace(context.space.observations, {"task": task.model_dump(mode="json")})
    found = space.solution.target
    assert found is not None
    best = [(space.known[c.object_ids[0]], c) for c in found.candidates[:_MOST_FOUND]]
    rows = [
        f"{item.label} {item.object_id} (fit {c.score:.2f}, "
        f"{item.box.distance_xy(space.xy):.1f} m away) {c.why}"
        for item, c in best
    ]
    if found.missing:
        rows.append(f"not seen, or not among the detector's labels: {', '.join(found.missing)}")
    return "; ".join(rows) or "Nothing fits.", {"marked": [item.object_id for item, _ in best]}


def _all_labels(context: ToolContext, arguments: AddLabels) -> list[str]:
    added = [" ".join(label.lower().split()) for label in arguments.labels]
    labels = list(dict.fromkeys(filter(None, [*context.state["labels"], *added])))
    if len(labels) > MAX_LABELS:
        raise Refusal(f"The detector takes at most {MAX_LABELS} labels.")
    return labels


@tool(AddLabels, _all_labels)
def add_labels(context: ToolContext, arguments: AddLabels) -> Result:
    """Have the detector look for more nouns, such as other names for a missing one."""
    labels = _all_labels(context, arguments)
    return f"Looking for: {', '.join(labels)}.", {"labels": labels, "look_again": True}


@tool(AboutObject, names_an_object)
def inspect_object(context: ToolContext, arguments: AboutObject) -> Result:
    """See an object larger, from two sides."""
    item = context.item(arguments.object_id)
    size = " x ".join(f"{length:.2f}" for length in item.box.size)
    height = item.box.bottom - context.space.floor_z
    # No label: a model that is told what to expect in a picture agrees.
    text = (
        f"Object {item.object_id} is {size} m, {height:.2f} m above "
        f"the floor, and was seen from {len(item.seen_from)} places."
    )
    return text, {"inspecting": item.object_id}
