"""The second half of inspect_object: a model that has been told nothing names the picture."""

from __future__ import annotations

from xiao_hei_vln.language.lexicon import KIND_OF, LOOSE, noun_match
from xiao_hei_vln.tools.base import Result, ToolContext, run_tool, tool
from xiao_hei_vln.tools.perception import correct_object
from xiao_hei_vln.tools.schemas import NamePicture

_UNSURE = {"", "unsure", "unknown", "unclear", "not sure", "object"}


@tool(NamePicture)
def name_picture(context: ToolContext, arguments: NamePicture) -> Result:
    """Say what the pictured object is."""
    assert context.state["inspecting"] is not None
    item = context.item(context.state["inspecting"])
    name = " ".join(arguments.label.lower().split()).strip(".\"'")
    subject, likeness = f"{item.label} {item.object_id}", noun_match(name, item.label)

    def correct(label: str) -> Result:
        arguments = {"object_id": item.object_id, "label": label, "rationale": ""}
        return run_tool(correct_object, context, arguments)

    if name in _UNSURE:
        return f"The picture of {subject} settled nothing.", {}
    if likeness >= KIND_OF:
        # "Plant" confirms a potted plant, and must not cost it the name that the question uses.
        return f"The picture confirms {subject}.", correct(item.label)[1]
    if likeness >= LOOSE:
        return f"The picture of {subject} shows much the same: {name}. Nothing is changed.", {}
    return correct(name)
