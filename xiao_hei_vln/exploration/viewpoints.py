"""The places where a look is expected to gain most, for the time that it takes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from xiao_hei_vln.exploration.gain import target_gains, unseen_stakes
from xiao_hei_vln.exploration.sight import BEARINGS, PLAIN, Coverage, Sight
from xiao_hei_vln.exploration.stakes import Region, Stakes
from xiao_hei_vln.exploration.sweeps import Looks, best_sweeps, in_turning_order
from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.navigation.planner import FORBIDDEN, Planner
from xiao_hei_vln.scene_graph import SceneObject

_SPACING = 3  # cells between the places that are tried
_MOST_PLACES = 64
_STOP_COST = 4.0  # what turning and looking cost, in metres
_TURN_COST = 1.5  # the same, for a narrow camera's next heading
_REVISIT = 0.6
_WELL_SEEN = 0.8


@dataclass(frozen=True)
class Price:
    """What driving costs.

    Attributes:
        per_metre, per_call: In points. The second is for the look itself.
        heading_for: Where the robot will go afterwards, so that a look on the way costs less.
    """

    per_metre: float
    heading_for: Vec2 | None = None
    per_call: float = 0.0

    @property
    def of_turn(self) -> float:
        """For one more look from the same place."""
        return self.per_metre * _TURN_COST + self.per_call

    def of(self, places: np.ndarray, planner: Planner) -> np.ndarray:
        metres = planner.cost[planner.grid.index(places)]
        if self.heading_for is not None:
            onward = np.hypot(*(places - self.heading_for).T)
            progress = math.dist(planner.start, self.heading_for) - onward
            metres = np.maximum(metres - progress, metres / 2)
        return self.per_metre * (_STOP_COST + metres) + self.per_call


@dataclass(frozen=True)
class View:
    """A place to look from. `value` is its expected gain over its price, so 1 repays the drive."""

    xy: Vec2
    value: float
    purpose: str
    subject: SceneObject | None = None
    headings: Sequence[float] = ()


def best_views(
    planner: Planner,
    stakes: Stakes,
    price: Price,
    known: Mapping[int, SceneObject],
    looks: Looks,
    tried: np.ndarray,
    count: int = 3,
    remembered: Looks | None = None,
) -> list[View]:
    """The best few places, well apart.

    Args:
        tried: N x 2, earlier goals, which are not offered again whether or not they were reached.
        remembered: The looks of earlier questions that have been searched for the same things.
    """
    sight = Sight(planner, looks.field, stakes.reach)
    coverage = sight.coverage(looks)
    # The camera sees over a sofa, but not the floor behind it that the lidar has missed too.
    behind = ~planner.open & (planner.clearance > 0.6)
    floor = planner.open | (behind & (coverage.seen > 0.25) & (planner.clearance < 2.0))
    coverage.seen[behind] *= 0.3
    # A narrow camera has more to see from where it has been, and keeps to floor that it has seen.
    used = tried if looks.field.is_narrow else np.vstack([looks.places, tried, planner.start])
    places = _standing_places(planner, planner.open if looks.field.is_narrow else floor, used)
    if not len(places):
        return []
    cells, prices = planner.grid.index(places), price.of(places, planner)
    closer = target_gains(stakes.targets, places, looks, planner.floor)
    by_bearing = np.zeros((len(places), len(BEARINGS)))
    for wary, covered, regions in _searches(stakes.regions, sight, coverage, remembered):
        hidden = unseen_stakes(regions, planner, covered, known)
        gains = _search_gains(sight, covered, hidden, places, closer.sum(axis=0), prices)
        is_safe = (coverage.seen[cells] > _WELL_SEEN) | (
            np.hypot(*(places - planner.start).T) < 0.3
        )
        by_bearing += gains * (is_safe[:, None] if wary else 1)
    unseen = by_bearing.sum(axis=1)
    gain, sweeps = unseen + closer.sum(axis=0), None
    if looks.field.is_narrow:
        for target, gains in zip(stakes.targets, closer, strict=True):
            bearings = np.angle((target.item.box.xy - places) @ (1, 1j))
            by_bearing[np.arange(len(places)), np.cos(bearings[:, None] - BEARINGS).argmax(1)] += (
                gains
            )
        gain, sweeps = best_sweeps(by_bearing, BEARINGS, looks.field, prices, price.of_turn)
        prices = prices + price.of_turn * np.array([len(each) - 1 for each in sweeps])

    comfort = np.interp(planner.clearance[cells], [0.5, 0.8], [0.7, 1])
    comfort *= np.where(planner.open[cells], 1, 0.7)  # there may be no room to stand there
    value = gain * comfort / prices
    views: list[View] = []
    while len(views) < count and value.max() >= 0:
        best = int(value.argmax())
        x, y = places[best].tolist()
        if not planner.can_stop_at((x, y)):
            value[best] = -1
            continue
        purpose, subject = _unseen_purpose(stakes, (x, y)), None
        if closer[:, best].sum() > 0.5 * unseen[best]:
            target = stakes.targets[int(closer[:, best].argmax())]
            purpose, subject = target.reason, target.item
        arrival = float(np.angle(planner.arrival_at(places[best]) @ (1, 1j)))
        headings = in_turning_order(sweeps[best], arrival) if sweeps else ()
        views.append(View((x, y), float(value[best]), purpose, subject, headings))
        value[np.hypot(*(places - (x, y)).T) < 1.5] = -1
    return views


def _searches(
    regions: list[Region], sight: Sight, fresh: Coverage, remembered: Looks | None
) -> Iterator[tuple[bool, Coverage, list[Region]]]:
    """Regions in groups: whether they are sought from seen floor, and what of them is covered.

    Where an earlier question has looked, a thing can be only if it has been put there since.
    """
    ever = fresh
    if remembered is not None:
        before = sight.coverage(remembered).seen
        ever = Coverage(np.maximum(fresh.seen, before), fresh.overlooked * (1 - before))
    for wary in {region.from_seen_floor for region in regions}:
        some = [region for region in regions if region.from_seen_floor == wary]
        if remembered is None:
            yield wary, fresh, some
        else:
            yield wary, fresh, [replace(each, stake=each.stake * each.changed) for each in some]
            yield (
                wary,
                ever,
                [replace(each, stake=each.stake * (1 - each.changed)) for each in some],
            )


def _search_gains(
    sight: Sight,
    coverage: Coverage,
    stakes: np.ndarray,
    places: np.ndarray,
    other_gains: np.ndarray,
    prices: np.ndarray,
) -> np.ndarray:
    """Casting rays is dear, so a blur of what is unseen picks the places to cast from."""
    side = 17  # cells
    left = np.maximum(0.8 - coverage.seen, 0) + 0.25 * coverage.overlooked
    nearby = ndimage.uniform_filter(stakes * left, side)[sight.grid.index(places)] * side**2
    cast = _spread(places, (nearby / 2 + other_gains) / np.sqrt(prices), _MOST_PLACES)
    gains = np.zeros((len(places), len(BEARINGS)))
    gains[cast] = sight.gain(places[cast], coverage, stakes)
    return gains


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
    places = np.vstack([places, planner.start])
    return places[cKDTree(used).query(places)[0] >= _REVISIT]


def _spread(places: np.ndarray, promise: np.ndarray, count: int) -> np.ndarray:
    """Half for the best places outright, and half for the best of each 2 m square."""
    order = np.argsort(-promise, kind="stable")
    squares = np.floor(places[order] / 2.0) @ (1, 10_000)
    leaders = order[np.sort(np.unique(squares, return_index=True)[1])]
    return np.union1d(order[: count // 2], leaders[: count // 2])


def _unseen_purpose(stakes: Stakes, xy: Vec2) -> str:
    areas = (area for region in stakes.regions for area in region.areas or ())
    near = any(math.dist(xy, (area.x, area.y)) < area.radius + PLAIN for area in areas)
    return "unseen places where a match could be" if near else "unexplored space"
