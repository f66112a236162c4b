"""Global planning. The robot's local planner sees 3.5 m and cannot find a door by itself."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import ndimage
from skimage.graph import MCP_Geometric

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.navigation.converter import GOAL_CLEARANCE
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.grid import pool
from xiao_hei_vln.navigation.zones import Gap, KeepOut

MIN_CLEARANCE = 0.38  # what the local planner wants on each side
_SQUEEZE = 0.3  # and what it accepts when there is no other way
FORBIDDEN = 1000.0  # the least that it costs to break a keep-out; finite, so there is a way out
_ROOMY = 0.8  # from here on the converter leaves goals alone, and driving is at its surest
_KEEP_OUT_MARGIN = 0.5


class Planner:
    """The cost of driving from one place to every other, on a 0.2 m grid, at one moment.

    Unseen floor may be planned across at a higher price; the path is checked as it is driven.
    """

    def __init__(
        self,
        floor: FloorMap,
        start: Vec2,
        keep_outs: Sequence[KeepOut] = (),
        snags: Sequence[Vec2] = (),
    ) -> None:
        window = floor.known_window()
        self._fine = floor.grid.part(window)
        self.grid = self._fine.halved()
        self.floor, self.start = floor, start
        occupied = floor.evidence[window] > 0
        self.occupied = pool(occupied)
        self.open = pool(floor.open[window]) & ~self.occupied
        self.height = pool(floor.height[window]) * self.occupied
        if occupied.any():
            self._fine_clearance = ndimage.distance_transform_edt(~occupied) * self._fine.resolution
        else:
            self._fine_clearance = np.full(occupied.shape, 10.0)
        # A coarse cell is as good as its best quarter, or a doorway off the grid lines would shut.
        self.clearance = pool(self._fine_clearance)
        self._prices = self._price(keep_outs, snags)

    def _price(self, keep_outs: Sequence[KeepOut], snags: Sequence[Vec2]) -> np.ndarray:
        tightness = np.clip((_ROOMY - self.clearance) / (_ROOMY - MIN_CLEARANCE), 0, 1)
        prices = 1 + 3 * tightness**2 + 1.5 * ~self.open + 40 * (self.clearance < MIN_CLEARANCE)
        prices[self.clearance < _SQUEEZE] = np.inf
        # The robot may stand nearer to things than it would plan to, and must be able to leave.
        here = self.grid.window(np.subtract(self.start, 0.4), np.add(self.start, 0.4))
        prices[here] = np.where(self.occupied[here], np.inf, np.minimum(prices[here], 12))
        prices[self.grid.index(self.start)] = 1
        for snag in snags:
            prices[self.grid.window(np.subtract(snag, 0.3), np.add(snag, 0.3))] += 40
        for zone in keep_outs:
            window = self.grid.window(*zone.bounds(_KEEP_OUT_MARGIN))
            prices[window] += zone.weight * self._price_of(zone, self.grid.points(window))
        return prices

    def _price_of(self, zone: KeepOut, points: np.ndarray) -> np.ndarray:
        place, start = zone.place, np.array(self.start)
        beyond = place.distance_xy(points) - zone.radius
        prices = np.where(beyond < 0, 25, 15 * np.clip(1 - beyond / _KEEP_OUT_MARGIN, 0, 1))
        barred = beyond < 0
        if place.distance_xy(start) < zone.radius + 0.15:
            # Too late to stay out, so leave by the shortest way. A gap need still not be crossed.
            far_side = isinstance(place, Gap) and place.side(points) * place.side(start) < 0
            barred = far_side & (beyond < 0.1)
        return np.where(barred & zone.certain, FORBIDDEN / self.grid.resolution, prices)

    @cached_property
    def _search(self) -> tuple[MCP_Geometric, np.ndarray]:
        search = MCP_Geometric(self._prices)
        costs, _ = search.find_costs([tuple(int(i) for i in self.grid.index(self.start))])
        return search, costs * self.grid.resolution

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

    def can_stop_at(self, goal: Sequence[float]) -> bool:
        """Whether the robot can be brought there, which being reachable does not ensure.

        The converter allows no goal near an obstacle. Such a place is reached only in passing, on
        the way to a goal beyond it, so the way ahead has to be open.
        """
        if self.clearance[self.grid.index(goal)] >= GOAL_CLEARANCE:
            return True
        path = self.path_to(goal)
        if path is None or len(path) < 3:
            return path is not None
        step = path[-1] - path[max(len(path) - 5, 0)]
        onward = path[-1] + np.arange(1, 14)[:, None] * 0.2 * step / max(np.hypot(*step), 1e-6)
        room = self.clearance[self.grid.index(onward)]
        free = np.logical_and.accumulate(room >= MIN_CLEARANCE)
        return bool(free.all() or (room[free] >= GOAL_CLEARANCE).any())

    def frontiers(self) -> np.ndarray:
        """N x 2: reachable open floor that borders on the unknown."""
        unknown = ~(self.open | self.occupied)
        edge = self.open & ndimage.binary_dilation(unknown) & (self.cost < FORBIDDEN)
        return self.grid.centers(np.argwhere(edge))


def is_blocked(floor: FloorMap, path: np.ndarray) -> bool:
    """Whether something has been seen on a path since it was planned."""
    ring = np.array([[x, y] for x in (-0.2, 0.0, 0.2) for y in (-0.1, 0.0, 0.1)])
    around = path[:, None] + np.vstack([ring, ring[:, ::-1]])
    return bool((floor.evidence[floor.grid.index(around)] > 0).any())


def path_length(path: np.ndarray) -> float:
    return float(np.hypot(*np.diff(path, axis=0).T).sum())
