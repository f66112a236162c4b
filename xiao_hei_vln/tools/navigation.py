"""Tools that move the robot. They take ids, since models cannot judge coordinates."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.mission.goals import head_for_next_step, head_for_viewpoint
from xiao_hei_vln.mission.route import refresh
from xiao_hei_vln.mission.state import Goal, Route, Update
from xiao_hei_vln.navigation.approach import path_near
from xiao_hei_vln.navigation.planner import path_length
from xiao_hei_vln.tools.base import Refusal, Result, ToolContext, names_an_object, tool
from xiao_hei_vln.tools.schemas import AboutObject, FollowRoute, GoToViewpoint


def _is_on_offer(context: ToolContext, arguments: GoToViewpoint) -> None:
    if not 1 <= arguments.viewpoint_id <= len(context.state["viewpoints"]):
        raise Refusal(f"viewpoint_id must be from 1 to {len(context.state['viewpoints'])}.")


def _driving(goal: Goal) -> str:
    return f"Driving {path_length(np.array(goal['leg']['path'])):.1f} m"


@tool(GoToViewpoint, _is_on_offer)
def go_to_viewpoint(context: ToolContext, arguments: GoToViewpoint) -> Result:
    """Drive to a listed viewpoint and look from there."""
    offer = context.state["viewpoints"][arguments.viewpoint_id - 1]
    update: Update = {"tried": [*context.state.get("tried", ()), offer["xy"]]}
    subject = None if offer["object_id"] is None else context.space.item(offer["object_id"])
    goal = head_for_viewpoint(context.space, (offer["xy"][0], offer["xy"][1]), subject)
    if goal is None:
        return "That viewpoint cannot be reached.", update
    return f"{_driving(goal)} for {offer['purpose']}.", {**update, "goal": goal}


@tool(AboutObject, names_an_object)
def approach_object(context: ToolContext, arguments: AboutObject) -> Result:
    """Drive up to an object for a close look."""
    item = context.item(arguments.object_id)
    path = path_near(context.space.planner(), item, stand_off=1.2)
    goal = None if path is None else head_for_viewpoint(context.space, tuple(path[-1]), item)
    if goal is None:
        return f"There is no way to {item.label} {item.object_id}.", {}
    return f"{_driving(goal)} to {item.label} {item.object_id}.", {"goal": goal}


def _pins(context: ToolContext, arguments: FollowRoute) -> list[list[int]]:
    """The policy's ids, step by step, where they differ from what was marked."""
    route: Route = context.state["route"]
    assert context.space.task is not None
    widths = [2 if step.kind == "between" else 1 for step in context.space.task.steps]
    if not arguments.object_ids:
        return route["pinned"]
    if len(arguments.object_ids) != sum(widths):
        raise Refusal(f"object_ids needs {sum(widths)} ids, for every step in order, or none.")
    ids = iter(context.item(object_id).object_id for object_id in arguments.object_ids)
    given = [[next(ids) for _ in range(width)] for width in widths]
    if any(len(set(step)) < len(step) for step in given):
        raise Refusal("A passage needs two different objects.")
    return [
        pinned if set(step) == set(picked) else step
        for step, picked, pinned in zip(given, route["picks"], route["pinned"], strict=True)
    ]


@tool(FollowRoute, _pins)
def follow_route(context: ToolContext, arguments: FollowRoute) -> Result:
    """Drive the remaining steps in order, clear of the keep-outs."""
    before: Route = context.state["route"]
    route = refresh({**before, "pinned": _pins(context, arguments)}, context.space)
    update = head_for_next_step(context.space, route)
    if (goal := update["goal"]) is None:
        return "No step is left that can be driven.", update
    return f"{_driving(goal)} to step {goal['step'] + 1}.", update
