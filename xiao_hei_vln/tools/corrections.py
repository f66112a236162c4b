"""Tools with which a model mends what the detector got wrong."""

from __future__ import annotations

from xiao_hei_vln.exploration.vocabulary import MAX_LABELS
from xiao_hei_vln.mission.state import Correction, Update
from xiao_hei_vln.perception.mosaic import SURROUND
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, names_an_object, tool
from xiao_hei_vln.tools.schemas import CorrectObject, ExcludeObjects, MergeObjects, PointAtObject

NO_OBJECT = {"", "none", "nothing", "no object", "null"}
SCALE = 1000  # of a picture's width and height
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


def _named(context: ToolContext, arguments: ExcludeObjects) -> list[int]:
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
    return f"{pair} are now one.", {"corrections": [correction]}


def _is_a_box(_: ToolContext, arguments: PointAtObject) -> None:
    if tidy(arguments.label) in NO_OBJECT:
        raise Refusal("label must name the object.")
    sides = (arguments.left, arguments.right), (arguments.top, arguments.bottom)
    if not all(0 <= low < high <= SCALE for low, high in sides):
        raise Refusal(f"Give left < right and top < bottom, from 0 to {SCALE} across picture 1.")


@tool(PointAtObject, _is_a_box)
def point_at_object(context: ToolContext, arguments: PointAtObject) -> Result:
    """Map an object that has no id. Box it tightly, from 0 to 1000 across all of picture 1."""
    shot, label = context.space.observations.shot, tidy(arguments.label)
    if shot is None:
        return "There is no picture to point into.", {}
    sides = arguments.left, arguments.top, arguments.right, arguments.bottom
    x1, y1, x2, y2 = (side / SCALE for side in sides)
    bbox = [round(value, 1) for value in SURROUND.locate((x1, y1, x2, y2), label, 1).panorama_box]
    update: Update = {
        "corrections": [Correction(label=label, bbox=bbox, stamp=shot.frame.header.seconds)]
    }
    if label not in context.state["labels"] and len(context.state["labels"]) < MAX_LABELS:
        update["labels"] = [*context.state["labels"], label]  # so that later looks refine its box
    return f"The lidar places the {label} on the map.", update
