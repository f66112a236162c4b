"""Turning a choice of where to go into a path for the follower."""

from __future__ import annotations

import math

import numpy as np

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.mission.legs import leg_as_json
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.route import path_to_next_step, settle_for_here
from xiao_hei_vln.mission.state import Goal, Route, Update
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.caution import first_pause
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.planner import FORBIDDEN
from xiao_hei_vln.scene_graph import SceneObject

_LIDAR_TOP = math.radians(17)  # straight ahead; the scanner is tilted, and sees higher behind


def head_for_viewpoint(space: Workspace, xy: Vec2, subject: SceneObject | None) -> Goal | None:
    planner = space.planner()
    path = planner.path_to(xy)
    if path is None or planner.cost[planner.grid.index(xy)] >= FORBIDDEN:
        return None
    heading = _heading_for(subject, xy, space.floor_z) if subject else None
    goal = _set_out(space, path, heading, 0.6)
    return {**goal, "object_ids": [subject.object_id] if subject else []}


def head_for_next_step(space: Workspace, route: Route, *, insist: bool = False) -> Update:
    """The goal and the route. A step that cannot be driven is passed over, to save the rest."""
    for _ in route["picks"]:
        step = route["done"]
        if step == len(route["picks"]):
            break
        path = path_to_next_step(route, space, insist)
        if path is not None:
            goal, ids = _set_out(space, path), route["picks"][step]
            return {
                "goal": {**goal, "kind": "step", "object_ids": ids, "step": step},
                "route": route,
            }
        route = settle_for_here(route, space)
    return {"goal": None, "route": route}


def _set_out(
    space: Workspace, path: np.ndarray, heading: float | None = None, slack: float = 0.15
) -> Goal:
    doubtful = [part for part in space.solution.avoid if part.missing or part.lookalikes]
    ids = {i for part in doubtful for each in part.candidates[:2] for i in each.object_ids}
    unsure = [space.known[object_id].box for object_id in ids] if doubtful else None
    floor, looks = space.maps.floor, places(space.looks)
    pause = first_pause(path, floor, looks, space.keep_outs(), unsure)
    # The follower sees only the last leg of a tick, so the tick's time tells legs apart.
    serial = round(space.state["seconds"] * 100)
    if pause is None:
        leg = Leg(serial, path, heading, space.keep_outs(), slack)
    else:
        leg = Leg(serial, path[: pause + 1], keep_outs=space.keep_outs())
    x, y = (round(value, 2) for value in path[-1].tolist())
    return Goal(
        kind="viewpoint",
        xy=[x, y],
        object_ids=[],
        step=0,
        setbacks=0,
        insisted=False,
        pausing=pause is not None,
        leg=leg_as_json(leg),
    )


def _heading_for(item: SceneObject, xy: Vec2, floor_z: float) -> float:
    """Face a low object and turn away from a high one, so that the lidar reaches it."""
    x, y, z = item.box.center
    bearing = math.atan2(y - xy[1], x - xy[0])
    too_high = math.atan2(z - floor_z - 0.6, math.dist(xy, (x, y))) > _LIDAR_TOP
    return bearing + math.pi if too_high else bearing
