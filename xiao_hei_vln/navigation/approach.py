"""Paths that meet one step of an instruction: up to an object, or through a gap."""

from __future__ import annotations

import numpy as np

from xiao_hei_vln.navigation.converter import GOAL_CLEARANCE
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.planner import FORBIDDEN, Planner
from xiao_hei_vln.navigation.zones import Gap
from xiao_hei_vln.scene_graph import SceneObject

_SEARCH = 3.5  # how far from an object to look for somewhere to stand


def in_view_of(item: SceneObject, places: np.ndarray, floor: FloorMap) -> np.ndarray:
    """Which places are on the object's side of every wall.

    A picture shares its cells with its wall, so only the sightings tell its front from its back.
    """
    box, half = item.box, np.array(item.box.size[:2]) / 2

    def beside(points: np.ndarray, distance: float) -> np.ndarray:
        """`distance` from the footprint, on the way to each point."""
        nearest = ((points - box.xy) @ box.axes.T).clip(-half, half) @ box.axes + box.xy
        away = points - nearest
        return nearest + away * distance / np.maximum(np.hypot(*away.T), distance)[:, None]

    if not item.seen_from:
        return ~floor.walled_off(places, beside(places, 0.3))
    sightings = np.array(item.seen_from)
    fronts = beside(sightings[np.argsort(box.distance_xy(sightings))[:3]], 0.4)
    visible = ~floor.walled_off(places, beside(places, 1e-6))
    for front in fronts:
        visible[~visible] = ~floor.walled_off(places[~visible], front)
    return visible


def path_near(
    planner: Planner, item: SceneObject, stand_off: float, *, insist: bool = False
) -> np.ndarray | None:
    """To `stand_off` metres from the object's footprint, or as near as the floor allows.

    `insist` tries the best place even if it is a nook that the robot will probably refuse.
    """
    corners = item.box.corners_xy
    window = planner.grid.window(corners.min(0) - _SEARCH, corners.max(0) + _SEARCH)
    reachable = np.isfinite(planner.cost[window])
    if not reachable.any():
        return None
    places, cost = planner.grid.points(window)[reachable], planner.cost[window][reachable]
    distance = item.box.distance_xy(places)
    shortfall = 8 * np.maximum(distance - stand_off, 0) + 40 * np.maximum(distance - 1.1, 0)
    price = cost + shortfall + 3 * ~planner.open[window][reachable]
    price += 60 * ~in_view_of(item, places, planner.floor)
    roomy = planner.clearance[window][reachable] >= GOAL_CLEARANCE
    price += 2 * ~roomy
    order = np.argsort(price, kind="stable")
    shortlist = [*order[:30], *order[roomy[order]][:1]]
    sure = next((index for index in shortlist if planner.can_stop_at(places[index])), order[0])
    return planner.path_to(places[order[0] if insist else sure])


def path_through(planner: Planner, gap: Gap) -> np.ndarray | None:
    """Across the gap and clear of it. A goal in the gap itself would park the robot before it."""
    line = np.linspace(gap.a, gap.b, 60)[3:-3]
    cells = planner.grid.index(line)
    price = planner.cost[cells] + 12 * np.maximum(0.9 - planner.clearance[cells], 0)
    price += 6 * np.abs(gap.along(line) - 0.5)
    path = planner.path_to(line[price.argmin()]) if price.min() < FORBIDDEN else None
    if path is None:
        return None
    sides = gap.side(path)
    approach = sides[np.abs(sides) > 0.25]
    window = planner.grid.window(path[-1] - 1.5, path[-1] + 1.5)
    places = planner.grid.points(window).reshape(-1, 2)
    # A robot that starts in the gap leaves it by either side, and crosses on its next leg.
    depth = -np.sign(approach[-1]) * gap.side(places) if len(approach) else abs(gap.side(places))
    lines = np.linspace(path[-1], places, 8)[1:]
    room = planner.clearance[planner.grid.index(lines)].min(axis=0)
    worth = (
        2 * np.minimum(depth, 0.9) + np.minimum(room, 0.7) - 0.4 * np.hypot(*(places - path[-1]).T)
    )
    worth[(planner.cost[window].ravel() >= FORBIDDEN) | (room < 0.3)] = -np.inf
    if not np.isfinite(worth.max()):
        return None
    return np.vstack([path, lines[:, worth.argmax()]])
