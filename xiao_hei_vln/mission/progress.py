"""Between decisions: is the robot getting where it was sent, and is that still the right place?"""

from __future__ import annotations

import math

import numpy as np

from xiao_hei_vln.mission.goals import head_for_next_step, head_for_viewpoint
from xiao_hei_vln.mission.looks import LOOKS, has_looked_here
from xiao_hei_vln.mission.route import NEAR_ENOUGH, settle_for_here
from xiao_hei_vln.mission.state import Goal, Trigger, Update, merged, triggered
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.follower import Status
from xiao_hei_vln.navigation.planner import is_blocked

# A stall counts 4 and a fresh obstacle 1. At this many, a goal is given up.
_GIVE_UP = {"viewpoint": 8, "step": 24}
_WORTH_ANOTHER_TRY = 1.35


def check_progress(space: Workspace, status: Status, *, has_image: bool, now: float) -> Update:
    """Replan the goal if need be, or trigger a decision. `status` is the follower's on its leg."""
    state, goal = space.state, space.state["goal"]
    if goal is None:
        return {}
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
        stall["stall_points"] = [ahead[min(3, len(ahead) - 1)].tolist()]
    elif paused:
        if has_image and _awaits_look(space, now):
            return {}
    elif status == "driving" and not _is_outdated(goal, space, ahead):
        return {}
    setbacks = goal["setbacks"] + (0 if paused else 1 if status == "driving" else 4)
    space, goal = space.after(stall), {**goal, "setbacks": setbacks}
    if goal["kind"] == "viewpoint":
        return merged(stall, _replan_viewpoint(space, goal, now))
    return merged(stall, _replan_step(space, goal, status, now))


def _stop(trigger: Trigger, now: float) -> Update:
    return {"goal": None, **triggered(trigger, now)}


def _replan_viewpoint(space: Workspace, goal: Goal, now: float) -> Update:
    subject = space.item(goal["object_ids"][0]) if goal["object_ids"] else None
    fresh = head_for_viewpoint(space, (goal["xy"][0], goal["xy"][1]), subject)
    if fresh is None or goal["setbacks"] >= _GIVE_UP["viewpoint"]:
        return _stop(Trigger.UNREACHABLE, now)
    return {"goal": {**fresh, "setbacks": goal["setbacks"]}}


def _replan_step(space: Workspace, goal: Goal, status: Status, now: float) -> Update:
    # The robot is at the end of its path and not near enough. One try at a nook may get it there.
    short = status == "arrived" and _metres_to_step(goal, space) > _WORTH_ANOTHER_TRY
    insist = status == "driving" if goal["insisted"] else short
    update = head_for_next_step(space, space.state["route"], insist=insist)
    if (fresh := update["goal"]) is None:
        return merged(update, _stop(Trigger.STEP_MET, now))
    no_nearer = status == "arrived" and (not short or math.dist(fresh["xy"], space.xy) < 0.5)
    if (no_nearer and not insist) or goal["setbacks"] >= _GIVE_UP["step"]:
        return {"route": settle_for_here(update["route"], space), **_stop(Trigger.STEP_MET, now)}
    insisted = insist or goal["insisted"]
    return {**update, "goal": {**fresh, "setbacks": goal["setbacks"], "insisted": insisted}}


def _awaits_look(space: Workspace, now: float) -> bool:
    """A robot that cannot look drives on."""
    failed_at = space.state.get("look_failed_at")
    if failed_at and failed_at > now - 5:
        return False
    return space.state["ticks_to_settle"] == LOOKS.ticks_to_settle or not has_looked_here(space)


def _metres_to_step(goal: Goal, space: Workspace) -> float:
    """A passage that has not been crossed is never near enough."""
    item = space.item(goal["object_ids"][0]) if len(goal["object_ids"]) == 1 else None
    return float(item.box.distance_xy(space.xy)) if item else math.inf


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
    if len(ahead) > 3 and is_blocked(space.maps.floor, ahead[3:]):
        return True
    assert space.leg is not None
    for zone in space.keep_outs():
        distance = zone.place.distance_xy(ahead)
        # A doubtful one may be crossed, but only by a plan that has weighed it.
        binding = zone.certain or not any(map(zone.is_like, space.leg.keep_outs))
        if binding and distance.min() < min(zone.radius, distance[0] - 0.2):
            return goal["setbacks"] < 6  # beyond that, there is no other way
    if goal["kind"] == "step" and len(goal["object_ids"]) == 1:
        item = space.item(goal["object_ids"][0])
        drifted = item is not None and item.box.distance_xy(goal["xy"]) > NEAR_ENOUGH
        return bool(drifted) and goal["setbacks"] == 0 and len(ahead) < 12
    return False
