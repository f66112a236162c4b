"""An instruction's route: which object each step means, and how far the robot has come."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.grounding.solution import Grounding
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.state import Route
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.approach import in_view_of, path_near, path_through
from xiao_hei_vln.navigation.zones import Gap
from xiao_hei_vln.scene_graph import SceneObject

# A step counts within 1.5 m of the true footprint. The rest is room for error in the box.
NEAR_ENOUGH = 1.2
_STAND_OFF = 0.85
_TIE = 0.93


def new_route(steps: int) -> Route:
    return Route(picks=[[]] * steps, pinned=[[]] * steps, closest=[[]] * steps, done=0)


def refresh(route: Route, space: Workspace) -> Route:
    """Choose the objects again, and judge the whole track by them.

    Nothing is ticked off for good: if a step turns out to mean another object, it is undone.
    """
    choices = zip(space.solution.steps, route["pinned"], route["picks"], strict=True)
    picks = [
        _alive(pinned, space) or _pick(part, _alive(before, space))
        for part, pinned, before in choices
    ]
    fresh: Route = {**route, "picks": picks}
    return {**fresh, "done": _steps_done(fresh, space)}


def _alive(ids: Sequence[float], space: Workspace) -> list[int]:
    items = [space.item(int(object_id)) for object_id in ids]
    alive = list(dict.fromkeys(item.object_id for item in items if item))
    return alive if len(alive) == len(ids) else []


def _pick(part: Grounding, before: list[int]) -> list[int]:
    """The best reading, unless the earlier pick is about as good: the route must not flicker."""
    if not part.candidates:
        return []
    best = part.candidates[0]
    tied = [list(each.object_ids) for each in part.candidates if each.score >= _TIE * best.score]
    return before if before in tied else list(best.object_ids)


def _steps_done(route: Route, space: Workspace) -> int:
    assert space.task is not None
    track, start = places([*space.track, space.xy]), 0
    for index, (step, ids) in enumerate(zip(space.task.steps, route["picks"], strict=True)):
        if step.kind == "stop" and index == len(route["picks"]) - 1:
            start = len(track) - 1
        met = _first_meeting([space.known[i] for i in ids], track[start:], space)
        closest = route["closest"][index]
        if met is None and closest and _alive(closest[2:], space) == ids:
            met = _first(np.hypot(*(track[start:] - closest[:2]).T) < 0.5)
        if met is None:
            return index
        start += met
    return len(route["picks"])


def _first_meeting(items: list[SceneObject], track: np.ndarray, space: Workspace) -> int | None:
    if len(items) == 2:
        return Gap(items[0].box.xy, items[1].box.xy).first_crossing(track)
    if not items:
        return None
    near = items[0].box.distance_xy(track) <= NEAR_ENOUGH
    near[near] = in_view_of(items[0], track[near], space.maps.floor)  # not from the next room
    return _first(near)


def _first(hits: np.ndarray) -> int | None:
    return int(hits.argmax()) if hits.any() else None


def settle_for_here(route: Route, space: Workspace) -> Route:
    """Count the next step as met where the robot stands, since it can do no better."""
    step, closest = route["done"], list(route["closest"])
    closest[step] = [round(space.xy[0], 2), round(space.xy[1], 2), *route["picks"][step]]
    return refresh({**route, "closest": closest}, space)


def path_to_next_step(route: Route, space: Workspace, insist: bool) -> np.ndarray | None:
    items = [space.known[object_id] for object_id in route["picks"][route["done"]]]
    if len(items) == 2:
        return path_through(space.planner(), Gap(items[0].box.xy, items[1].box.xy))
    return path_near(space.planner(), items[0], _STAND_OFF, insist=insist) if items else None
