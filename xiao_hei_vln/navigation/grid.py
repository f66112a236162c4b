"""Where a raster lies in the map frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Grid:
    """Square cells, indexed [x, y]. `corner` counts cells from the map's origin to cell [0, 0]."""

    resolution: float
    corner: tuple[int, int]
    shape: tuple[int, int]

    def cells(self, points: ArrayLike) -> np.ndarray:
        """(..., 2) indices of the cells that hold the points. They may lie off the grid."""
        xy = np.asarray(points)[..., :2]
        return np.floor(xy / self.resolution).astype(np.intp) - self.corner

    def centers(self, cells: ArrayLike) -> np.ndarray:
        return (np.asarray(cells) + self.corner + 0.5) * self.resolution

    def index(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """An index into a layer. Points off the grid take the nearest cell of its edge."""
        xy = np.asarray(points)

        def along(axis: int) -> np.ndarray:  # numpy is slow over rows of two
            cells = np.floor(xy[..., axis] / self.resolution).astype(np.intp) - self.corner[axis]
            return np.minimum(np.maximum(cells, 0), self.shape[axis] - 1)

        return along(0), along(1)

    def window(self, low: ArrayLike, high: ArrayLike) -> tuple[slice, slice]:
        """The cells between two corners, as far as the grid reaches."""
        x0, y0 = self.cells(low).clip(0, self.shape)
        x1, y1 = (self.cells(high) + 1).clip(0, self.shape)
        return slice(x0, x1), slice(y0, y1)

    def points(self, window: tuple[slice, slice]) -> np.ndarray:
        """The centre of each cell of a window, as (nx, ny, 2)."""
        return self.centers(np.moveaxis(np.mgrid[window], 0, -1))

    def part(self, window: tuple[slice, slice]) -> Grid:
        x, y = window
        corner = int(self.corner[0] + x.start), int(self.corner[1] + y.start)
        return Grid(self.resolution, corner, (int(x.stop - x.start), int(y.stop - y.start)))

    def halved(self) -> Grid:
        """The grid of `pool`'s result. The corner and the shape must be even."""
        (x, y), (nx, ny) = self.corner, self.shape
        return Grid(2 * self.resolution, (x // 2, y // 2), (nx // 2, ny // 2))

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top, in metres."""
        (x, y), (nx, ny), size = self.corner, self.shape, self.resolution
        return x * size, (x + nx) * size, y * size, (y + ny) * size


def pool(layer: np.ndarray) -> np.ndarray:
    """The largest value of each 2 x 2 block."""
    rows = np.maximum(layer[::2], layer[1::2])
    return np.maximum(rows[:, ::2], rows[:, 1::2])
