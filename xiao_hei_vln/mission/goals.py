"""Turning a choice of where to go into a path for the follower."""

from __future__ import annotations

import math

import numpy as np

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.grounding.solution import SURE
from xiao_hei_vln.mission.legs import leg_as_json
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.route import nearest_visit, path_to_next_step, settle
from xiao_hei_vln.mission.state import Goal, Route, Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.approach import is_worth_driving, lined_up
from xiao_hei_vln.navigation.caution import first_pause
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.planner import FORBIDDEN, PLANNING
from xiao_hei_vln.scene_graph import SceneObject

_LOOKING_SLACK = 0.6  # metres from a viewpoint at which the view is as good
_LIDAR_TOP = math.radians(17)  # straight ahead; the scanner is tilted, and sees higher behind


def head_for_viewpoint(
    space: Workspace, xy: Vec2, subject: SceneObject | None, heading: float | None = None
) -> Goal | None:
    """With no `heading`, the robot turns at the end as suits the subject."""
    planner = space.planner()
    path = planner.path_to(xy)
    if path is None or planner.cost[planner.grid.index(xy)] >= FORBIDDEN:
        return None
    # Furniture may have come to light round the place. Then the look is taken from before it.
    roomy = np.flatnonzero(planner.room_at(path) >= PLANNING.clearance)
    path = path[: max(roomy, default=0) + 1]
    facing = _heading_for(subject, xy, space.floor_z) if subject and heading is None else heading
    goal = _set_out(space, path, facing, _LOOKING_SLACK)
    if heading is not None:
        goal["heading"] = round(heading, 3)
    return {**goal, "object_ids": [subject.object_id] if subject else []}


def head_for_next_step(space: Workspace, route: Route) -> Update:
    """The goal and the route. A step that cannot be driven is skipped, to save the rest."""
    for _ in route["picks"]:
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
    space: Workspace, path: np.ndarray, heading: float | None = None, slack: float = 0.15
) -> Goal:
    path = lined_up(space.planner(), path)
    doubtful = [part for part in space.solution.avoid if part.confidence < SURE]
    ids = {i for part in doubtful for each in part.candidates[:2] for i in each.object_ids}
    unsure = [space.known[object_id].box for object_id in ids] if doubtful else None
    floor, looks = space.maps.floor, places(space.looks)
    pause = first_pause(path, floor, looks, space.keep_outs(), unsure)
    # The follower sees only the last leg of a tick, so the tick's time tells legs apart.
    serial = round(space.state["seconds"] * 100)
    hazards = space.planner().hazards_along(path)
    if pause is None:
        leg = Leg(serial, path, heading, space.keep_outs(), slack, hazards)
    else:
        leg = Leg(serial, path[: pause + 1], None, space.keep_outs(), _LOOKING_SLACK, hazards)
    x, y = (round(value, 2) for value in path[-1].tolist())
    return Goal(
        kind="viewpoint",
        xy=[x, y],
        object_ids=[],
        step=0,
        setbacks=0,
        pausing=pause is not None,
        leg=leg_as_json(leg),
    )


def _heading_for(item: SceneObject, xy: Vec2, floor_z: float) -> float:
    """Face a low object and turn away from a high one, so that the lidar reaches it."""
    x, y, z = item.box.center
    bearing = math.atan2(y - xy[1], x - xy[0])
    too_high = math.atan2(z - floor_z - 0.6, math.dist(xy, (x, y))) > _LIDAR_TOP
    return bearing + math.pi if too_high else bearing
