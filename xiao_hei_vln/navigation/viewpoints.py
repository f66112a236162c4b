"""Where to look next: the places that could best change the answer, for the driving they cost."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import cKDTree

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.navigation.approach import in_view_of
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.planner import FORBIDDEN, Planner
from xiao_hei_vln.navigation.sight import PLAIN, Sight
from xiao_hei_vln.scene_graph import SceneObject

HALF_VALUE_COST = 25.0

_SPACING = 3  # cells between the places that are tried
_MOST_PLACES = 64
_STOP_COST = 4.0  # what turning and looking cost, in metres
_REVISIT = 0.6
_ROOM_SIZE, _NEXT_DOOR = 4.5, 0.1  # "closest" within a room's size means in that room


@dataclass(frozen=True)
class Subject:
    """An object that deserves close views from `sides` directions, `apart` radians or more.

    A view counts `within` that many metres of its box, and `beyond` that many.
    """

    item: SceneObject
    worth: float
    sides: int
    reason: str
    apart: float = math.radians(50)
    within: float = PLAIN
    beyond: float = 0.0


@dataclass(frozen=True)
class Focus:
    """A circle of more interest. Round an `anchor`, that holds less beyond the anchor's walls.

    With an `outline`, which is a room's, only the part of the circle inside that counts.
    """

    xy: Vec2
    radius: float
    weight: float
    anchor: SceneObject | None = None
    outline: shapely.Polygon | None = None


@dataclass(frozen=True)
class Interest:
    """What another look could be good for. Weights are per square metre of unseen surface.

    Attributes:
        anywhere: The weight of all that is unseen.
        reach: How many times farther off than a small object the things sought can be found.
        half_value_cost: A view is worth half as much when it costs this many metres.
        keenness: Multiplies the value of every view.
    """

    anywhere: float = 0.0
    areas: Sequence[Focus] = ()
    subjects: Sequence[Subject] = ()
    reach: float = 1.0
    half_value_cost: float = HALF_VALUE_COST
    keenness: float = 1.0


@dataclass(frozen=True)
class View:
    """A place to look from. It repays the drive if `value` is 1 or more."""

    xy: Vec2
    value: float
    purpose: str
    subject: SceneObject | None = None


def best_views(
    planner: Planner, interest: Interest, looks: np.ndarray, tried: np.ndarray, count: int = 3
) -> list[View]:
    """The best few places, well apart.

    Args:
        looks: N x 2, where the detector has already looked from.
        tried: N x 2, earlier goals, which are not offered again whether or not they were reached.
    """
    sight = Sight(planner, interest.reach)
    seen, weights = sight.coverage(looks), _weights(planner, interest)
    # The camera sees over a sofa, but not the floor behind it that the lidar has missed too.
    behind = ~planner.open & (planner.clearance > 0.6)
    floor = planner.open | (behind & (seen > 0.25) & (planner.clearance < 2.0))
    seen[behind] *= 0.3
    places = _standing_places(planner, floor, np.vstack([looks, tried]))
    if not len(places):
        return []
    closer = np.array([_close_view(s, places, looks, planner.floor) for s in interest.subjects])
    closer = closer.reshape(-1, len(places))

    cells = planner.grid.index(places)
    cost, comfort = planner.cost[cells], np.interp(planner.clearance[cells], [0.5, 0.8], [0.7, 1])
    comfort *= np.where(planner.open[cells], 1, 0.7)  # there may be no room to stand there
    # Casting rays is dear, so a blur of what is unseen picks the places to cast from.
    nearby = ndimage.uniform_filter(weights * np.maximum(0.8 - seen, 0), 17)
    promise = (6 * nearby[cells] + closer.sum(0)) / np.sqrt(_STOP_COST + cost)
    cast = _spread(places, promise, _MOST_PLACES)
    unseen = np.zeros(len(places))
    unseen[cast] = sight.gain(places[cast], seen, weights)

    gain = (unseen + closer.sum(0)) * comfort * interest.keenness
    value = gain / (1 + cost / interest.half_value_cost)
    # Of the views that repay their drive, those that gain most for each metre come first.
    rank = np.where(value >= 1, 1 + gain / (_STOP_COST + cost), value)
    views: list[View] = []
    while len(views) < count and rank.max() >= 0:
        best = int(rank.argmax())
        x, y = places[best].tolist()
        if not planner.can_stop_at((x, y)):
            rank[best] = -1
            continue
        if closer[:, best].sum() > 0.5 * unseen[best]:
            subject = interest.subjects[int(closer[:, best].argmax())]
            views.append(View((x, y), float(value[best]), subject.reason, subject.item))
        else:
            views.append(View((x, y), float(value[best]), _unseen_purpose(interest, (x, y))))
        rank[np.hypot(*(places - (x, y)).T) < 1.5] = -1
    return views


def _standing_places(planner: Planner, floor: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Reachable places not yet used."""
    fit = floor & (planner.clearance >= 0.45) & (planner.cost < FORBIDDEN)
    # The roomiest cell of each block, so that a narrow aisle keeps its places.
    room = np.where(fit, np.minimum(planner.clearance, 1.0), 0)
    nx, ny = (size // _SPACING for size in room.shape)
    tiles = room[: nx * _SPACING, : ny * _SPACING].reshape(nx, _SPACING, ny, _SPACING)
    blocks = tiles.transpose(0, 2, 1, 3).reshape(nx, ny, _SPACING**2)
    usable = blocks.max(axis=-1) > 0
    within = np.column_stack(np.divmod(blocks[usable].argmax(axis=-1), _SPACING))
    places = planner.grid.centers(np.argwhere(usable) * _SPACING + within)
    return places[cKDTree(np.vstack([used, planner.start])).query(places)[0] >= _REVISIT]


def _spread(places: np.ndarray, promise: np.ndarray, count: int) -> np.ndarray:
    """Half for the best places outright, and half for the best of each 2 m square."""
    order = np.argsort(-promise, kind="stable")
    squares = np.floor(places[order] / 2.0) @ (1, 10_000)
    leaders = order[np.sort(np.unique(squares, return_index=True)[1])]
    return np.union1d(order[: count // 2], leaders[: count // 2])


def _weights(planner: Planner, interest: Interest) -> np.ndarray:
    """Objects stand on furniture, hang on walls or wait in unseen rooms; few lie on open floor."""
    # Far from every wall, the unknown is outdoors.
    unknown = np.where(planner.clearance < 3.0, 0.5, 0.0)
    likely = np.where(planner.occupied, 1.0, np.where(planner.open, 0.03, unknown))
    weights = np.full(likely.shape, interest.anywhere)
    for area in interest.areas:
        reach = np.array([-area.radius, area.radius])[:, None]
        window = planner.grid.window(*(area.xy + reach))
        points = planner.grid.points(window)
        weight = area.weight * (np.linalg.norm(points - area.xy, axis=-1) <= area.radius)
        if area.outline is not None:
            weight = weight * shapely.contains_xy(area.outline, points[..., 0], points[..., 1])
        if area.anchor and weight.size and area.radius < _ROOM_SIZE:
            weight = weight * np.where(_same_room(area.anchor, points, planner), 1, _NEXT_DOOR)
        weights[window] = np.maximum(weights[window], weight)
    return (likely * weights).astype(np.float32)


def _same_room(anchor: SceneObject, points: np.ndarray, planner: Planner) -> np.ndarray:
    """Judged at every other cell, and widened to take in the walls and tall furniture."""
    coarse = points[::2, ::2]
    plain = in_view_of(anchor, coarse.reshape(-1, 2), planner.floor).reshape(coarse.shape[:2])
    fine = plain.repeat(2, axis=0).repeat(2, axis=1)[: points.shape[0], : points.shape[1]]
    return ndimage.binary_dilation(fine) | (anchor.box.distance_xy(points) < 0.2)


def _close_view(
    subject: Subject, places: np.ndarray, looks: np.ndarray, floor: FloorMap
) -> np.ndarray:
    """What each place would add to the close views that the subject has had."""
    item, worth, within = subject.item, np.zeros(len(places)), subject.within
    ranges = item.box.distance_xy(looks)
    close = looks[(ranges <= within) & (ranges >= subject.beyond)]
    close = close[in_view_of(item, close, floor)]
    hits = np.array([any(math.dist(xy, at) < 0.35 for at in item.seen_from) for xy in close], bool)
    sides = _sides(subject, close)
    # A look that missed it shows none of its sides, but only so many are made up for.
    if len(_sides(subject, close[hits])) >= subject.sides or len(sides) > subject.sides + 1:
        return worth
    distance = item.box.distance_xy(places)
    near = np.flatnonzero(distance <= max(PLAIN + 1.0, within))
    distance = distance[near]
    if subject.beyond:
        fit = 1.0 * ((distance > subject.beyond + 0.2) & (distance < within - 0.2))
    else:
        fit = np.interp(distance, [0.5, 1.1, 1.8, PLAIN, PLAIN + 1], [0.5, 1, 1, 0.7, 0])
        # Where no close place exists, one look from the nearest that does must be enough.
        fit *= (distance < within - 0.1) | (distance < ranges.min(initial=np.inf) - 0.7)
    separation = _separation(_bearings(item, places[near]), sides)
    novelty = np.interp(separation, subject.apart + np.array([0.0, 0.1, 0.6]), [0, 0.8, 1])
    worth[near] = subject.worth * fit * novelty * in_view_of(item, places[near], floor)
    return worth


def _sides(subject: Subject, looks: np.ndarray) -> list[float]:
    sides: list[float] = []
    for bearing in _bearings(subject.item, looks):
        if _separation(np.array([bearing]), sides)[0] >= subject.apart:
            sides.append(bearing)
    return sides


def _bearings(item: SceneObject, places: np.ndarray) -> np.ndarray:
    return np.arctan2(places[:, 1] - item.box.center[1], places[:, 0] - item.box.center[0])


def _separation(bearings: np.ndarray, others: Sequence[float]) -> np.ndarray:
    turns = np.abs((bearings[:, None] - np.array(others) + np.pi) % (2 * np.pi) - np.pi)
    return turns.min(axis=1, initial=np.pi)


def _unseen_purpose(interest: Interest, xy: Vec2) -> str:
    near = any(math.dist(xy, area.xy) < area.radius + PLAIN for area in interest.areas)
    return "unseen places where a match could be" if near else "unexplored space"
