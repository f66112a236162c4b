"""Tools that take a place in a picture, in thousandths of its width and height."""

from __future__ import annotations

import math

import numpy as np

from xiao_hei_vln.exploration.vocabulary import MAX_LABELS
from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.mission.goals import head_for_viewpoint
from xiao_hei_vln.mission.looks import LOOKS
from xiao_hei_vln.mission.pointing import (
    MAP_SHARE,
    MapFrame,
    bearing_to,
    layout_of,
    place_in_view,
    standing_place,
)
from xiao_hei_vln.mission.state import Correction, Goal, Update
from xiao_hei_vln.perception.mosaic import FIELD_OF_VIEW, TileBox
from xiao_hei_vln.perception.panorama import VERTICAL_FIELD, pixels_to_rays
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, tool
from xiao_hei_vln.tools.corrections import NO_OBJECT, tidy
from xiao_hei_vln.tools.navigation import driving
from xiao_hei_vln.tools.schemas import SCALE, GoToPoint, PointAtObject, ZoomIn

_NARROWEST = 20.0  # degrees; a narrower picture is all blur
_NO_PICTURE = "There is no picture to point into."


def _is_a_box(_: ToolContext, arguments: PointAtObject | ZoomIn) -> None:
    sides = (arguments.left, arguments.right), (arguments.top, arguments.bottom)
    if not all(0 <= low < high <= SCALE for low, high in sides):
        raise Refusal(f"Give left < right and top < bottom, from 0 to {SCALE} across picture 1.")


def _located(context: ToolContext, arguments: PointAtObject | ZoomIn) -> TileBox:
    sides = arguments.left, arguments.top, arguments.right, arguments.bottom
    x1, y1, x2, y2 = (side / SCALE for side in sides)
    return layout_of(context.space).locate((x1, y1, x2, y2), "", 1.0)


def _is_an_object(context: ToolContext, arguments: PointAtObject) -> None:
    if tidy(arguments.label) in NO_OBJECT:
        raise Refusal("label must name the object.")
    _is_a_box(context, arguments)


@tool(PointAtObject, _is_an_object)
def point_at_object(context: ToolContext, arguments: PointAtObject) -> Result:
    """Map an object that has no id. Box it tightly, from 0 to 1000 across all of picture 1."""
    seen, label = context.space.observations, tidy(arguments.label)
    if seen.shot is None:
        return _NO_PICTURE, {}
    bbox = [round(value, 1) for value in _located(context, arguments).panorama_box]
    correction = Correction(label=label, bbox=bbox, stamp=seen.shot.frame.header.seconds)
    if (object_id := seen.id_if_placed(correction)) is None:
        return f"The {label} could not be placed. Box more of it, or go nearer.", {}
    update: Update = {
        "corrections": [correction],
        "marked": [object_id, *context.state.get("marked", ())],
    }
    if label not in context.state["labels"] and len(context.state["labels"]) < MAX_LABELS:
        update["labels"] = [*context.state["labels"], label]  # so that later looks refine its box
    known = ", which was mapped already" if object_id in seen.known else ""
    return f"The {label} is id {object_id}{known}.", update


@tool(ZoomIn, _is_a_box)
def zoom_in(context: ToolContext, arguments: ZoomIn) -> Result:
    """Enlarge a box of picture 1, 0 to 1000. At a view's top edge it also shows what is higher."""
    if context.state.get("zoom") and arguments.right - arguments.left > 0.95 * SCALE:
        return "Picture 1 is the whole view again.", {"zoom": None}
    spot = _located(context, arguments)
    x1, y1, x2, y2 = spot.panorama_box
    yaw, top = _angles((x1 + x2) / 2, y1)
    bottom, limit = _angles(x1, y2)[1], math.degrees(VERTICAL_FIELD) / 2
    top, bottom = limit if spot.cut[1] else top, -limit if spot.cut[3] else bottom
    width = (_angles(x1, y1)[0] - _angles(x2, y1)[0]) % 360
    fov = min(max(1.1 * width, 1.1 * (top - bottom), _NARROWEST), FIELD_OF_VIEW)
    zoom = [round(value, 1) for value in (yaw, (top + bottom) / 2, fov)]
    return f"Picture 1 now shows {fov:.0f} degrees of that part.", {"zoom": zoom}


def _angles(u: float, v: float) -> tuple[float, float]:
    """Degrees to the left, and up."""
    x, y, z = pixels_to_rays(u, v).tolist()
    return math.degrees(math.atan2(y, x)), math.degrees(math.asin(z))


def _goal(context: ToolContext, arguments: GoToPoint) -> Goal | None:
    """None if there is no geometry to go by, as in a frozen case."""
    right = round(SCALE * MAP_SHARE) if arguments.picture == 2 else SCALE
    if not (
        arguments.picture in (1, 2) and 0 <= arguments.x <= right and 0 <= arguments.y <= SCALE
    ):
        on_map = f"On the map x is at most {SCALE * MAP_SHARE:.0f}."
        raise Refusal(f"picture is 1 or 2, and x and y run from 0 to {SCALE}. {on_map}")
    space, shot = context.space, context.space.observations.shot
    if shot is None or space.pose is None:
        return None
    across, down = arguments.x / right, arguments.y / SCALE
    target: Vec2 = place_in_view(space, shot, across, down)
    if arguments.picture == 2:
        target = tuple(MapFrame.of(space).to_floor(np.array([across, down])).tolist())
    place = standing_place(space, target)
    heading, field = bearing_to(space.xy, target), space.field_of_view
    goal = place and head_for_viewpoint(space, place, None, [heading])
    is_a_turn = not field.repeats(space.pose.yaw, heading)
    if not goal or (math.dist(goal["xy"], space.xy) < LOOKS.same_place and not is_a_turn):
        raise Refusal("The robot can get no nearer to that. Mark seen floor that is farther off.")
    return goal


@tool(GoToPoint, _goal)
def go_to_point(context: ToolContext, arguments: GoToPoint) -> Result:
    """Drive to a spot in picture 1 or 2 and look. x and y run 0 to 1000 across all the picture."""
    if (goal := _goal(context, arguments)) is None:
        return _NO_PICTURE, {}
    return f"{driving(goal)} to the nearest floor there.", {"goal": goal}
