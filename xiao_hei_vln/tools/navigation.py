"""Tools that move the robot. They take ids, since models cannot judge coordinates."""

from __future__ import annotations

from xiao_hei_vln.mission.goals import head_for_next_step, head_for_viewpoint
from xiao_hei_vln.mission.route import Route, refresh
from xiao_hei_vln.navigation.approach import path_near
from xiao_hei_vln.navigation.planner import path_length
from xiao_hei_vln.tools.base import Bench, Refusal, Result, names_an_object, tool
from xiao_hei_vln.tools.schemas import AboutObject, FollowRoute, GoToViewpoint


def _is_on_offer(bench: Bench, arguments: GoToViewpoint) -> None:
    if not 1 <= arguments.viewpoint_id <= len(bench.space.views):
        raise Refusal(f"viewpoint_id must be from 1 to {len(bench.space.views)}.")


def _driving(bench: Bench) -> str:
    assert bench.space.leg is not None
    return f"Driving {path_length(bench.space.leg.path):.1f} m"


@tool(GoToViewpoint, _is_on_offer)
def go_to_viewpoint(bench: Bench, arguments: GoToViewpoint) -> Result:
    """Drive to a listed viewpoint and look from there."""
    view = bench.space.views[arguments.viewpoint_id - 1]
    bench.space.tried.append(view.xy)
    goal = head_for_viewpoint(bench.space, view.xy, view.subject)
    if goal is None:
        return "That viewpoint cannot be reached.", {}
    return f"{_driving(bench)} for {view.purpose}.", {"goal": goal}


@tool(AboutObject, names_an_object)
def approach_object(bench: Bench, arguments: AboutObject) -> Result:
    """Drive up to an object for a close look."""
    item = bench.item(arguments.object_id)
    path = path_near(bench.space.planner(), item, stand_off=1.2)
    goal = None if path is None else head_for_viewpoint(bench.space, tuple(path[-1]), item)
    if goal is None:
        return f"There is no way to {item.label} {item.object_id}.", {}
    return f"{_driving(bench)} to {item.label} {item.object_id}.", {"goal": goal}


def _pins(bench: Bench, arguments: FollowRoute) -> list[list[int]]:
    """The policy's ids, step by step, where they differ from what was marked."""
    route: Route = bench.state["route"]
    assert bench.space.task is not None
    widths = [2 if step.kind == "between" else 1 for step in bench.space.task.steps]
    if not arguments.object_ids:
        return route["pinned"]
    if len(arguments.object_ids) != sum(widths):
        raise Refusal(f"object_ids needs {sum(widths)} ids, for every step in order, or none.")
    ids = iter(bench.item(object_id).object_id for object_id in arguments.object_ids)
    given = [[next(ids) for _ in range(width)] for width in widths]
    if any(len(set(step)) < len(step) for step in given):
        raise Refusal("A passage needs two different objects.")
    return [
        pinned if set(step) == set(picked) else step
        for step, picked, pinned in zip(given, route["picks"], route["pinned"], strict=True)
    ]


@tool(FollowRoute, _pins)
def follow_route(bench: Bench, arguments: FollowRoute) -> Result:
    """Drive the remaining steps in order, clear of the keep-outs."""
    before: Route = bench.state["route"]
    route = refresh({**before, "pinned": _pins(bench, arguments)}, bench.space)
    update = head_for_next_step(bench.space, route)
    if update["goal"] is None:
        return "No step is left that can be driven.", update
    return f"{_driving(bench)} to step {update['goal']['step'] + 1}.", update
