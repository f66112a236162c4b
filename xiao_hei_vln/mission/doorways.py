"""Going back to a blocked doorway, for as long as the answer may lie behind it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.grounding.solution import SURE
from xiao_hei_vln.mission.failures import noted
from xiao_hei_vln.mission.goals import head_for_viewpoint
from xiao_hei_vln.mission.state import Doorway, Goal, Trigger, Update, merged
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.closures import Closure, find_closures
from xiao_hei_vln.navigation.planner import FORBIDDEN, PLANNING


@dataclass(frozen=True)
class DoorwayConfig:
    """Lengths are in metres.

    Attributes:
        same: Two closures this near are one doorway.
        watch_from: How far from a shut doorway the robot waits. The lidar sees its floor there.
        wait_seconds: It then moves at least `shift`, for another view of that floor.
        most_passes: How often it sets out for the far side while the map shows a way.
        round_spacing: Between the places of a last round.
        round_seconds: The stay at each, in which a door that has opened fades from the map.
    """

    same: float = 1.2
    watch_from: float = 2.0
    wait_seconds: float = 10.0
    shift: float = 1.3
    most_passes: int = 3
    round_spacing: float = 2.5
    round_seconds: float = 3.0


DOORWAYS = DoorwayConfig()


def _closures(space: Workspace) -> list[Closure]:
    return space.memo.get(
        "closures",
        lambda: find_closures(space.maps.floor, space.xy),
        same=(space.observations, space.pose),
        equal=space.state.get("seconds"),
    )


def note_doorways(space: Workspace, now: float) -> Update:
    """Remember each doorway that is shut now. One that the robot has passed since is forgotten."""
    shut, before = _closures(space), space.state.get("doorways", [])
    doorways = [
        door
        for door in before
        if all(math.dist(door["beyond"], xy) > DOORWAYS.same for xy in space.track[door["track"] :])
    ]
    for closure in shut:
        if all(math.dist(closure.xy, door["xy"]) > DOORWAYS.same for door in doorways):
            xy, beyond = np.round([closure.xy, closure.beyond], 2).tolist()
            doorways.append(Doorway(xy=xy, beyond=beyond, track=len(space.track), passes=0))
    places = " and ".join("({:.1f}, {:.1f})".format(*closure.xy) for closure in shut)
    update = noted(space.state, {"doorway": f"at {places}" if shut else None}, now)
    return update if doorways == before else {**update, "doorways": doorways}


def is_step_cut_off(space: Workspace) -> bool:
    """Whether the next step's objects lie behind a doorway that is shut, with no way round."""
    route = space.state["route"]
    ids = route["picks"][route["done"]] if route["done"] < len(route["picks"]) else []
    boxes = [item.box for object_id in ids if (item := space.item(object_id))]
    return any(
        closure.cuts_off(box) and space.planner().path_to(closure.beyond) is None
        for box in boxes
        for closure in _closures(space)
    )


def try_doorway_again(space: Workspace, now: float) -> Update:
    """A drive through a doorway that has opened, or a wait before one that has not.

    Empty if there is none, or if nothing behind it could change the answer.
    """
    doorways = [d for d in space.state.get("doorways", ()) if d["passes"] < DOORWAYS.most_passes]
    if not doorways or not _is_incomplete(space):
        return {}
    for door in doorways:
        if goal := head_for_viewpoint(space, (door["beyond"][0], door["beyond"][1]), None):
            return _set_out(space, {**door, "passes": door["passes"] + 1}, goal)
    shut = [c.xy for c in _closures(space)]
    for door in doorways:
        if any(math.dist(door["xy"], xy) <= DOORWAYS.same for xy in shut):
            if now - door.get("waited_at", -math.inf) > 2 * DOORWAYS.wait_seconds and (
                math.dist(space.xy, door["xy"]) < DOORWAYS.watch_from + DOORWAYS.shift
            ):
                return _wait(space, door, now)
            goal = _watching_place(space, door)
            return _set_out(space, door, goal) if goal else _wait(space, door, now)
    return {}


def go_round_again(space: Workspace, now: float) -> Update:
    """Once, if a noun was never seen: a door that was shut from the first passed for a wall."""
    solution, done = space.solution, space.state["route"]["done"]
    needed = [solution.target] if solution.target else solution.steps[done : done + 1]
    if not any(part.missing for part in needed):
        return {}
    places = space.state.get("last_round")
    if places is not None and space.state["trigger"] == Trigger.ARRIVED:
        if space.state.get("wait_until", -math.inf) < space.state["triggered_at"]:
            return {"wait_until": round(now + DOORWAYS.round_seconds, 2)}
    elif places is None:
        places = []
        for xy in space.looks:
            if all(math.dist(xy, other) > DOORWAYS.round_spacing for other in (space.xy, *places)):
                places.append([round(value, 2) for value in xy])
    places = sorted(places, key=lambda xy: math.dist(xy, space.xy))
    for index, (x, y) in enumerate(places):
        if goal := head_for_viewpoint(space, (x, y), None):
            return {"goal": goal, "trigger": None, "last_round": places[index + 1 :]}
    return {}


def _is_incomplete(space: Workspace) -> bool:
    solution, route = space.solution, space.state["route"]
    if target := solution.target:
        return bool(target.missing or target.open_ended or target.confidence < SURE)
    ahead = solution.steps[route["done"] : route["done"] + 1]
    in_doubt = any(part.missing or not part.candidates or part.open_ended for part in ahead)
    return in_doubt or is_step_cut_off(space)


def _watching_place(space: Workspace, door: Doorway) -> Goal | None:
    planner = space.planner()
    fit = planner.open & (planner.cost < FORBIDDEN) & (planner.clearance >= PLANNING.clearance)
    places, room = planner.grid.centers(np.argwhere(fit)), planner.clearance[fit]
    misfit = abs(np.hypot(*(places - door["xy"]).T) - DOORWAYS.watch_from) - room.clip(0, 1)
    misfit[np.hypot(*(places - space.xy).T) < DOORWAYS.shift] = np.inf
    for index in np.argsort(misfit, kind="stable")[: min(200, np.isfinite(misfit).sum())]:
        place, away = places[index], places[index] - door["xy"]
        before_door = door["xy"] + away * 0.4 / max(np.hypot(*away), 0.4)
        if not space.maps.floor.walled_off(place, before_door) and (
            goal := head_for_viewpoint(space, (place[0], place[1]), None)
        ):
            return {**goal, "leg": {**goal["leg"], "heading": math.atan2(-away[1], -away[0])}}
    return None


def _set_out(space: Workspace, door: Doorway, goal: Goal) -> Update:
    return merged(_to_the_back(space, door), {"goal": goal, "trigger": None})


def _wait(space: Workspace, door: Doorway, now: float) -> Update:
    wait: Update = {"goal": None, "wait_until": round(now + DOORWAYS.wait_seconds, 2)}
    return merged(_to_the_back(space, {**door, "waited_at": round(now, 2)}), wait)


def _to_the_back(space: Workspace, door: Doorway) -> Update:
    """Several doorways take turns."""
    others = [each for each in space.state["doorways"] if each["xy"] != door["xy"]]
    return {"doorways": [*others, door]}
