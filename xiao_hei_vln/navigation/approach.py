"""Paths that meet one step of an instruction: up to an object, or through a gap."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.planner import FORBIDDEN, PLANNING, Planner, path_length
from xiao_hei_vln.navigation.zones import Gap
from xiao_hei_vln.scene_graph import SceneObject


@dataclass(frozen=True)
class ApproachConfig:
    """Lengths are in metres, and prices in metres of driving.

    Attributes:
        search: How far from an object to look for somewhere to stand.
        clearance: The room round the robot where it stands.
        run_in: The straight stretch that ends the path. The robot edges sideways by only a tenth
            of what it drives, so one that is not a `long_run_in` costs `short_price`.
        least_run_out: The local planner stops this far before a dead end.
        run_out: With less free floor beyond the end, it may swerve before it gets there.
        turn_price: For each radian of the turn on to the run-in.
        distance_price: For each metre from the object, and `far_price` for each square metre.
        unseen_price: There may be no room to stand on floor that has not been seen.
        stall_price: For ending where the robot has stalled before.
        shortfall: How much farther off than planned the robot tends to end.
        longest_retry: A gain that is worth this is driven for, however far.
        off_middle_price: For each metre of room given up, where a passage is crossed.
    """

    search: float = 3.5
    clearance: float = 0.45
    run_in: float = 0.8
    long_run_in: float = 1.6
    short_price: float = 3.0
    least_run_out: float = 0.35
    run_out: float = 1.5
    swerve_price: float = 2.0
    turn_price: float = 1.5
    distance_price: float = 10.0
    far_price: float = 7.0
    unseen_price: float = 6.0
    stall_price: float = 12.0
    shortfall: float = 0.1
    longest_retry: float = 3.0
    off_middle_price: float = 25.0


APPROACH = ApproachConfig()
_STEP = 0.1
_SHORTLIST = 250
_HEADINGS = np.column_stack([f(np.arange(24) * np.pi / 12) for f in (np.cos, np.sin)])


def in_view_of(item: SceneObject, places: np.ndarray, floor: FloorMap) -> np.ndarray:
    """Which places are on the object's side of every wall.

    A picture shares its cells with its wall, so only the sightings tell its front from its back.
    """
    if item.is_place:
        return np.ones(len(places), bool)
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


def path_near(planner: Planner, item: SceneObject, stand_off: float = 0.0) -> np.ndarray | None:
    """To `stand_off` metres from the object's footprint, or as near as the floor allows.

    Head on, the base stack stops 0.8 m before anything. It passes things at half that, so the path
    ends with a straight run-in along a line that stays free beyond the end.
    """
    spots = _spots_near(planner, item)
    if not len(spots):
        return None

    def remoteness(points: np.ndarray) -> np.ndarray:
        return _price_of_distance(np.maximum(item.box.distance_xy(points) - stand_off, 0))

    cells = planner.grid.index(spots)
    price = APPROACH.unseen_price * ~planner.open[cells]
    for point in planner.stall_points:
        price += APPROACH.stall_price * (np.hypot(*(spots - point).T) < APPROACH.run_in)
    outlook = price + remoteness(spots) + planner.cost[cells]
    order = np.argsort(outlook, kind="stable")[: 4 * _SHORTLIST]
    if (in_view := in_view_of(item, spots[order], planner.floor)).any():
        order = order[in_view]
    spots, price = spots[order[:_SHORTLIST], None], price[order[:_SHORTLIST], None]

    before, beyond = round(APPROACH.long_run_in / _STEP), round(APPROACH.run_out / _STEP)
    lines = spots + np.arange(-before, beyond + 1)[:, None, None, None] * _STEP * _HEADINGS
    room = planner.room_at(lines)
    run_out = _STEP * np.logical_and.accumulate(room[before + 1 :] >= PLANNING.clearance).sum(0)
    likely_end = spots - np.maximum(APPROACH.least_run_out - run_out, 0)[..., None] * _HEADINGS
    price = price + np.maximum(remoteness(spots), remoteness(likely_end))
    price += APPROACH.swerve_price * (APPROACH.run_out - run_out)

    starts = 0, before - round(APPROACH.run_in / _STEP)
    tight = room[before] < PLANNING.roomy - _STEP
    long, short = (_run_in_price(planner, lines[i : before + 1], room[i:before]) for i in starts)
    prices = np.stack([price + long, price + short + APPROACH.short_price * tight])
    start, spot, heading = np.unravel_index(prices.argmin(), prices.shape)
    if not np.isfinite(prices.min()):
        return planner.path_to(spots[0, 0])
    return _joined(planner, lines[starts[start] : before + 1 : 2, spot, heading])


def is_worth_driving(path: np.ndarray, item: SceneObject, visit: np.ndarray) -> bool:
    """Whether a path promises to come enough nearer to an object than the robot has been."""
    been, planned = item.box.distance_xy([visit, path[-1]])
    gain = _price_of_distance(np.array([been, planned + APPROACH.shortfall])) @ (1, -1)
    # A long way round must not pass for the nearest that the floor allows.
    return bool(gain > min(path_length(path), APPROACH.longest_retry))


def _price_of_distance(metres: np.ndarray) -> np.ndarray:
    return APPROACH.distance_price * metres + APPROACH.far_price * metres**2


def _run_in_price(planner: Planner, lines: np.ndarray, room: np.ndarray) -> np.ndarray:
    """What it costs to reach each line and drive it. The first axis runs along the lines."""
    cost = planner.cost[planner.grid.index(lines[::2])]
    # A line may cut a corner that the planner has priced high for a keep-out's sake.
    price = np.maximum(cost[0] + 1.5 * _STEP * len(room), cost.max(axis=0))
    # A turn on to the line is cut short, and more so beside an obstacle.
    turn = np.arccos((planner.arrival_at(lines[0]) * _HEADINGS).sum(axis=-1).clip(-1, 1))
    price += APPROACH.turn_price * turn * np.where(room[0] < PLANNING.roomy - _STEP, 2, 1)
    return np.where(room.min(axis=0) < APPROACH.clearance - 0.05, np.inf, price)


def _spots_near(planner: Planner, item: SceneObject) -> np.ndarray:
    """N x 2: reachable places with room to stand, on the floor map's own grid."""
    corners, grid = item.box.corners_xy, planner.floor.grid
    window = grid.window(corners.min(0) - APPROACH.search, corners.max(0) + APPROACH.search)
    spots = grid.points(window).reshape(-1, 2)
    left, right, bottom, top = planner.grid.extent
    spots = spots[((spots > (left, bottom)) & (spots < (right, top))).all(axis=1)]
    spots = spots[np.isfinite(planner.cost[planner.grid.index(spots)])]
    # Between the cells lie places with just the room that is needed, and those are the nearest.
    inward = item.box.xy - spots
    nudged = spots + inward * (_STEP / 2) / np.maximum(np.hypot(*inward.T), _STEP)[:, None]
    spots = np.where((planner.room_at(nudged) >= APPROACH.clearance)[:, None], nudged, spots)
    return spots[planner.room_at(spots) >= APPROACH.clearance]


def _joined(planner: Planner, run_in: np.ndarray) -> np.ndarray | None:
    """A path that ends with `run_in`. A robot that is on that line already does not back up."""
    offsets = np.hypot(*(run_in - planner.start).T)
    if offsets[:-2].min() < 2 * _STEP:
        return np.vstack([planner.start, run_in[offsets[:-2].argmin() + 1 :]])
    path = planner.path_to(run_in[0])
    return None if path is None else np.vstack([path[: max(len(path) - 1, 1)], run_in])


def lined_up(planner: Planner, path: np.ndarray) -> np.ndarray:
    """The path, starting with a retreat if it leads on through where the robot has just stalled.

    The local planner enters a narrow place only from nearly straight ahead.
    """
    if len(path) < 14 or not planner.stall_points:
        return path
    if np.hypot(*(path[:8] - planner.stall_points[-1]).T).min() > APPROACH.run_in:
        return path

    def retreat(index: int) -> np.ndarray:
        """The free floor straight back from a point of the path."""
        axis = (path[index + 3] - path[index]) / max(math.dist(*path[[index, index + 3]]), _STEP)
        line = path[index] - np.arange(1, index + 7)[:, None] * 2 * _STEP * axis
        free = planner.room_at(line) >= min(PLANNING.clearance, planner.room_at(path[3:]).min())
        free &= planner.cost[planner.grid.index(line)] < FORBIDDEN
        return line[np.logical_and.accumulate(free)]

    # From the farthest point that has a straight way in, since the narrow place lies before it.
    for index in range(10, 3, -1):
        line = retreat(index)
        if len(line) > index + 2 and (back := planner.path_to(line[-1])) is not None:
            return np.vstack([back[:-1], line[::-1], path[index:]])
    return path


def path_through(planner: Planner, gap: Gap) -> np.ndarray | None:
    """Across the gap's middle and clear of it. A goal in the gap would park the robot before it."""
    line = np.linspace(gap.a, gap.b, 60)[3:-3]
    price = planner.cost[planner.grid.index(line)] + 6 * np.abs(gap.along(line) - 0.5)
    price += APPROACH.off_middle_price * np.maximum(1.5 - planner.room_at(line), 0)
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
