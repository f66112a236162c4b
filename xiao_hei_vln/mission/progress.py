"""Between decisions: is the robot getting where it was sent, and is that still the right place?"""

from __future__ import annotations

import math

import numpy as np

from xiao_hei_vln.graph.context import Context
from xiao_hei_vln.graph.perceive import JUST_LOOKED, has_looked_here
from xiao_hei_vln.graph.state import State
from xiao_hei_vln.mission.goals import Goal, Update, halt, head_for_next_step, head_for_viewpoint
from xiao_hei_vln.mission.route import NEAR_ENOUGH, settle_for_here
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.planner import is_blocked

STEP_MET = "a step has been met"
# A stall counts 4 and a fresh obstacle 1. At this many, a goal is given up.
_GIVE_UP = {"viewpoint": 8, "step": 24}
_WORTH_ANOTHER_TRY = 1.35


def check_progress(state: State, context: Context) -> Update:
    """Replan the current goal if need be, or set `due` to the reason for a decision."""
    space, goal = context.space, state["goal"]
    if goal is None or space.leg is None:
        return {}
    status = context.tick.status if context.tick.leg == space.leg.serial else "driving"

    def due(reason: str, update: Update | None = None) -> Update:
        return {
            **(halt(space) if update is None else update),
            "due": reason,
            "due_at": context.now(),
        }

    route, paused = state["route"], status == "arrived" and goal.get("pausing")
    if paused:
        status = "driving"
    if goal["kind"] == "step":
        last = route["done"] == len(route["picks"])
        if route["done"] > goal["step"] and (not last or status != "driving"):
            return due(STEP_MET, None if last else {})
        if basis(state, space) != state["basis"]:
            return due("the route's objects have changed", {})
    elif status == "arrived":
        return due("the viewpoint is reached")
    elif basis(state, space) != state["basis"]:
        return due("new evidence", {})

    ahead = _path_ahead(space)
    if status == "stalled":
        x, y = ahead[min(3, len(ahead) - 1)].tolist()
        space.add_snag((x, y))
    elif paused:
        if _awaits_look(state, context):
            return {}
    elif status == "driving" and not _is_outdated(goal, space, ahead):
        return {}
    setbacks = goal["setbacks"] + (0 if paused else 1 if status == "driving" else 4)

    if goal["kind"] == "viewpoint":
        subject = space.item(goal["object_ids"][0]) if goal["object_ids"] else None
        fresh = head_for_viewpoint(space, (goal["xy"][0], goal["xy"][1]), subject)
        if fresh is None or setbacks >= _GIVE_UP["viewpoint"]:
            return due("the viewpoint cannot be reached")
        return {"goal": {**fresh, "setbacks": setbacks}}

    # The robot is at the end of its path and not near enough. One try at a nook may get it there.
    short = status == "arrived" and _metres_to_step(goal, space) > _WORTH_ANOTHER_TRY
    insist = status == "driving" if goal["insisted"] else short
    update = head_for_next_step(space, route, insist=insist)
    if update["goal"] is None:
        return due(STEP_MET, update)
    no_nearer = status == "arrived" and (
        not short or math.dist(update["goal"]["xy"], space.xy) < 0.5
    )
    if (no_nearer and not insist) or setbacks >= _GIVE_UP["step"]:
        return due(STEP_MET, {**halt(space), "route": settle_for_here(update["route"], space)})
    retried = {"setbacks": setbacks, "insisted": insist or goal["insisted"]}
    return {**update, "goal": {**update["goal"], **retried}}


def _awaits_look(state: State, context: Context) -> bool:
    """A robot that cannot look drives on."""
    space, failed_at = context.space, context.look_failed_at
    if context.tick.snapshots[-1].image is None or (failed_at and failed_at > context.now() - 5):
        return False
    return state["digesting"] == JUST_LOOKED or not has_looked_here(space)


def _metres_to_step(goal: Goal, space: Workspace) -> float:
    """A passage that has not been crossed is never near enough."""
    item = space.item(goal["object_ids"][0]) if len(goal["object_ids"]) == 1 else None
    return float(item.box.distance_xy(space.xy)) if item else math.inf


def basis(state: State, space: Workspace) -> list[str]:
    """What a decision rests on, coarse enough that only real news changes it."""
    goal = state.get("goal")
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
