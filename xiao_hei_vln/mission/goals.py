"""Turning a choice of where to go into a path for the follower."""

from __future__ import annotations

import math
from typing import Any, Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.mission.route import Route, path_to_next_step, settle_for_here
from xiao_hei_vln.mission.workspace import Workspace, places
from xiao_hei_vln.navigation.caution import first_pause
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.planner import FORBIDDEN
from xiao_hei_vln.scene_graph import SceneObject

Update = dict[str, Any]

_LIDAR_TOP = math.radians(17)  # straight ahead; the scanner is tilted, and sees higher behind


class Goal(TypedDict):
    """Where the robot is driving.

    Attributes:
        object_ids: What it will look at, or the step's objects.
        pausing: The leg ends early, for a look. The robot then goes on with no new decision.
    """

    kind: Literal["viewpoint", "step"]
    xy: list[float]
    object_ids: list[int]
    step: int
    setbacks: int
    insisted: bool
    pausing: NotRequired[bool]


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
            about = {"kind": "step", "object_ids": route["picks"][step], "step": step}
            return {"goal": {**_set_out(space, path), **about}, "route": route}
        route = settle_for_here(route, space)
    return {**halt(space), "route": route}


def halt(space: Workspace) -> Update:
    _set_leg(space, np.empty((0, 2)))
    return {"goal": None}


def _set_out(
    space: Workspace, path: np.ndarray, heading: float | None = None, slack: float = 0.15
) -> Goal:
    doubtful = [part for part in space.solution.avoid if part.missing or part.lookalikes]
    ids = {i for part in doubtful for each in part.candidates[:2] for i in each.object_ids}
    unsure = [space.known[object_id].box for object_id in ids] if doubtful else None
    floor, looks = space.maps.floor, places(space.looks)
    pause = first_pause(path, floor, looks, space.keep_outs(), unsure)
    if pause is None:
        _set_leg(space, path, heading, slack)
    else:
        _set_leg(space, path[: pause + 1])
    x, y = (round(value, 2) for value in path[-1].tolist())
    return Goal(
        kind="viewpoint",
        xy=[x, y],
        object_ids=[],
        step=0,
        setbacks=0,
        insisted=False,
        pausing=pause is not None,
    )


def _set_leg(
    space: Workspace, path: np.ndarray, heading: float | None = None, slack: float = 0.15
) -> None:
    serial = space.leg.serial + 1 if space.leg else 1
    space.leg = Leg(serial, path, heading, space.keep_outs(), slack)


def _heading_for(item: SceneObject, xy: Vec2, floor_z: float) -> float:
    """Face a low object and turn away from a high one, so that the lidar reaches it."""
    x, y, z = item.box.center
    bearing = math.atan2(y - xy[1], x - xy[0])
    too_high = math.atan2(z - floor_z - 0.6, math.dist(xy, (x, y))) > _LIDAR_TOP
    return bearing + math.pi if too_high else bearing
