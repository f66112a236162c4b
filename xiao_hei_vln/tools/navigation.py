"""Tools that move the robot to something that has an id."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.exploration.offers import closer_view
from xiao_hei_vln.mission.goals import head_for_next_step, head_for_viewpoint
from xiao_hei_vln.mission.route import refresh
from xiao_hei_vln.mission.state import Goal, Route, Update
from xiao_hei_vln.navigation.planner import path_length
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, names_an_object, tool
from xiao_hei_vln.tools.schemas import AboutObject, FollowRoute, GoToViewpoint

TOUR = 0  # the viewpoint id that leaves the choice of the next few to the robot


def _is_on_offer(context: ToolContext, arguments: GoToViewpoint) -> None:
    if not (
        context.state["viewpoints"]
        and TOUR <= arguments.viewpoint_id <= len(context.state["viewpoints"])
    ):
        most = len(context.state["viewpoints"])
        raise Refusal(f"viewpoint_id must be from 1 to {most}, or {TOUR} for a tour.")


def driving(goal: Goal) -> str:
    return f"Driving {path_length(np.array(goal['leg']['path'])):.1f} m"


@tool(GoToViewpoint, _is_on_offer)
def go_to_viewpoint(context: ToolContext, arguments: GoToViewpoint) -> Result:
    """Drive to a listed viewpoint and look."""
    offer = context.state["viewpoints"][max(arguments.viewpoint_id, 1) - 1]
    update: Update = {"tried": [*context.state.get("tried", ()), offer["xy"]]}
    subject = None if offer["object_id"] is None else context.space.item(offer["object_id"])
    (x, y), headings = offer["xy"], offer.get("headings", ())
    goal = head_for_viewpoint(context.space, (x, y), subject, headings)
    if goal is None:
        return "That viewpoint cannot be reached.", update
    return f"{driving(goal)} for {offer['purpose']}.", {**update, "goal": goal}


@tool(AboutObject, names_an_object)
def approach_object(context: ToolContext, arguments: AboutObject) -> Result:
    """Drive to where an object shows best, from a new side."""
    item = context.item(arguments.object_id)
    place = closer_view(context.space, item)
    if not (goal := place and head_for_viewpoint(context.space, place, item)):
        return f"No place within reach shows {item.label} {item.object_id} better.", {}
    return f"{driving(goal)} to {item.label} {item.object_id}.", {"goal": goal}


def _pins(context: ToolContext, arguments: FollowRoute) -> list[list[int]]:
    """The policy's ids, step by step, where they differ from what was marked."""
    route: Route = context.state["route"]
    assert context.space.task is not None
    widths = [2 if step.kind == "between" else 1 for step in context.space.task.steps]
    if not arguments.object_ids:
        return route["pinned"]
    given = by_step(arguments.object_ids, widths, route["done"])
    pins = list(route["pinned"])
    for step, ids in given.items():
        named = [context.item(object_id).object_id for object_id in ids]
        if len(set(named)) < len(named):
            raise Refusal("A passage needs two different objects.")
        if set(named) != set(route["picks"][step]):
            pins[step] = named
    return pins


def by_step(ids: Sequence[int], widths: Sequence[int], done: int) -> dict[int, list[int]]:
    """A route's ids by the index of their step. They start at the next, unless all are given."""
    first, left, steps = 0 if len(ids) == sum(widths) else done, list(ids), {}
    for step, width in list(enumerate(widths))[first:]:
        if len(left) < width:
            break
        steps[step], left = left[:width], left[width:]
    if left:
        raise Refusal(
            f"object_ids takes at most {sum(widths[done:])} ids: one for each step that is left, "
            "and two for a passage."
        )
    return steps


@tool(FollowRoute, _pins)
def follow_route(context: ToolContext, arguments: FollowRoute) -> Result:
    """Drive the remaining steps in order, clear of the keep-outs. You are asked again on news."""
    before: Route = context.state["route"]
    route = refresh({**before, "pinned": _pins(context, arguments)}, context.space)
    update = head_for_next_step(context.space, route)
    update["agreed"] = update["route"]["picks"]
    update["named"] = [item.object_id for item in map(context.item, arguments.object_ids)]
    if (goal := update["goal"]) is None:
        return "No step is left that can be driven.", update
    return f"{driving(goal)} to step {goal['step'] + 1}.", update
