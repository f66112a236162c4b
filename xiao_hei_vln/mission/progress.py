"""Between decisions: is the robot getting where it was sent, and is that still the right place?"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.mission.doorways import is_step_cut_off
from xiao_hei_vln.mission.goals import head_for_next_step, head_for_viewpoint, turn_on
from xiao_hei_vln.mission.looks import LOOKS, has_looked_here
from xiao_hei_vln.mission.route import nearest_so_far, settle, settled_stop
from xiao_hei_vln.mission.state import Goal, Route, Trigger, Update, merged, triggered
from xiao_hei_vln.mission.watchdog import is_hopeless, is_overdue, replanned
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.follower import FOLLOWING, Status
from xiao_hei_vln.navigation.planner import is_blocked, path_length


@dataclass(frozen=True)
class ReplanConfig:
    """A setback is a fresh obstacle on the path, and a `stall` counts as several.

    Attributes:
        viewpoint_setbacks, step_setbacks: At this many, the goal is given up.
        fine_setbacks: From this many on, only an obstacle is a reason to plan again.
        retries: How often a step is tried again from another side, if the robot came short.
        in_sight: Metres before the end of a long path at which its approach is planned afresh,
            since the floor round the object has been seen by then.
    """

    stall: int = 4
    viewpoint_setbacks: int = 8
    step_setbacks: int = 28
    fine_setbacks: int = 8
    retries: int = 2
    in_sight: float = 3.5


REPLANNING = ReplanConfig()


def check_progress(space: Workspace, status: Status, *, has_image: bool, now: float) -> Update:
    """Replan the goal if need be, or trigger a decision. `status` is the follower's on its leg."""
    state, goal = space.state, space.state["goal"]
    if goal is None:
        return {}
    if is_overdue(state):
        return _change_plan(space, goal, now)
    if status == "arrived" and goal.get("turns"):
        # No decision waits on this look, so its boxes can be fitted during the turn.
        is_looking = has_image and _awaits_look(space, until_fitted=False)
        return {} if is_looking else {"goal": turn_on(space, goal)}
    paused = status == "arrived" and goal["pausing"]
    if paused:
        status = "driving"

    has_news = evidence(space) != state["evidence_at_decision"]
    if goal["kind"] == "step":
        route = state["route"]
        last = route["done"] == len(route["picks"])
        if route["done"] > goal["step"] and (not last or status != "driving"):
            return _stop(Trigger.STEP_MET, now) if last else triggered(Trigger.STEP_MET, now)
        if has_news:
            return triggered(Trigger.ROUTE_CHANGED, now)
    elif status == "arrived":
        return _stop(Trigger.ARRIVED, now)
    elif has_news:
        return triggered(Trigger.NEW_EVIDENCE, now)

    ahead = _path_ahead(space)
    stall: Update = {}
    if status == "stalled":
        stall = {"stall_points": [_stall_point(ahead)], **replanned(state)}
    elif paused:
        if has_image and _awaits_look(space):
            return {}
    elif status == "driving" and not _is_outdated(goal, space, ahead):
        return {}
    setbacks = goal["setbacks"] + (0 if paused else 1 if status == "driving" else REPLANNING.stall)
    space, goal = space.after(stall), {**goal, "setbacks": setbacks}
    if goal["kind"] == "viewpoint":
        return merged(stall, _replan_viewpoint(space, goal, now))
    return merged(stall, _replan_step(space, goal, status, path_length(ahead), now))


def _change_plan(space: Workspace, goal: Goal, now: float) -> Update:
    """The robot gets nowhere, and the follower has reported no stall. It counts as one."""
    ahead = _path_ahead(space)
    stall: Update = {"stall_points": [_stall_point(ahead)], **replanned(space.state)}
    setbacks = goal["setbacks"] + REPLANNING.stall
    if is_hopeless(space.state):
        setbacks = REPLANNING.step_setbacks
    space, goal = space.after(stall), {**goal, "setbacks": setbacks}
    if goal["kind"] == "viewpoint":
        update = _replan_viewpoint(space, goal, now)
    else:
        update = _replan_step(space, goal, "stalled", path_length(ahead), now)
    if fresh := update.get("goal"):  # a leg that may end short could end where the robot stands
        update["goal"] = {**fresh, "leg": {**fresh["leg"], "slack": FOLLOWING.least_step}}
    return merged(stall, update)


def _stop(trigger: Trigger, now: float) -> Update:
    return {"goal": None, **triggered(trigger, now)}


def _replan_viewpoint(space: Workspace, goal: Goal, now: float) -> Update:
    subject = space.item(goal["object_ids"][0]) if goal["object_ids"] else None
    fresh = head_for_viewpoint(
        space, (goal["xy"][0], goal["xy"][1]), subject, goal.get("headings", ())
    )
    if fresh is None or goal["setbacks"] >= REPLANNING.viewpoint_setbacks:
        return _stop(Trigger.UNREACHABLE, now)
    return {"goal": {**fresh, "setbacks": goal["setbacks"]}}


def _replan_step(space: Workspace, goal: Goal, status: Status, left: float, now: float) -> Update:
    """`left` is how much of the leg was not driven."""
    if not space.state.get("exhausted") and is_step_cut_off(space):
        return _stop(Trigger.UNREACHABLE, now)
    if space.state["route"]["done"] > goal["step"]:
        return _stop(Trigger.STEP_MET, now)
    came_short = status != "driving" and not goal["pausing"] and left < FOLLOWING.astray
    retries = goal.get("retries", 0) + came_short
    update = head_for_next_step(space, space.state["route"], only=True)
    route, fresh = update["route"], update["goal"]
    if fresh is None or route["done"] > goal["step"]:
        return {"route": route, **_stop(Trigger.STEP_MET, now)}
    if retries > REPLANNING.retries or goal["setbacks"] >= REPLANNING.step_setbacks:
        if back := _back_to_nearest(space, route, goal):
            return back
        as_near_as_can_be = came_short and len(goal["object_ids"]) == 1
        route = settle(route, space, space.xy, skipped=not as_near_as_can_be)
        return {"route": route, **_stop(Trigger.STEP_MET, now)}
    return {**update, "goal": {**fresh, "setbacks": goal["setbacks"], "retries": retries}}


def _back_to_nearest(space: Workspace, route: Route, goal: Goal) -> Update:
    """A try from another side may fail farther off than the one before it ended."""
    item = space.item(goal["object_ids"][0]) if "reach" in goal else None
    if item is None or settled_stop(route, space):
        return {}
    nearest = nearest_so_far(route, space, item)
    if nearest is None:
        return {}
    update = head_for_next_step(space, settle(route, space, nearest.tolist()))
    if update["goal"] is None or update["goal"]["step"] != goal["step"]:
        return {}
    return {**update, "goal": {**update["goal"], "retries": REPLANNING.retries}}


def _stall_point(ahead: np.ndarray) -> list[float]:
    return ahead[min(3, len(ahead) - 1)].round(2).tolist()


def _awaits_look(space: Workspace, *, until_fitted: bool = True) -> bool:
    """A robot that cannot look drives on."""
    if space.observations.in_flight:
        return True
    if space.state.get("outage"):
        return False
    is_fresh = space.state["ticks_to_settle"] == LOOKS.ticks_to_settle
    return (until_fitted and is_fresh) or not has_looked_here(space)


def evidence(space: Workspace) -> list[str]:
    """What a decision rests on, coarse enough that only real news changes it."""
    state, goal = space.state, space.state.get("goal")
    if goal and goal["kind"] == "step":
        return [f"step {ids}" for ids in state["route"]["picks"][: goal["step"] + 1]]
    solution = space.solution
    needed = solution.steps[: state["route"]["done"] + 1] or solution.parts
    searching = any(part.missing for part in needed)
    return ["searching" if searching else "all nouns found"]


def _path_ahead(space: Workspace) -> np.ndarray:
    assert space.leg is not None
    path = space.leg.path
    return path[np.hypot(*(path - space.xy).T).argmin() :]


def _is_outdated(goal: Goal, space: Workspace, ahead: np.ndarray) -> bool:
    """Whether the maps have changed against the path since it was planned."""
    if len(ahead) > 3 and is_blocked(space.maps.floor, ahead[3:], space.furniture()):
        return True
    assert space.leg is not None
    for zone in space.keep_outs():
        distance = zone.place.distance_xy(ahead)
        # A doubtful one may be crossed, but only by a plan that has weighed it.
        binding = zone.certain or not any(map(zone.is_like, space.leg.keep_outs))
        if binding and distance.min() < min(zone.radius, distance[0] - 0.2):
            return goal["setbacks"] < REPLANNING.fine_setbacks  # beyond that, there is no other way
    item = space.item(goal["object_ids"][0]) if "reach" in goal else None
    if item is None or goal["pausing"] or goal["setbacks"] >= REPLANNING.fine_setbacks:
        return False
    left, whole = path_length(ahead), path_length(space.leg.path)
    moved = abs(item.box.distance_xy(goal["xy"]) - goal["reach"]) > FOLLOWING.least_step
    return left < REPLANNING.in_sight and (bool(moved) or whole > 1.5 * REPLANNING.in_sight)
