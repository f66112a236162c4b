"""The two terrain maps, which keep recent lidar points and give each its height above the ground.

The ground is estimated from the points around, as on the robot. So the edge of a thick rug can
read as an obstacle, and a table top with no floor seen around it reads as ground.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.sim.packing import pack, unpack
from xiao_hei_vln.sim.sensors.lidar import RAYS, SENSOR_HEIGHT, Sweep

SWEEP_SECONDS = 0.5
OBSTACLE_HEIGHT = 0.05
INNER_RADIUS = 4.0  # The wide map copies this much from the local one.

_BUSY_CELL = 40  # returns a sweep at which a cell drops its old points at once
_REFRESH_SWEEPS = 4  # and how often the other cells do
_LEVELS, _LEVEL = 8192, 0.0005  # Heights are sorted as whole numbers of this many metres.
_TALL = 0.1  # Lower things are never taken for something that has moved away.
_LOWEST_VIEW = math.tan(math.radians(-30))
_UNDER_ROBOT = 0.14
_PLANNER_VOXEL = 0.2


@dataclass(frozen=True, kw_only=True)
class TerrainSpec:
    """Lengths are in metres.

    Attributes:
        cell, cells: The window is `cells` squares of this side.
        ground_cell: The ground is the `quantile` of the heights in 3 x 3 squares of this side.
        least_points: Fewer in those squares give no terrain.
        drops_unseen: Obstacles that the latest sweep should have hit, and did not, are left out.
    """

    voxel: float
    cell: float
    cells: int
    highest: float
    decay_seconds: float
    remembers_within: float = 0.0
    blind_within: float = 0.0
    ground_cell: float
    quantile: float
    least_points: int = 1
    drops_unseen: bool = False


LOCAL = TerrainSpec(
    voxel=0.05,
    cell=1.0,
    cells=11,
    highest=SENSOR_HEIGHT + 0.3,
    decay_seconds=1.0,
    remembers_within=1.75,
    ground_cell=0.2,
    quantile=0.25,
    least_points=10,
    drops_unseen=True,
)
WIDE = TerrainSpec(
    voxel=0.1,
    cell=2.0,
    cells=21,
    highest=1.5,  # Its own limit is looser than the 1.5 m at which intensities end.
    decay_seconds=4.0,
    blind_within=INNER_RADIUS,
    ground_cell=0.4,
    quantile=0.1,
)


class Terrain:
    """The newest point of each voxel. A point's tag says which ray of which sweep found it.

    Attributes:
        points: The map as published: x, y, z and height above the estimated ground.
    """

    def __init__(self, spec: TerrainSpec) -> None:
        self._spec = spec
        self.points = self._stored = np.empty((0, 4), np.float32)
        self._tags = np.empty(0, np.int64)
        self._voxels = np.empty(0, np.int32)
        # Voxel numbers wrap round a table a little wider than the window.
        self._side = 1 << int(spec.cells * spec.cell / spec.voxel).bit_length()
        self._table = np.empty(self._side**2 * 32, np.int32)

    def add(self, sweep: Sweep, number: int, x: float, y: float) -> None:
        spec = self._spec
        rays = np.flatnonzero(sweep.firm & (sweep.points[:, 2] <= spec.highest))
        fresh = sweep.points.take(rays, axis=0)
        if spec.blind_within:
            far = _squared_range(fresh, x, y) > spec.blind_within**2
            rays, fresh = rays[far], fresh.compress(far, axis=0)
        points = np.concatenate([self._stored, fresh])
        tags = np.concatenate([self._tags, rays + number * len(RAYS)])
        voxels = np.concatenate([self._voxels, self._voxels_of(fresh)])

        keep = tags >= (number - round(spec.decay_seconds / SWEEP_SECONDS)) * len(RAYS)
        if spec.remembers_within:
            keep |= _squared_range(points, x, y) < spec.remembers_within**2
        middle = round(x / spec.cell) * spec.cell, round(y / spec.cell) * spec.cell
        cells, inside = _cells(points, *middle, spec.cell, spec.cells // 2)
        if number % _REFRESH_SWEEPS:
            returns = np.bincount(cells[len(self._stored) :], minlength=(spec.cells + 2) ** 2)
            keep |= returns.take(cells) < _BUSY_CELL
        rows = np.flatnonzero(keep & inside).astype(np.int32)
        slots = voxels.take(rows)
        self._table[slots] = rows  # Of several writes to one slot, the last and newest stays.
        rows = rows[self._table.take(slots) == rows]
        self._stored = points.take(rows, axis=0)
        self._tags, self._voxels = tags.take(rows), voxels.take(rows)
        self.publish(number, x, y)

    def publish(self, number: int, x: float, y: float) -> None:
        """Work out `points`, as of sweep `number`, which was taken at x, y."""
        spec, stored = self._spec, self._stored
        half = round((spec.cells - 1) * spec.cell / 2 / spec.ground_cell)
        cells, keep = _cells(stored, x, y, spec.ground_cell, half)
        levels = np.rint(stored[:, 2] * (1 / _LEVEL)).astype(np.int32) + _LEVELS // 4
        levels = levels.clip(0, _LEVELS - 1)
        ground, counts = _quantiles(cells[keep], levels[keep], 2 * half + 3, spec.quantile)
        heights = ((levels - ground.take(cells)) * _LEVEL).astype(np.float32)
        keep &= (heights >= 0) & (counts.take(cells) >= spec.least_points)
        if spec.drops_unseen:
            ranges, tall = np.sqrt(_squared_range(stored, x, y)), heights > _TALL
            dropped = np.zeros(len(ground), bool)
            dropped[cells[tall & (stored[:, 2] - SENSOR_HEIGHT > _LOWEST_VIEW * ranges)]] = True
            dropped[cells[ranges < _UNDER_ROBOT]] = True
            dropped[cells[tall & (self._tags >= number * len(RAYS))]] = False
            keep &= ~dropped.take(cells)
        self.points = stored.compress(keep, axis=0)
        self.points[:, 3] = heights[keep]

    def _voxels_of(self, points: np.ndarray) -> np.ndarray:
        index = np.floor(points * (1 / self._spec.voxel) + 0.5).astype(np.int32)
        wrap = self._side - 1
        return ((index[:, 2] & 31) * self._side + (index[:, 0] & wrap)) * self._side + (
            index[:, 1] & wrap
        )

    def state(self) -> str:
        """The tags alone: the points can be cast again."""
        return pack(self._tags)

    def restore(self, state: str, sweep_again: Callable[[int], Sweep]) -> None:
        self._tags = unpack(state)
        numbers, rays = np.divmod(self._tags, len(RAYS))
        self._stored = np.empty((len(rays), 4), np.float32)
        for number in np.unique(numbers).tolist():
            rows = numbers == number
            self._stored[rows] = sweep_again(number).points[rays[rows]]
        self._voxels = self._voxels_of(self._stored)


def _cells(
    points: np.ndarray, x: float, y: float, size: float, half: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's square in a grid centred on x, y, and whether it is within `half` squares.

    The grid has an empty border, and points beyond it go to its first square.
    """
    column, row = (
        np.floor((points[:, axis] - at) * (1 / size) + (half + 1.5)).astype(np.int32)
        for axis, at in enumerate((x, y))
    )
    last = 2 * half + 2
    inside = (np.minimum(column, row) > 0) & (np.maximum(column, row) < last)
    return (column * (last + 1) + row) * inside, inside


def _quantiles(
    cells: np.ndarray, levels: np.ndarray, side: int, quantile: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each square: the quantile of the levels in it and its neighbours, and their number."""
    around = (np.arange(-1, 2)[:, None] * side + np.arange(-1, 2)).astype(np.int32).reshape(9, 1)
    keys = np.append(cells * _LEVELS + levels + around * _LEVELS, np.int32(side**2 * _LEVELS))
    keys.sort()
    starts = keys.searchsorted(np.arange(side**2 + 1, dtype=np.int32) * _LEVELS)
    counts = np.diff(starts)
    return keys.take(starts[:-1] + (quantile * counts).astype(np.intp)) % _LEVELS, counts


def _squared_range(points: np.ndarray, x: float, y: float) -> np.ndarray:
    return (points[:, 0] - x) ** 2 + (points[:, 1] - y) ** 2


def extended_points(local: Terrain, wide: Terrain, x: float, y: float) -> np.ndarray:
    inner = _squared_range(local.points, x, y) <= INNER_RADIUS**2
    outer = _squared_range(wide.points, x, y) > INNER_RADIUS**2
    return np.concatenate([local.points.compress(inner, 0), wide.points.compress(outer, 0)])


def split(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ground points, and one obstacle point for each column of voxels, both as x + iy."""
    flat = np.ascontiguousarray(points[:, :2], np.float32).view(np.complex64)[:, 0]
    high = points[:, 3] >= OBSTACLE_HEIGHT
    obstacles = flat[high]
    column = np.floor(obstacles.view(np.float32) * (1 / LOCAL.voxel) + 0.5).astype(np.int32) & 255
    slots, rows = column[0::2] * 256 + column[1::2], np.arange(len(obstacles), dtype=np.int32)
    table = np.empty(256 * 256, np.int32)
    table[slots] = rows
    return flat[~high], obstacles[table.take(slots) == rows]


def thinned_obstacles(points: np.ndarray) -> np.ndarray:
    """What the local planner sees: the centroid of the obstacle points in each voxel, as x + iy."""
    high = points.compress(points[:, 3] > OBSTACLE_HEIGHT, axis=0)
    x, y, z = (np.floor(high[:, axis] / _PLANNER_VOXEL).astype(np.int32) for axis in range(3))
    voxels = ((x & 63) * 64 + (y & 63)) * 8 + (z & 7)
    counts = np.bincount(voxels)
    filled = np.flatnonzero(counts)
    xs, ys = (np.bincount(voxels, high[:, axis])[filled] for axis in (0, 1))
    return ((xs + 1j * ys) / counts[filled]).astype(np.complex64)
