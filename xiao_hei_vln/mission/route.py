"""An instruction's route: which object each step means, and how far the robot has come."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.grounding.solution import NO_FIT, Grounding
from xiao_hei_vln.mission.keep_outs import is_broken, is_located
from xiao_hei_vln.mission.observations import places
from xiao_hei_vln.mission.stand_ins import stand_ins
from xiao_hei_vln.mission.state import Route
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.approach import APPROACH, in_view_of, path_near, path_through
from xiao_hei_vln.navigation.converter import REACHED_RADIUS
from xiao_hei_vln.navigation.follower import FOLLOWING
from xiao_hei_vln.navigation.zones import Gap
from xiao_hei_vln.scene_graph import SceneObject


@dataclass(frozen=True)
class RouteConfig:
    """Nobody knows how near the organisers' scorer asks, so a step is met as near as can be.

    Attributes:
        beside: The robot can come no nearer to anything than this many metres.
        tie: An earlier pick stands while it scores this share of the best.
        least_fit: A doubtful object that scores less is not driven to, even as a guess.
    """

    beside: float = APPROACH.clearance + FOLLOWING.least_step
    tie: float = 0.93
    least_fit: float = 0.03


ROUTES = RouteConfig()


def new_route(steps: int) -> Route:
    blank: list[list] = [[]] * steps
    return Route(picks=blank, pinned=blank, closest=blank, done=0, skipped=[], stand_ins=[])


def refresh(route: Route, space: Workspace) -> Route:
    """Choose the objects again, and judge the whole track by them.

    Nothing is ticked off for good: if a step turns out to mean another object, it is undone.
    """
    picks, substituted = [], []
    for index, (part, instead) in enumerate(
        zip(space.solution.steps, _stand_ins(space), strict=True)
    ):
        pinned = _alive(route["pinned"][index], space)
        picks.append(pinned or instead or _pick(part, route["picks"][index], space))
        substituted += [index] if instead and not pinned else []
    fresh: Route = {**route, "picks": picks, "stand_ins": substituted}
    meetings = _meetings(fresh, space)
    settled = [index for index, (_, truly) in enumerate(meetings) if not truly]
    skipped = [
        index for index in route.get("skipped", ()) if index in settled or index >= len(meetings)
    ]
    return {**fresh, "done": len(meetings), "skipped": skipped}


def _stand_ins(space: Workspace) -> list[list[int]]:
    steps = zip(space.task.steps if space.task else (), space.solution.steps, strict=True)
    return space.memo.get(
        "stand_ins", lambda: [stand_ins(*each, space) for each in steps], same=(space.solution,)
    )


def _alive(ids: Sequence[float], space: Workspace) -> list[int]:
    items = [space.item(int(object_id)) for object_id in ids]
    alive = list(dict.fromkeys(item.object_id for item in items if item))
    return alive if len(alive) == len(ids) else []


def _pick(part: Grounding, before: Sequence[int], space: Workspace) -> list[int]:
    """The best reading, unless the earlier pick is about as good: the route must not flicker."""
    if not part.candidates:
        return []
    best, before = part.candidates[0], _alive(before, space)
    is_sure = all(space.known[object_id].is_confirmed for object_id in best.object_ids)
    if best.score < ROUTES.least_fit and not (is_sure and best.score > 0):
        return []
    tied = [list(c.object_ids) for c in part.candidates if c.score >= ROUTES.tie * best.score]
    return before if before in tied else list(best.object_ids)


def _track(space: Workspace) -> np.ndarray:
    return places([*space.track, space.xy])


def _is_the_stop(index: int, space: Workspace) -> bool:
    assert space.task is not None
    return index == len(space.task.steps) - 1 and space.task.steps[index].kind == "stop"


def _meetings(route: Route, space: Workspace) -> list[tuple[int, bool]]:
    """For each step met in order: where on the track, and whether without being settled for."""
    track, start = _track(space), 0
    meetings = []
    for index, (ids, closest) in enumerate(zip(route["picks"], route["closest"], strict=True)):
        start = len(track) - 1 if _is_the_stop(index, space) else start
        truly = _first_meeting([space.known[i] for i in ids], track[start:], space)
        settled = None
        if closest and _alive(closest[2:], space) == ids:
            settled = _first(np.hypot(*(track[start:] - closest[:2]).T) < REACHED_RADIUS)
        if truly is None and settled is None:
            break
        start += min(each for each in (truly, settled) if each is not None)
        meetings.append((start, truly is not None))
    return meetings


def met_at(route: Route, space: Workspace, step: int, ids: Sequence[int], start: int) -> int | None:
    """Where on the track, from `start` on, a step is met if it means these objects."""
    if set(ids) == set(route["picks"][step]) and step not in route.get("skipped", ()):
        meetings = _meetings(route, space)  # it may have been met as near as the floor allows
        if step < len(meetings) and meetings[step][0] >= start:
            return meetings[step][0]
    track = _track(space)
    start = len(track) - 1 if _is_the_stop(step, space) else start
    first = _first_meeting([space.known[i] for i in ids], track[start:], space)
    return None if first is None else start + first


def _first_meeting(items: list[SceneObject], track: np.ndarray, space: Workspace) -> int | None:
    if len(items) == 2:
        return Gap(items[0].box.xy, items[1].box.xy).first_crossing(track)
    if not items:
        return None
    reach = FOLLOWING.least_step if items[0].is_place else ROUTES.beside
    near = items[0].box.distance_xy(track) <= reach
    near[near] = in_view_of(items[0], track[near], space.maps.floor)  # not from the next room
    return _first(near)


def _first(hits: np.ndarray) -> int | None:
    return int(hits.argmax()) if hits.any() else None


def settle(route: Route, space: Workspace, xy: Sequence[float], *, skipped: bool = False) -> Route:
    """Move on from the next step: it is met at `xy`, as near as the floor allows, or `skipped`."""
    step, closest = route["done"], list(route["closest"])
    closest[step] = [round(float(xy[0]), 2), round(float(xy[1]), 2), *route["picks"][step]]
    others = [index for index in route.get("skipped", ()) if index != step]
    return refresh({**route, "closest": closest, "skipped": others + [step] * skipped}, space)


def path_to_next_step(route: Route, space: Workspace) -> np.ndarray | None:
    items = [space.known[object_id] for object_id in route["picks"][route["done"]]]
    if len(items) == 2:
        return path_through(space.planner(), Gap(items[0].box.xy, items[1].box.xy))
    if items and (place := settled_stop(route, space)):
        return space.planner().path_to(place)
    return path_near(space.planner(), items[0]) if items else None


def settled_stop(route: Route, space: Workspace) -> list[float] | None:
    """If the next step is the stop: the place that earlier tries found to be the nearest."""
    step = route["done"]
    closest = route["closest"][step]
    holds = _is_the_stop(step, space) and _alive(closest[2:], space) == route["picks"][step]
    return closest[:2] if closest and holds and step not in route.get("skipped", ()) else None


def nearest_visit(route: Route, space: Workspace, item: SceneObject) -> np.ndarray | None:
    """The nearest place to the next step's object that counts. For the stop, that is here."""
    if _is_the_stop(route["done"], space):
        return _nearest(_track(space)[-1:], space, item)
    return nearest_so_far(route, space, item)


def nearest_so_far(route: Route, space: Workspace, item: SceneObject) -> np.ndarray | None:
    """Where the track has come nearest to the next step's object, since the step before."""
    meetings = _meetings(route, space)
    return _nearest(_track(space)[meetings[-1][0] if meetings else 0 :], space, item)


def _nearest(track: np.ndarray, space: Workspace, item: SceneObject) -> np.ndarray | None:
    track = track[np.argsort(item.box.distance_xy(track), kind="stable")[:20]]
    return next(iter(track[in_view_of(item, track, space.maps.floor)]), None)


def skipped_steps(route: Route) -> list[int]:
    return [index for index in route.get("skipped", ()) if index < route["done"]]


def shortcomings(space: Workspace) -> list[str]:
    """A sentence for each step or keep-out that was not driven as the instruction put it."""
    route, steps = space.state.get("route"), space.task.steps if space.task else []
    sentences = []
    for index, step in enumerate(steps if route else ()):
        assert route is not None
        items = [item for i in route["picks"][index] if (item := space.item(i))]
        if index in skipped_steps(route):
            cause = "no way to it was found" if items else "it was never seen"
            sentences.append(f"Skipped step {index + 1} ({step.describe()}): {cause}.")
        elif index in route.get("stand_ins", ()) and index < route["done"]:
            names = " and ".join(f"{item.label} {item.object_id}" for item in items)
            sentences.append(
                f"The object of step {index + 1} ({step.describe()}) was never seen, "
                f"so the robot went to {names}."
            )
        elif index < route["done"] and (cause := _why_a_guess(space.solution.steps[index])):
            sentences.append(f"Step {index + 1} ({step.describe()}) is a guess: {cause}.")
    sentences += [f"Did not keep out ({words})." for words in broken_keep_outs(space)]
    for step, part in zip(
        space.task.avoid if space.task else (), space.solution.avoid, strict=True
    ):
        if not is_located(part):
            sentences.append(f"The keep-out ({step.describe()}) was never located.")
    return sentences


def _why_a_guess(part: Grounding) -> str:
    if part.missing:
        return f"no {' or '.join(part.missing)} was found"
    return "nothing that was seen fits its words" if part.confidence < NO_FIT else ""


def broken_keep_outs(space: Workspace) -> list[str]:
    """The words of each keep-out whose best reading the track has entered."""
    zones = space.named_keep_outs()
    broken = (step for step, zone in zones if zone.certain and is_broken(zone, _track(space)))
    return list(dict.fromkeys(step.describe() for step in broken))
