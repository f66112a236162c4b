"""A model that has been told nothing names close-ups, and the map takes what is safe to take."""

from __future__ import annotations

from typing import Any

from xiao_hei_vln.grounding.solution import SURE
from xiao_hei_vln.language.lexicon import KIND_OF, LOOSE, SAME, is_known, noun_match, standard_noun
from xiao_hei_vln.mission.state import Correction, Update, merged
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, tool
from xiao_hei_vln.tools.corrections import NO_OBJECT, tidy
from xiao_hei_vln.tools.schemas import NamePicture, NamePictures

_UNSURE = {"", "unsure", "unknown", "unclear", "not sure", "object"}
_MOST_CHARACTERS = 140


@tool(NamePicture)
def name_picture(context: ToolContext, arguments: NamePicture) -> Result:
    """Say what the pictured object is."""
    assert context.state["inspecting"] is not None
    item = context.item(context.state["inspecting"])
    return _take(context, item, arguments.label, arguments.rationale, in_doubt=True)


def _one_each(context: ToolContext, arguments: NamePictures) -> None:
    count = len(context.state["checking"])
    if not len(arguments.labels) == len(arguments.looks) == count:
        raise Refusal(f"labels and looks need {count} entries each, in the order of the letters.")


@tool(NamePictures, _one_each)
def name_pictures(context: ToolContext, arguments: NamePictures) -> Result:
    """Say what each pictured object is."""
    texts, update = [], Update()
    rows = zip(context.state["checking"], arguments.labels, arguments.looks, strict=True)
    for object_id, label, look in rows:
        so_far = ToolContext(context.space.after(update))
        text, change = _take(so_far, context.item(object_id), label, look, in_doubt=False)
        texts += [] if text.startswith("The picture") else [text]
        update = merged(update, change)
    if (held := context.state.get("held_call")) and _undermines(context, update, held["args"]):
        update["held_call"] = None
        texts.append("So your answer is not given yet. Repeat it if it still holds.")
    return " ".join(texts) or "The close-ups agree with the lists.", update


def _undermines(context: ToolContext, update: Update, answer: dict[str, Any]) -> bool:
    """Whether the check changes an object that the answer rests on, or finds it a new rival."""
    renamed = {
        each["object_id"]: each["label"]
        for each in update.get("corrections", ())
        if each["label"] != context.item(each["object_id"]).label
    }
    changed = {*renamed, *update.get("excluded", ())} - set(context.state.get("excluded", ()))
    if named := {answer["object_id"]} if "object_id" in answer else {*answer.get("object_ids", ())}:
        return bool(changed & named)
    chosen = (each for part in context.space.solution.parts for each in part.chosen)
    used = {i for each in chosen for i in (*each.object_ids, *each.anchor_ids)}
    return bool(changed & used) or any(name in context.state["labels"] for name in renamed.values())


def _take(
    context: ToolContext, item: SceneObject, label: str, look: str, *, in_doubt: bool
) -> Result:
    """The description is always kept. An unfamiliar name may be a synonym, so it needs a doubt."""
    name, subject = tidy(label), f"{item.label} {item.object_id}"
    seen_as = f"{name}: {look}"[:_MOST_CHARACTERS]
    update: Update = {"seen_as": {**context.state.get("seen_as", {}), str(item.object_id): seen_as}}

    def named(label: str | None) -> Update:
        return {**update, "corrections": [Correction(object_id=item.object_id, label=label)]}

    def contradicted(text: str, label: str | None) -> Result:
        if in_doubt or item.confidence < SURE:
            return text, named(label)
        # One close-up does not undo many sightings for good: the map outlasts the question.
        excluded = [*context.state.get("excluded", ()), item.object_id]
        return f"Ruled out {subject}, which you called {name}.", {**update, "excluded": excluded}

    kept = f"You called {item.object_id} {name}. It stays {item.label} unless you correct it."
    if name in _UNSURE:
        return f"The picture of {subject} settled nothing.", update
    if name in NO_OBJECT:
        return contradicted(f"Removed {subject}.", None)
    # A close-up cannot show that a lone sighting was placed rightly, and a fixed name confirms it.
    is_placed = item.is_confirmed or len(item.seen_from) > 1
    if not (in_doubt or is_placed):
        agrees = max(noun_match(name, item.label), noun_match(item.label, name)) >= KIND_OF
        return f"The picture shows {subject}." if agrees else kept, update
    # The question's own word for it is the one that the solver is sure to know.
    asked = max(context.state["labels"], key=lambda each: noun_match(each, name), default=name)
    if noun_match(asked, name) == SAME and noun_match(name, item.label) < KIND_OF:
        return f"Object {item.object_id}, once {item.label}, is now: {asked}.", named(asked)
    if max(noun_match(name, item.label), noun_match(item.label, name)) >= KIND_OF:
        # "Plant" confirms a potted plant, and must not cost it the name that the question uses.
        return f"The picture confirms {subject}.", named(item.label)
    if noun_match(name, item.label) >= LOOSE or not (in_doubt or is_known(standard_noun(name))):
        return kept, update
    return contradicted(f"Object {item.object_id}, once {item.label}, is now: {name}.", name)
