"""The best that the true floor allows for an instruction: the shortest route, the nearest stop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from xiao_hei_vln.evals.core import tracks
from xiao_hei_vln.evals.core.answers import constraints
from xiao_hei_vln.evals.core.scoring import true_boxes
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.base_stack.converter import OBSTACLE_DISTANCE
from xiao_hei_vln.sim.base_stack.planner import ATTEMPTS, PATH_RADIUS
from xiao_hei_vln.sim.base_stack.vehicle import HALF_WIDTH
from xiao_hei_vln.sim.solids.stage import Stage, stage_of

# The room that the local planner keeps on each side, and the least that it falls back on.
DRIVING_CLEARANCE, _SQUEEZE = PATH_RADIUS * ATTEMPTS[0][0], round(PATH_RADIUS * ATTEMPTS[-1][0], 2)

_CELL = 0.1
_MAX_CELLS = 200_000
_MARGIN = 1.5
_STOP_SEARCH = 2000  # cells
# With the knight's moves, a grid route is at most 3% longer than the straight line.
_MOVES = ((0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (1, -2), (2, 1), (2, -1))


class TrueFloor:
    """A grid over a scene, with an instruction's keep-outs taken out. `key` is its answer."""

    def __init__(self, key: Any, scene: Scene) -> None:
        self._steps, self._avoid = constraints(key)
        self._boxes, self._stage = true_boxes(scene), stage_of(scene.levelled)
        parts = self._steps + self._avoid
        named = [self._boxes[i].corners_xy for part in parts for i in part.object_ids]
        self._points, self._clearance, self._cell = _floor(self._stage, np.vstack(named))
        for part in self._avoid:
            if part.kind == "near":
                inside = tracks.distance(part, self._boxes, self._points) <= tracks.KEEP_OUT
                self._clearance[inside] = 0
        from_start = np.linalg.norm(self._points, axis=-1)
        self._start = np.unravel_index(from_start.argmin(), from_start.shape)

    def shortest_route(self, tolerance: float = tracks.NEAR) -> float | None:
        """Metres from the start, with no collision and no keep-out broken. None if none is."""
        return self._route([tolerance] * len(self._steps))

    def route_as_near(self, track: ArrayLike, tolerance: float = tracks.NEAR) -> float | None:
        """The same for a route that also comes as near to each step's object as the track did."""
        points = tracks.resampled(track)
        came = [tracks.closest_approach(step, self._boxes, points) for step in self._steps]
        # The nearest cell may lie most of a cell farther off than the track.
        return self._route([min(metres + self._cell, tolerance) for metres in came])

    def least_stop(self, clearance: float = DRIVING_CLEARANCE) -> float | None:
        """How near to the last step's object the robot can stand, with that much room around it.

        Places behind a wall do not count. None if the instruction does not end with a stop.
        """
        step = self._steps[-1]
        parts = ndimage.label(self._free(_SQUEEZE - 1e-3), np.ones((3, 3)))[0]
        fit = (parts == parts[self._start]) & (self._clearance >= clearance)
        if step.kind != "stop" or not fit.any():
            return None
        # A cell with room to spare stands for a place that much nearer, between the cells.
        spare = np.minimum(self._clearance[fit] - clearance, self._cell)
        metres = np.maximum(tracks.distance(step, self._boxes, self._points[fit]) - spare, 0)
        nearest = np.argsort(metres)[:_STOP_SEARCH]
        target = shapely.union_all([self._boxes[i].footprint for i in step.object_ids])
        lines = shapely.shortest_line(
            shapely.points(self._points[fit][nearest]), target.buffer(0.03)
        )
        blocks = self._stage.obstacles
        is_wall = np.array(
            [self._stage.kinds[owner] == "wall" for owner in self._stage.owner[blocks]]
        )
        walls = shapely.STRtree(shapely.polygons(self._stage.corners[blocks[is_wall.astype(bool)]]))
        in_view = np.delete(nearest, walls.query(lines, "intersects")[0])
        return round(float(metres[in_view[0] if len(in_view) else nearest[0]]), 2)

    def nearest_goal(self) -> float | None:
        """`least_stop` among the places that the waypoint converter takes as a goal."""
        return self.least_stop(OBSTACLE_DISTANCE)

    def _free(self, radius: float) -> np.ndarray:
        # On a coarse grid, a move must still be too short to hop over a wall.
        free = self._clearance >= max(radius, 1.12 * self._cell)
        free[self._start] = True
        return free

    @cached_property
    def _moves(self) -> tuple[np.ndarray, np.ndarray]:
        tails, heads = _edges(self._free(HALF_WIDTH))
        for part in self._avoid:
            if part.kind == "between":
                kept = ~self._through(tracks.gates(part, self._boxes), tails, heads)
                tails, heads = tails[kept], heads[kept]
        return tails, heads

    def _through(self, gates: list[np.ndarray], tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
        points = self._points.reshape(-1, 2)
        return np.any([tracks.crosses(gate, points[tails], points[heads]) for gate in gates], 0)

    def _route(self, reaches: Sequence[float]) -> float | None:
        """Each cell's cost is carried from step to step, so later steps shape the earlier ones."""
        (tails, heads), points = self._moves, self._points.reshape(-1, 2)
        cost: np.ndarray = np.full(len(points), np.inf)
        cost[np.ravel_multi_index(self._start, self._clearance.shape)] = 0.0
        lengths = np.linalg.norm(points[heads] - points[tails], axis=1)
        for step, reach in zip(self._steps, reaches, strict=True):
            reached = _spread(cost, tails, heads, lengths)
            if step.kind == "between":
                across = self._through(tracks.gates(step, self._boxes), tails, heads)
                cost = np.full(len(points), np.inf)
                np.minimum.at(cost, heads[across], reached[tails[across]] + lengths[across])
            else:
                cost = np.where(
                    tracks.distance(step, self._boxes, points) <= reach, reached, np.inf
                )
        return round(float(cost.min()), 2) if np.isfinite(cost).any() else None


def _floor(stage: Stage, named: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """A grid of points that has one at the origin, the room round each, and their spacing."""
    extent = np.vstack([stage.corners[stage.obstacles].reshape(-1, 2), named, [0.0, 0.0]])
    low, high = extent.min(0) - _MARGIN, extent.max(0) + _MARGIN
    cell = max(_CELL, math.sqrt(np.prod(high - low) / _MAX_CELLS))
    xs, ys = (np.arange(a // cell, b // cell + 1) * cell for a, b in zip(low, high, strict=True))
    points = np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1)
    reach = OBSTACLE_DISTANCE + 1.2 * cell
    clearance = np.full(points.shape[:2], reach)
    for block in stage.obstacles:
        first, last = stage.corners[block].min(0) - reach, stage.corners[block].max(0) + reach
        window = (
            slice(*np.searchsorted(xs, [first[0], last[0]])),
            slice(*np.searchsorted(ys, [first[1], last[1]])),
        )
        local = (points[window] - stage.center[block, :2]) @ stage.axes[block].T
        outside = np.maximum(np.abs(local) - stage.half[block, :2], 0)
        clearance[window] = np.minimum(clearance[window], np.linalg.norm(outside, axis=-1))
    return points, clearance, cell


def _edges(free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every move between two free cells, both ways, as flat indices."""
    padded = np.pad(free, 2)
    rows, columns = np.nonzero(free)
    cells, width = np.flatnonzero(free).astype(np.int32), free.shape[1]
    tails, heads = [], []
    for down, across in _MOVES:
        origins = cells[padded[rows + 2 + down, columns + 2 + across]]
        tails.append(origins)
        heads.append(origins + down * width + across)
    return np.concatenate(tails + heads), np.concatenate(heads + tails)


def _spread(
    cost: np.ndarray, tails: np.ndarray, heads: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """The cost of each cell, driving on from any cell that already has one."""
    source, seeds = len(cost), np.flatnonzero(np.isfinite(cost))
    # One extra node leads to every seed. Adding 1 keeps a cost of 0 from reading as no edge.
    weights = np.r_[lengths, cost[seeds] + 1]
    ends = np.r_[tails, np.full(len(seeds), source)], np.r_[heads, seeds]
    graph = coo_matrix((weights, ends), shape=(source + 1, source + 1)).tocsr()
    return dijkstra(graph, indices=source)[:-1] - 1
