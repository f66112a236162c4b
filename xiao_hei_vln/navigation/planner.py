"""Global planning. The robot's local planner sees 3.5 m and cannot find a door by itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree
from skimage.graph import MCP_Geometric

from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.navigation.converter import GOAL_CLEARANCE
from xiao_hei_vln.navigation.floor_map import MAPPING, RESOLUTION, FloorMap
from xiao_hei_vln.navigation.grid import pool
from xiao_hei_vln.navigation.local_planner import CRUISE_SPEED
from xiao_hei_vln.navigation.zones import Gap, KeepOut


@dataclass(frozen=True)
class PlannerConfig:
    """Lengths are in metres. A price is what a metre costs there, beyond the metre itself.

    Attributes:
        clearance: What the local planner wants on each side, and `squeeze` the least it takes.
        blind_squeeze_price: For a squeeze past furniture, which the lidar loses as it passes. It
            risks a collision, so it outweighs many stalls on another way, and most looks.
        leaving_price: Round the start, for each metre short of `clearance`.
        driven_price: The most that ground costs which the robot has driven over.
        roomy: From here on the converter leaves goals alone, and driving is at its surest.
        keep_out_margin: The price of a keep-out falls to nothing this far outside it.
    """

    clearance: float = 0.38
    squeeze: float = 0.29
    roomy: float = 0.8
    tight_price: float = 3.0
    squeeze_price: float = 20.0
    blind_squeeze_price: float = 450.0
    leaving_price: float = 1200.0
    unseen_price: float = 1.5
    stall_price: float = 40.0
    driven_price: float = 5.0
    keep_out_price: float = 25.0
    keep_out_margin: float = 1.2


PLANNING = PlannerConfig()
FORBIDDEN = 1000.0  # the least that it costs to break a keep-out; finite, so there is a way out
_WITHIN_CLEARANCE = np.hypot(*np.ogrid[-4:5, -4:5]) * RESOLUTION < PLANNING.clearance


@dataclass(frozen=True)
class Body:
    """Clearances are stated for a radius of 0.25 m, and a larger robot finds them that much less.

    Attributes:
        stops_anywhere: Its navigator takes a goal that is close to an obstacle.
        speed: Metres a second.
    """

    radius: float = 0.25
    stops_anywhere: bool = False
    speed: float = CRUISE_SPEED


CHALLENGE_BODY = Body()


class Planner:
    """The cost of driving from one place to every other, on a 0.2 m grid, at one moment.

    Unseen floor may be planned across at a higher price; the path is checked as it is driven.
    """

    def __init__(
        self,
        floor: FloorMap,
        start: Vec2,
        keep_outs: Sequence[KeepOut] = (),
        stall_points: Sequence[Vec2] = (),
        furniture: Sequence[Box] = (),
        track: Sequence[Vec2] = (),
        body: Body = CHALLENGE_BODY,
    ) -> None:
        window = floor.known_window()
        self._fine = floor.grid.part(window)
        self.grid = self._fine.halved()
        self.floor, self.start, self.stall_points, self.body = floor, start, stall_points, body
        occupied = floor.blocked(furniture)[window]
        height = ndimage.maximum_filter(floor.height[window], 3)
        self._low = occupied & (height < MAPPING.low)
        self._furniture = occupied & (height < MAPPING.wall_height)
        self.occupied = pool(occupied)
        self.open = pool(floor.open[window]) & ~self.occupied
        self.height = pool(floor.height[window]) * self.occupied
        if occupied.any():
            self._fine_clearance = ndimage.distance_transform_edt(~occupied) * self._fine.resolution
            self._fine_clearance += CHALLENGE_BODY.radius - body.radius
        else:
            self._fine_clearance = np.full(occupied.shape, 10.0)
        # A coarse cell is as good as its best quarter, or a doorway off the grid lines would shut.
        self.clearance = pool(self._fine_clearance)
        self._prices = self._price(keep_outs, np.reshape(track, (-1, 2)))

    def _price(self, keep_outs: Sequence[KeepOut], track: np.ndarray) -> np.ndarray:
        tightness = (PLANNING.roomy - self.clearance) / (PLANNING.roomy - PLANNING.clearance)
        prices = 1 + PLANNING.tight_price * tightness.clip(0, 1) ** 2
        prices += PLANNING.unseen_price * ~self.open
        # A coarse cell is beside furniture if all its quarters are.
        blind = ~pool(~ndimage.binary_dilation(self._furniture, _WITHIN_CLEARANCE))
        squeezing = np.where(blind, PLANNING.blind_squeeze_price, PLANNING.squeeze_price)
        prices += squeezing * (self.clearance < PLANNING.clearance)
        prices[self.clearance < PLANNING.squeeze] = np.inf
        # The robot may stand nearer to things than it would plan to, and must be able to leave.
        here = self.grid.window(np.subtract(self.start, 0.4), np.add(self.start, 0.4))
        too_near = np.maximum(PLANNING.clearance - self.clearance[here], 0)
        leaving = np.minimum(prices[here], 12 + PLANNING.leaving_price * too_near)
        prices[here] = np.where(self.occupied[here], np.inf, leaving)
        prices[self.grid.index(self.start)] = 1
        for point in np.reshape(self.stall_points, (-1, 2)):
            prices[self.grid.window(point - 0.3, point + 0.3)] += PLANNING.stall_price
        # Where the robot has got through, it can again, whatever the map says of the room there.
        driven = self.grid.index(np.linspace(track[:-1], track[1:], 3).reshape(-1, 2))
        passable = np.isfinite(prices[driven]) & ~blind[driven]
        prices[driven] = np.minimum(
            prices[driven], np.where(passable, PLANNING.driven_price, np.inf)
        )
        for zone in keep_outs:
            window = self.grid.window(*zone.bounds(PLANNING.keep_out_margin))
            prices[window] += zone.weight * self._price_of(zone, self.grid.points(window))
        return prices

    def _price_of(self, zone: KeepOut, points: np.ndarray) -> np.ndarray:
        place, start = zone.place, np.array(self.start)
        beyond = place.distance_xy(points) - zone.radius
        # Steep near the edge, and gentle far out, so that it keeps away as far as is cheap.
        prices = PLANNING.keep_out_price * (1 - beyond / PLANNING.keep_out_margin).clip(0, 1) ** 4
        barred = beyond < 0
        if place.distance_xy(start) < zone.radius + 0.15:
            # Too late to stay out, so leave by the shortest way. A gap need still not be crossed.
            far_side = isinstance(place, Gap) and place.side(points) * place.side(start) < 0
            barred = far_side & (beyond < 0.1)
        return np.where(barred & zone.certain, FORBIDDEN / self.grid.resolution, prices)

    @cached_property
    def _search(self) -> tuple[MCP_Geometric, np.ndarray, np.ndarray]:
        search = MCP_Geometric(self._prices)
        costs, came_by = search.find_costs([tuple(int(i) for i in self.grid.index(self.start))])
        return search, costs * self.grid.resolution, came_by

    @property
    def cost(self) -> np.ndarray:
        """Metres to each cell, with tight and unseen ground counting extra; inf if shut off."""
        return self._search[1]

    def path_to(self, goal: Sequence[float]) -> np.ndarray | None:
        """N x 2 points about 0.2 m apart, from the start to the goal's cell."""
        cell = tuple(int(i) for i in self.grid.index(goal))
        if not np.isfinite(self.cost[cell]):
            return None
        cells = np.array(self._search[0].traceback(cell))
        quarters = 2 * cells[:, None] + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
        best = self._fine_clearance[quarters[..., 0], quarters[..., 1]].argmax(axis=1)
        path = self._fine.centers(quarters[np.arange(len(cells)), best])
        path[0] = self.start
        path[1:-1] = (path[:-2] + path[1:-1] + path[2:]) / 3
        return path

    def room_at(self, points: np.ndarray) -> np.ndarray:
        """The clearance at each point, read between the cells of the floor map's finer grid."""
        cells = points / self._fine.resolution - self._fine.corner - 0.5
        where = np.moveaxis(cells, -1, 0)
        return ndimage.map_coordinates(self._fine_clearance, where, order=1, mode="nearest")

    def arrival_at(self, points: np.ndarray) -> np.ndarray:
        """The unit direction in which the cheapest path comes to each point, or 0 if none does."""
        steps = np.append(np.asarray(self._search[0].offsets), [[0, 0]], axis=0)
        cell, came = np.stack(self.grid.index(points), axis=-1), np.zeros(points.shape)
        for _ in range(3):
            step = steps[self._search[2][cell[..., 0], cell[..., 1]].clip(-1)]
            cell, came = cell - step, came + step
        return came / np.maximum(np.linalg.norm(came, axis=-1, keepdims=True), 1)

    def hazards_along(self, path: np.ndarray) -> np.ndarray:
        """N x 2: the cells nearest to a path of those obstacles that the base stack may miss."""
        cells = self._fine.centers(np.argwhere(self._low))
        distance, nearest = cKDTree(cells).query(path, 2, distance_upper_bound=GOAL_CLEARANCE)
        return cells[np.unique(nearest[np.isfinite(distance)])]

    def can_stop_at(self, goal: Sequence[float]) -> bool:
        """Whether the robot can be brought there, which being reachable does not ensure.

        The converter allows no goal near an obstacle. Such a place is reached only in passing, on
        the way to a goal beyond it, so the way ahead has to be open.
        """
        if self.body.stops_anywhere or self.clearance[self.grid.index(goal)] >= GOAL_CLEARANCE:
            return True
        path = self.path_to(goal)
        if path is None or len(path) < 3:
            return path is not None
        step = path[-1] - path[max(len(path) - 5, 0)]
        onward = path[-1] + np.arange(1, 8)[:, None] * 0.2 * step / max(np.hypot(*step), 1e-6)
        room = self.clearance[self.grid.index(onward)]
        free = np.logical_and.accumulate(room >= PLANNING.clearance)
        return bool(free.all() or (room[free] >= GOAL_CLEARANCE).any())

    def frontiers(self) -> np.ndarray:
        """N x 2: reachable open floor that borders on the unknown."""
        unknown = ~(self.open | self.occupied)
        edge = self.open & ndimage.binary_dilation(unknown) & (self.cost < FORBIDDEN)
        return self.grid.centers(np.argwhere(edge))


def is_blocked(floor: FloorMap, path: np.ndarray, furniture: Sequence[Box] = ()) -> bool:
    """Whether something has been seen on a path since it was planned."""
    ring = np.array([[x, y] for x in (-0.2, 0.0, 0.2) for y in (-0.1, 0.0, 0.1)])
    around = path[:, None] + np.vstack([ring, ring[:, ::-1]])
    return bool(floor.blocked(furniture)[floor.grid.index(around)].any())


def path_length(path: np.ndarray) -> float:
    return float(np.hypot(*np.diff(path, axis=0).T).sum())
