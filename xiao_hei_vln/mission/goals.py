"""Turning a choice of where to go into a path for the follower."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.grounding.solution import SURE
from xiao_hei_vln.mission.legs import leg_as_json
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.route import nearest_visit, path_to_next_step, settle
from xiao_hei_vln.mission.state import Goal, Route, Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.approach import is_worth_driving, lined_up
from xiao_hei_vln.navigation.caution import first_pause, first_unseen
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.planner import FORBIDDEN, PLANNING
from xiao_hei_vln.scene_graph import SceneObject

_LOOKING_SLACK = 0.6  # metres from a viewpoint at which the view is as good
_BEFORE_UNSEEN = 4  # points of a path, 0.2 m apart
_LIDAR_TOP = math.radians(17)  # straight ahead; the scanner is tilted, and sees higher behind


def head_for_viewpoint(
    space: Workspace, xy: Vec2, subject: SceneObject | None, headings: Sequence[float] = ()
) -> Goal | None:
    """With no `headings`, the robot turns at the end as suits the subject."""
    planner = space.planner()
    path = planner.path_to(xy)
    if path is None or planner.cost[planner.grid.index(xy)] >= FORBIDDEN:
        return None
    # Furniture may have come to light round the place. Then the look is taken from before it.
    roomy = np.flatnonzero(planner.room_at(path) >= PLANNING.clearance)
    path = path[: max(roomy, default=0) + 1]
    facing = list(headings) or ([_heading_for(subject, xy, space)] if subject else [])
    goal = _set_out(space, path, facing, _LOOKING_SLACK)
    if headings:
        goal["headings"] = [round(each, 3) for each in headings]
    return {**goal, "object_ids": [subject.object_id] if subject else []}


def turn_on(space: Workspace, goal: Goal) -> Goal:
    """The same goal, with a leg that turns on the spot to the next of its `turns`."""
    heading, *later = goal["turns"]
    leg = Leg(_serial(space), np.array([space.xy]), heading, space.keep_outs(), _LOOKING_SLACK)
    return {**goal, "turns": later, "leg": leg_as_json(leg)}


def head_for_next_step(space: Workspace, route: Route, *, only: bool = False) -> Update:
    """The goal and the route. A step that cannot be driven is skipped, to save the rest.

    With `only`, later steps are left alone: they may yet be sought.
    """
    for _ in route["picks"][:1] if only else route["picks"]:
        step = route["done"]
        if step == len(route["picks"]):
            break
        path, ids = path_to_next_step(route, space), route["picks"][step]
        if path is None:
            route = settle(route, space, space.xy, skipped=True)
            continue
        item = space.known[ids[0]] if len(ids) == 1 else None
        visit = nearest_visit(route, space, item) if item else None
        if item and visit is not None and not is_worth_driving(path, item, visit):
            route = settle(route, space, visit.tolist())
            continue
        goal: Goal = {**_set_out(space, path), "kind": "step", "object_ids": ids, "step": step}
        if item:
            goal["reach"] = round(float(item.box.distance_xy(path[-1])), 2)
        return {"goal": goal, "route": route}
    return {"goal": None, "route": route}


def _set_out(
    space: Workspace, path: np.ndarray, headings: Sequence[float] = (), slack: float = 0.15
) -> Goal:
    path = lined_up(space.planner(), path)
    x, y = (round(value, 2) for value in path[-1].tolist())
    hazards, pause = space.planner().hazards_along(path), _pause(space, path)
    if pause:
        path, headings, slack = path[: pause[0] + 1], pause[1], _LOOKING_SLACK
    first, later = next(iter(headings), None), headings[1:]
    leg = Leg(_serial(space), path, first, space.keep_outs(), slack, hazards)
    goal = Goal(
        kind="viewpoint",
        xy=[x, y],
        object_ids=[],
        step=0,
        setbacks=0,
        pausing=pause is not None,
        leg=leg_as_json(leg),
    )
    return {**goal, "turns": [round(each, 3) for each in later]} if later else goal


def _serial(space: Workspace) -> int:
    """The navigator sees only the last leg of a tick, so the tick's time tells legs apart."""
    return round(space.state["seconds"] * 100)


def _pause(space: Workspace, path: np.ndarray) -> tuple[int, list[float]] | None:
    """Where to stop and look on the way, and for a narrow camera in which directions."""
    doubtful = [part for part in space.solution.avoid if part.confidence < SURE]
    ids = {i for part in doubtful for each in part.candidates[:2] for i in each.object_ids}
    unsure = [space.known[object_id].box for object_id in ids] if doubtful else None
    floor, field = space.maps.floor, space.field_of_view
    if not field.is_narrow:
        index = first_pause(path, floor, places(space.looks), space.keep_outs(), unsure)
        return None if index is None else (index, [])
    # It faces what it drives towards, so only what lies beside a doorway can surprise it.
    index = first_pause(path, floor, places(space.looks), (), None if unsure is None else ())
    # A lidar sees the floor round the robot as it comes. A narrow camera has to face it first.
    unseen = first_unseen(path, floor)
    if unseen is not None and (index is None or unseen <= index):
        stop = max(unseen - _BEFORE_UNSEEN, 0)
        return stop, [_bearing(path[stop], path[min(unseen + 2, len(path) - 1)])]
    if index is None:
        return None
    onward = _bearing(path[index], path[index + 2])
    return index, [onward - field.stride, onward, onward + field.stride]


def _bearing(source: np.ndarray, target: np.ndarray) -> float:
    return math.atan2(target[1] - source[1], target[0] - source[0])


def _heading_for(item: SceneObject, xy: Vec2, space: Workspace) -> float:
    """Face an object. With a panorama, turn away from a high one, so that the lidar reaches it."""
    x, y, z = item.box.center
    bearing = math.atan2(y - xy[1], x - xy[0])
    too_high = math.atan2(z - space.floor_z - 0.6, math.dist(xy, (x, y))) > _LIDAR_TOP
    return bearing + math.pi if too_high and not space.field_of_view.is_narrow else bearing
