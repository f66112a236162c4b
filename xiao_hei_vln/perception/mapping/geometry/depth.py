"""The remembered lidar returns as the camera would see them, hidden ones left out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.perception.panorama import Camera, rays_to_pixels

CELL = 4  # pixels
ROWS, COLUMNS = PANORAMA_HEIGHT // CELL, PANORAMA_WIDTH // CELL
UNKNOWN = np.float32(99.0)

_INDEX_BITS = 18
_RANGE_STEP = 0.002
_NONE = np.iinfo(np.int32).max


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Cells of 4 x 4 pixels, two turns wide, so that a window across the seam is a plain slice.

    Attributes:
        index: Each cell's visible point, or -1.
        surface: Each cell's range with the gaps between returns closed, or UNKNOWN.
    """

    camera: Camera
    xyz: np.ndarray
    u: np.ndarray
    v: np.ndarray
    range: np.ndarray
    index: np.ndarray
    surface: np.ndarray

    @classmethod
    def render(cls, camera: Camera, xyz: np.ndarray) -> DepthImage:
        """`xyz` is 3 x N in the map frame."""
        offsets = xyz - camera.origin.astype(np.float32)[:, None]
        local = camera.rotation.T.astype(np.float32) @ offsets
        u, v = rays_to_pixels(local.T)
        ranges = np.sqrt(local[0] ** 2 + local[1] ** 2 + local[2] ** 2)

        # Range above index in one integer, so that one minimum finds each cell's nearest point.
        codes = np.minimum(ranges * np.float32(1 / _RANGE_STEP), 8000).astype(np.int32)
        codes = (codes << _INDEX_BITS) | np.arange(len(ranges), dtype=np.int32)
        rows = np.clip(v * np.float32(1 / CELL) + 1, 0, ROWS + 1).astype(np.int32)
        nearest = np.full((ROWS + 2) * COLUMNS, _NONE, np.int32)
        np.minimum.at(nearest, rows * COLUMNS + (u * np.float32(1 / CELL)).astype(np.int32), codes)
        nearest = nearest.reshape(-1, COLUMNS)[1:-1]  # the outer rows took what is out of view

        filled = nearest != _NONE
        raw = np.where(filled, (nearest >> _INDEX_BITS).astype(np.float32) * _RANGE_STEP, UNKNOWN)
        surface = _close(raw)
        visible = filled & (raw < surface * 1.04 + 0.12)
        index = np.where(visible, nearest & ((1 << _INDEX_BITS) - 1), -1)
        return cls(camera, xyz, u, v, ranges, np.tile(index, 2), np.tile(surface, 2))

    def window(self, x1: float, y1: float, x2: float, y2: float) -> tuple[slice, slice]:
        """The cells that a box of pixels touches."""
        first = int(x1 // CELL)
        count = min(int(x2 // CELL) + 1 - first, COLUMNS)
        rows = slice(max(int(y1 // CELL), 0), max(int(y2 // CELL) + 1, 0))
        return rows, slice(first % COLUMNS, first % COLUMNS + count)


def _close(ranges: np.ndarray, radius: int = 2) -> np.ndarray:
    """Grey closing: a near surface covers the gaps between its returns, and keeps its outline."""
    pad = 2 * radius
    image = np.concatenate([ranges[:, -pad:], ranges, ranges[:, :pad]], axis=1)
    image = np.concatenate([image[:1]] * pad + [image] + [image[-1:]] * pad)
    for pick in (np.minimum, np.maximum):
        for _ in range(pad):
            image = pick(image[1:], image[:-1])
            image = pick(image[:, 1:], image[:, :-1])
    return image
