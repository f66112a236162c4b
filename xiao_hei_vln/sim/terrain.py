"""The two terrain maps, which keep recent lidar points near the ground and then forget them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.sim.lidar import RAYS, SENSOR_HEIGHT, Sweep
from xiao_hei_vln.sim.packing import pack, unpack

SWEEP_SECONDS = 0.5
OBSTACLE_HEIGHT = 0.05
INNER_RADIUS = 4.0  # The wide map copies this much from the local one.


@dataclass(frozen=True)
class TerrainSpec:
    voxel: float
    cell: float
    cells: int
    highest: float
    decay_seconds: float
    remembers_within: float
    blind_within: float


LOCAL = TerrainSpec(0.05, 1.0, 11, SENSOR_HEIGHT + 0.3, 1.0, 1.75, 0.0)
# Its own height limit is looser than the 1.5 m at which intensities end.
WIDE = TerrainSpec(0.1, 2.0, 21, 1.5, 4.0, 0.0, INNER_RADIUS)


class Terrain:
    """The newest point of each voxel. A point's tag says which ray of which sweep found it."""

    def __init__(self, spec: TerrainSpec) -> None:
        self._spec = spec
        self.points = np.empty((0, 4), np.float32)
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
        points = np.concatenate([self.points, fresh])
        tags = np.concatenate([self._tags, rays + number * len(RAYS)])
        voxels = np.concatenate([self._voxels, self._voxels_of(fresh)])

        keep = tags >= (number - round(spec.decay_seconds / SWEEP_SECONDS)) * len(RAYS)
        if spec.remembers_within:
            keep |= _squared_range(points, x, y) < spec.remembers_within**2
        for axis, position in enumerate((x, y)):
            middle = round(position / spec.cell) * spec.cell
            keep &= np.abs(points[:, axis] - middle) < spec.cells * spec.cell / 2
        rows = np.flatnonzero(keep).astype(np.int32)
        slots = voxels.take(rows)
        self._table[slots] = rows  # Of several writes to one slot, the last and newest stays.
        rows = rows[self._table.take(slots) == rows]
        self.points = points.take(rows, axis=0)
        self._tags, self._voxels = tags.take(rows), voxels.take(rows)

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
        self.points = np.empty((len(rays), 4), np.float32)
        for number in np.unique(numbers).tolist():
            rows = numbers == number
            self.points[rows] = sweep_again(number).points[rays[rows]]
        self._voxels = self._voxels_of(self.points)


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
