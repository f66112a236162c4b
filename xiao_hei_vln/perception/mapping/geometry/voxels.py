"""A fixed-size memory of lidar returns.

One sweep is sparse and, being tilted, misses low things behind the robot and high things ahead of
it. Earlier sweeps fill those holes. Each voxel keeps the mean of its returns, which also averages
away range noise.
"""

from __future__ import annotations

import numpy as np

VOXEL = 0.04
SLOTS = 1 << 17
MAX_RANGE = 14.0
FLOOR_BAND = 0.05  # returns this near the floor's height are floor

_MIN_RANGE = 0.25  # nearer returns come from the robot itself
_MAX_SWEEP = 16_000
_MAX_WEIGHT = 30
_PARTS = 16
_BEARINGS = 60, 120  # cells of three degrees
_CLEARING_RANGE = 5.0
_SAVED = 30_000
_SAVED_STEP = 0.002
_EMPTY = np.float32(1e9)


class VoxelMemory:
    """A direct-mapped table of voxels. Of two that want one slot, the nearer to the robot stays.

    So time and memory are the same in a room and in a building, and what is forgotten is far away.
    """

    def __init__(self) -> None:
        self.xyz = np.full((3, SLOTS), _EMPTY, np.float32)
        self.weight = np.zeros(SLOTS, np.float32)
        self.latest = np.empty((3, 0), np.float32)
        self.origin = np.zeros(3, np.float32)
        self._keys = np.full(SLOTS, -1, np.int64)
        self._part = 0

    def add(
        self, points: np.ndarray, origin: np.ndarray, floor_z: float, sharp: float = MAX_RANGE
    ) -> None:
        """Fold in one sweep of N x 3 map points, taken from `origin`.

        Those beyond `sharp` metres are too noisy to keep, and serve only until the next sweep.
        """
        self.origin = origin.astype(np.float32)
        xyz = np.ascontiguousarray(points[:: 1 + len(points) // _MAX_SWEEP].T, np.float32)
        reach = self._reach(xyz)
        filler = (xyz[0] == 0) & (xyz[1] == 0) & (xyz[2] == 0)
        self.latest = xyz.compress((reach > _MIN_RANGE**2) & (reach < MAX_RANGE**2) & ~filler, 1)
        self._clear_seen_through(floor_z)
        kept = self.latest
        if sharp < MAX_RANGE:
            kept = kept.compress(self._reach(kept) < sharp**2, 1)
        self._insert(kept, np.ones(kept.shape[1], np.float32), floor_z)

    def around(self, origin: np.ndarray) -> np.ndarray:
        """3 x N: the voxels within range of `origin`, and the latest sweep in full."""
        x, y = self.xyz[0] - np.float32(origin[0]), self.xyz[1] - np.float32(origin[1])
        near = np.flatnonzero(x * x + y * y < MAX_RANGE**2)
        return np.concatenate([self.xyz.take(near, 1), self.latest], axis=1)

    def within(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The N x 3 voxels in an axis-aligned box, and how many returns each stands for."""
        (x0, y0, z0), (x1, y1, z1) = low.tolist(), high.tolist()
        x, y, z = self.xyz
        slots = np.flatnonzero((x > x0) & (x < x1) & (y > y0) & (y < y1))
        heights = z[slots]
        slots = slots[(heights > z0) & (heights < z1)]
        return self.xyz.take(slots, 1).T.astype(float), self.weight[slots]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The voxels nearest the robot. The rest come back with the next sweeps."""
        slots = np.flatnonzero(self.weight)
        if len(slots) > _SAVED:
            slots = slots[np.argpartition(self._reach(self.xyz.take(slots, 1)), _SAVED)[:_SAVED]]
        steps = np.rint((self.xyz.take(slots, 1) - self.origin[:, None]) / _SAVED_STEP)
        fits = (np.abs(steps) < 2**15).all(axis=0)
        return {
            "voxel_origin": self.origin,
            "voxel_steps": steps.compress(fits, 1).astype(np.int16),
            "voxel_weights": np.ceil(self.weight[slots[fits]]).astype(np.uint8),
        }

    def to_exact_arrays(self) -> dict[str, np.ndarray]:
        slots = np.flatnonzero(self.weight)
        return {
            "voxel_origin": self.origin,
            "voxel_table": self.weight.astype(np.uint8),  # whole numbers
            "voxel_xyz": self.xyz.take(slots, 1),
            "voxel_keys": self._keys[slots],
            "voxel_latest": self.latest,
            "voxel_part": np.array(self._part),
        }

    def restore(self, arrays: dict[str, np.ndarray], floor_z: float) -> None:
        """From either kind of arrays."""
        self.origin = arrays["voxel_origin"].astype(np.float32)
        if "voxel_table" in arrays:
            self.weight[:] = arrays["voxel_table"]
            slots = np.flatnonzero(self.weight)
            self.xyz[:, slots], self._keys[slots] = arrays["voxel_xyz"], arrays["voxel_keys"]
            self.latest, self._part = arrays["voxel_latest"], int(arrays["voxel_part"])
            return
        xyz = arrays["voxel_steps"] * np.float32(_SAVED_STEP) + self.origin[:, None]
        self._insert(xyz, arrays["voxel_weights"].astype(np.float32), floor_z)

    def _reach(self, xyz: np.ndarray) -> np.ndarray:
        x, y = xyz[0] - self.origin[0], xyz[1] - self.origin[1]
        return x * x + y * y

    def _clear_seen_through(self, floor_z: float) -> None:
        """Forget what the latest sweep passed through: people, and doors since opened.

        Each sweep checks one part of the table, in turn.
        """
        self._part = (self._part + 1) % _PARTS
        start = self._part * (SLOTS // _PARTS)
        reach = self._reach(self.xyz[:, start : start + SLOTS // _PARTS])
        slots = start + np.flatnonzero((reach < _CLEARING_RANGE**2) & (reach > 1))
        cells, ranges = self._bearings(self.latest)
        nearest = _nearest(cells, ranges)
        # A ray that grazes an edge proves nothing, so the cells around must be clear as well. The
        # floor in them does not count, or whatever stood on it would leave its feet behind.
        around = _nearest(cells, np.where(self.latest[2] < floor_z + FLOOR_BAND, _EMPTY, ranges))
        for axis in (0, 1):
            beside = np.minimum(np.roll(around, 1, axis), np.roll(around, -1, axis))
            around = np.minimum(around, beside)
        clear = np.minimum(nearest - 0.15, around - 0.4)
        cells, ranges = self._bearings(self.xyz.take(slots, 1))
        gone = slots[clear.ravel()[cells] > ranges]
        self.xyz[:, gone], self.weight[gone], self._keys[gone] = _EMPTY, 0, -1

    def _bearings(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's cell in a coarse image of the sweep, and its range on the level."""
        x, y, z = xyz - self.origin[:, None]
        ranges = np.sqrt(x * x + y * y)
        rows, columns = _BEARINGS
        row = ((np.arctan2(z, ranges) / np.pi + 0.5) * (rows - 0.01)).astype(np.int32)
        column = ((np.arctan2(y, x) / np.pi + 1) * (columns / 2 - 0.01)).astype(np.int32)
        return row * columns + column, ranges

    def _insert(self, xyz: np.ndarray, weights: np.ndarray, floor_z: float) -> None:
        i, j, k = np.floor(xyz * np.float32(1 / VOXEL)).astype(np.int64)
        coarse = np.where(xyz[2] < floor_z + FLOOR_BAND, ~3, ~0)  # the floor needs little detail
        i, j = i & coarse, j & coarse
        keys = ((i & 0xFFFFF) << 40) | ((j & 0xFFFFF) << 20) | (k & 0xFFFFF)
        slots = (i * 40_507 + j * 92_821 + k * 68_917) & (SLOTS - 1)

        held = self.xyz.take(slots, 1)
        same = self._keys[slots] == keys
        wins = np.flatnonzero(same | (self._reach(xyz) < self._reach(held)))
        before = (self.weight[slots] * same)[wins]
        slots, after = slots[wins], before + weights[wins]
        share = before / after
        for axis in range(3):
            new = xyz[axis][wins]
            self.xyz[axis][slots] = new + (held[axis][wins] - new) * share
        self.weight[slots] = np.minimum(after, _MAX_WEIGHT)
        self._keys[slots] = keys[wins]


def _nearest(cells: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Each cell's least range, or 0 where it has no return."""
    nearest = np.full(_BEARINGS, np.inf, np.float32)
    np.minimum.at(nearest.ravel(), cells, ranges)
    nearest[nearest == np.inf] = 0
    return nearest
