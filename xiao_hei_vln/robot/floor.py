"""Where the floor is in a depth camera's points: its height, and the tilt that TF leaves."""

from __future__ import annotations

import numpy as np


class FloorLevel:
    """The floor's height in the map frame, from a running histogram of the returns' heights."""

    _STEP = 0.02
    _DEPTHS = np.arange(-0.1, 2.2, _STEP)  # below the base's frame
    _MOUNTED = 0.4  # a base frame that is higher above the floor is carried, and on no wheels
    _ENOUGH = 300  # returns
    _FLAT = 3.0  # how many times more returns a flat surface gives than a slice of the walls

    def __init__(self) -> None:
        self._edges: np.ndarray | None = None
        self._returns = np.zeros(len(self._DEPTHS) - 1)
        self._rolled_at: float | None = None  # the base's last height, if it was on the floor

    def update(self, heights: np.ndarray, base_z: float) -> float:
        if self._edges is not None and self._rolled_at is not None:
            self._edges = self._edges + base_z - self._rolled_at  # 3D SLAM lets z drift
        if self._edges is None or not self._edges[0] < base_z < self._edges[-1] + 1:
            self._edges, self._returns[:] = base_z - self._DEPTHS[::-1], 0
        self._returns = 0.98 * self._returns + np.histogram(heights, self._edges)[0]
        level = self._level(self._edges[:-1] + self._STEP / 2, base_z)
        self._rolled_at = base_z if base_z - level < self._MOUNTED else None
        return level

    def _level(self, levels: np.ndarray, base_z: float) -> float:
        bands = np.convolve(self._returns, np.ones(3), "same")
        # A camera may not have faced the floor yet. In most maps that is at z = 0.
        guess = 0.0 if 0 <= base_z < self._DEPTHS[-1] else base_z
        if bands.max() < self._ENOUGH:
            return guess
        is_strong = bands >= max(0.1 * bands.max(), self._ENOUGH)
        under_wheels = (levels > base_z - self._MOUNTED) & (levels < base_z + 2 * self._STEP)
        flats = np.flatnonzero(under_wheels & is_strong & (bands > self._FLAT * bands[-2]))
        # Of two flat levels there, the lower is down a step. With none, a wall ends at the floor.
        first = max(int(flats[-1]) - 4, 0) if len(flats) else int(is_strong.argmax())
        peak = first + int(bands[first : first + 5].argmax())
        near = slice(max(peak - 2, 0), peak + 3)
        level = float(np.average(levels[near], weights=self._returns[near]))
        is_a_table = level > guess + self._MOUNTED / 2 and base_z - level > self._MOUNTED / 2
        return guess if is_a_table or level > base_z + self._STEP * 2 else level


class Tilt:
    """The slope that level surfaces seem to have, because a mount was measured by hand."""

    _MOST = 0.09  # about 5 degrees
    _LEAST = 0.008  # less is noise, and does no harm
    _POINTS, _TRIALS = 400, 40
    _THICKNESS = 0.02  # metres
    _SHARE, _SPREAD = 0.2, 0.15  # of the points, and their least deviation along the plane

    def __init__(self) -> None:
        self._slope: np.ndarray | None = None
        self._triples = np.random.default_rng(0).random((self._TRIALS, 3))

    def rise(self, local: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """What the tilt adds to each height. `local` is N x 2, ahead and left of the base."""
        step = len(local) // self._POINTS + 1
        if (slope := self._fit(local[::step], heights[::step])) is not None:
            self._slope = slope if self._slope is None else 0.8 * self._slope + 0.2 * slope
        if self._slope is None or np.hypot(*self._slope) < self._LEAST:
            return np.zeros(len(local))
        return local @ self._slope

    def _fit(self, local: np.ndarray, heights: np.ndarray) -> np.ndarray | None:
        """The slope of the largest nearly level plane, by RANSAC. A table top will do."""
        if len(local) < self._POINTS / 4:
            return None
        rows = np.insert(local, 2, 1, axis=1)
        chosen = (self._triples * len(rows)).astype(int)
        planes = (np.linalg.pinv(rows[chosen]) @ heights[chosen][..., None])[..., 0]
        on = np.abs(planes @ rows.T - heights) < self._THICKNESS
        on &= (np.hypot(*planes[:, :2].T) < self._MOST)[:, None]
        best = on[on.sum(axis=1).argmax()]
        if best.mean() < self._SHARE:
            return None
        if np.linalg.eigvalsh(np.cov(local[best].T))[0] < self._SPREAD**2:
            return None
        return np.linalg.lstsq(rows[best], heights[best], rcond=None)[0][:2]
