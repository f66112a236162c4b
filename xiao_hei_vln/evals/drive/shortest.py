"""The length of the shortest route that fully meets an instruction."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from xiao_hei_vln.evals import tracks
from xiao_hei_vln.evals.answers import constraints
from xiao_hei_vln.evals.scoring import true_boxes
from xiao_hei_vln.scenes.scene import Scene
from xiao_hei_vln.sim.stage import Stage, stage_of
from xiao_hei_vln.sim.world import COLLISION_RADIUS

_CELL = 0.1
_MAX_CELLS = 200_000
_MARGIN = 1.5
# With the knight's moves, a grid route is at most 3% longer than the straight line.
_MOVES = ((0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (1, -2), (2, 1), (2, -1))


def shortest_route(key: Any, scene: Scene) -> float | None:
    """Metres from the start, with no collision and no keep-out broken. None if there is no way.

    The cost of reaching each cell is carried from step to step, so the place where one step is met
    is chosen with the later ones in mind.
    """
    steps, avoid = constraints(key)
    boxes = true_boxes(scene)
    named = [boxes[i].corners_xy for part in steps + avoid for i in part.object_ids]
    points, free = _floor(stage_of(scene), np.vstack(named))
    for part in avoid:
        if part.kind == "near":
            free &= tracks.distance(part, boxes, points) > tracks.KEEP_OUT
    start = np.unravel_index(np.linalg.norm(points, axis=-1).argmin(), free.shape)
    free[start] = True
    cost: np.ndarray = np.full(free.shape, np.inf)
    cost[start] = 0.0
    tails, heads = _edges(free)
    points, cost = points.reshape(-1, 2), cost.ravel()

    def through(gates: list[np.ndarray]) -> np.ndarray:
        return np.any([tracks.crosses(gate, points[tails], points[heads]) for gate in gates], 0)

    for part in avoid:
        if part.kind == "between":
            kept = ~through(tracks.gates(part, boxes))
            tails, heads = tails[kept], heads[kept]
    lengths = np.linalg.norm(points[heads] - points[tails], axis=1)
    for step in steps:
        reached = _spread(cost, tails, heads, lengths)
        if step.kind == "between":
            across = through(tracks.gates(step, boxes))
            cost = np.full(len(points), np.inf)
            np.minimum.at(cost, heads[across], reached[tails[across]] + lengths[across])
        else:
            cost = np.where(tracks.distance(step, boxes, points) <= tracks.NEAR, reached, np.inf)
    return round(float(cost.min()), 2) if np.isfinite(cost).any() else None


def _floor(stage: Stage, named: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid of points that has one at the origin, and which of them the robot may occupy."""
    extent = np.vstack([stage.corners[stage.obstacles].reshape(-1, 2), named, [0.0, 0.0]])
    low, high = extent.min(0) - _MARGIN, extent.max(0) + _MARGIN
    cell = max(_CELL, math.sqrt(np.prod(high - low) / _MAX_CELLS))
    xs, ys = (np.arange(a // cell, b // cell + 1) * cell for a, b in zip(low, high, strict=True))
    points = np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1)
    free = np.ones(points.shape[:2], bool)
    # On a coarse grid, a move must still be too short to hop over a wall.
    radius = max(COLLISION_RADIUS, 1.12 * cell)
    for block in stage.obstacles:
        first, last = stage.corners[block].min(0) - radius, stage.corners[block].max(0) + radius
        window = (
            slice(*np.searchsorted(xs, [first[0], last[0]])),
            slice(*np.searchsorted(ys, [first[1], last[1]])),
        )
        local = (points[window] - stage.center[block, :2]) @ stage.axes[block].T
        outside = np.maximum(np.abs(local) - stage.half[block, :2], 0)
        free[window] &= np.linalg.norm(outside, axis=-1) >= radius
    return points, free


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
