"""Turning a choice of where to go into a path for the follower."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from typing_extensions import TypedDict

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.navigation.follower import Leg
from xiao_hei_vln.navigation.planner import FORBIDDEN
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.tools.route import Route, path_to_next_step, settle_for_here
from xiao_hei_vln.tools.workspace import Workspace

Update = dict[str, Any]

_LIDAR_TOP = math.radians(17)  # straight ahead; the scanner is tilted, and sees higher behind


class Goal(TypedDict):
    """Where the robot is driving. `object_ids` is what it will look at, or the step's objects."""

    kind: Literal["viewpoint", "step"]
    xy: list[float]
    object_ids: list[int]
    step: int
    setbacks: int
    insisted: bool


def head_for_viewpoint(space: Workspace, xy: Vec2, subject: SceneObject | None) -> Goal | None:
    planner = space.planner()
    path = planner.path_to(xy)
    if path is None or planner.cost[planner.grid.index(xy)] >= FORBIDDEN:
        return None
    _set_leg(space, path, _heading_for(subject, xy, space.floor_z) if subject else None, 0.6)
    ids = [subject.object_id] if subject else []
    return Goal(kind="viewpoint", xy=_end(path), object_ids=ids, step=0, setbacks=0, insisted=False)


def head_for_next_step(space: Workspace, route: Route, *, insist: bool = False) -> Update:
    """The goal and the route. A step that cannot be driven is passed over, to save the rest."""
    for _ in route["picks"]:
        step = route["done"]
        if step == len(route["picks"]):
            break
        path = path_to_next_step(route, space, insist)
        if path is not None:
            _set_leg(space, path)
            ids = route["picks"][step]
            goal = Goal(
                kind="step", xy=_end(path), object_ids=ids, step=step, setbacks=0, insisted=False
            )
            return {"goal": goal, "route": route}
        route = settle_for_here(route, space)
    return {**halt(space), "route": route}


def halt(space: Workspace) -> Update:
    _set_leg(space, np.empty((0, 2)))
    return {"goal": None}


def _set_leg(
    space: Workspace, path: np.ndarray, heading: float | None = None, slack: float = 0.15
) -> None:
    serial = space.leg.serial + 1 if space.leg else 1
    space.leg = Leg(serial, path, heading, space.keep_outs(), slack)


def _end(path: np.ndarray) -> list[float]:
    return [round(value, 2) for value in path[-1].tolist()]


def _heading_for(item: SceneObject, xy: Vec2, floor_z: float) -> float:
    """Face a low object and turn away from a high one, so that the lidar reaches it."""
    x, y, z = item.box.center
    bearing = math.atan2(y - xy[1], x - xy[0])
    too_high = math.atan2(z - floor_z - 0.6, math.dist(xy, (x, y))) > _LIDAR_TOP
    return bearing + math.pi if too_high else bearing
