"""Where the robot has looked from, what it asked for there, and how far it could see."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.perception.cameras import CameraModel
from xiao_hei_vln.perception.mapping.geometry.depth import DepthImage
from xiao_hei_vln.perception.panorama import PIXELS_PER_RADIAN, rays_to_pixels

SAME_PLACE = 0.3  # metres
MAX_PLACES = 48

_SAME_HEADING = 0.15  # of the field of view
_CELL = 8  # pixels
_STEP = 0.06  # metres a level of the stored depth
_UNKNOWN = 255
_SHAPE = PANORAMA_HEIGHT // _CELL, PANORAMA_WIDTH // _CELL
# The middle of a box, and a point towards each corner.
_SAMPLES = np.vstack([[0, 0, 0], 0.6 * np.indices((2, 2, 2)).reshape(3, -1).T - 0.3])


@dataclass(frozen=True, eq=False)
class Boxes:
    """N boxes as arrays. The columns of each of `axes` are that box's own directions."""

    centre: np.ndarray
    size: np.ndarray
    axes: np.ndarray

    def take(self, rows: np.ndarray) -> Boxes:
        return Boxes(self.centre[rows], self.size[rows], self.axes[rows])

    def points(self, pattern: np.ndarray) -> np.ndarray:
        """N x P x 3 map points, from P x 3 shares of each box's size."""
        return (pattern * self.size[:, None]) @ self.axes.transpose(0, 2, 1) + self.centre[:, None]

    def distance(self, points: np.ndarray) -> np.ndarray:
        """N x P, from each box to P x 3 points, or to its own of N x P x 3. 0 inside it."""
        local = np.abs((points - self.centre[:, None]) @ self.axes) - self.size[:, None] / 2
        return np.sqrt((np.maximum(local, 0) ** 2).sum(axis=2))


class Places:
    """The latest MAX_PLACES places. Each has a number that is never used again."""

    def __init__(self) -> None:
        self.number = np.full(MAX_PLACES, -1)
        self.origin = np.full((MAX_PLACES, 3), 1e6)
        self.rotation = np.tile(np.eye(3), (MAX_PLACES, 1, 1))
        self.depth = np.full((MAX_PLACES, *_SHAPE), _UNKNOWN, np.uint8)
        self.asked: list[frozenset[str]] = [frozenset()] * MAX_PLACES

    def visit(self, depth: DepthImage, labels: frozenset[str], model: CameraModel) -> int:
        """Record a look. Gives the slot of its place, which for a narrow camera has a heading."""
        apart = np.linalg.norm(self.origin - depth.camera.origin, axis=1)
        if model.field[0] < math.tau:
            alike = self.rotation[:, :, 0] @ depth.camera.rotation[:, 0]
            apart[alike < math.cos(_SAME_HEADING * model.field[0])] = np.inf
        slot = int(apart.argmin())
        if apart[slot] > SAME_PLACE:
            slot = int(self.number.argmin())
            self.number[slot] = self.number.max() + 1
            self.asked[slot] = frozenset()
        self.asked[slot] |= labels
        if apart[slot] > SAME_PLACE or apart[slot] < 0.05:
            self.origin[slot], self.rotation[slot] = depth.camera.origin, depth.camera.rotation
            surface = depth.surface[::2, : 2 * _SHAPE[1] : 2]
            self.depth[slot] = np.minimum(surface / _STEP + 0.5, _UNKNOWN)
            self.depth[slot] *= _in_view(model)  # at a depth of 0, all is hidden and nothing missed
        return slot

    def expire(self, slots: Iterable[int] = range(MAX_PLACES)) -> None:
        """What was not seen from these places no longer speaks against a thing that is found."""
        for slot in slots:
            self.asked[slot] = frozenset()

    def exposure(self, boxes: Boxes, slots: list[int]) -> np.ndarray:
        """Slots x N, from 0 to 1: how plainly each box would have shown, by size and occlusion."""
        used = np.array(slots)
        origin = self.origin[used]
        offsets = boxes.points(_SAMPLES).reshape(-1, 3) - origin[:, None]
        u, v = rays_to_pixels(offsets @ self.rotation[used])
        rows = np.clip(v / _CELL, 0, _SHAPE[0] - 1).astype(int)
        shape = len(used), len(boxes.centre), len(_SAMPLES)
        levels = self.depth[used[:, None], rows, (u / _CELL).astype(int)].reshape(shape)
        in_view = ((v >= 0) & (v < PANORAMA_HEIGHT)).reshape(shape)

        # Where each ray enters the box: whatever is seen from there on does not hide it.
        local = (offsets.reshape(*shape, 3) @ boxes.axes).transpose(3, 0, 1, 2)
        ranges = np.sqrt((local * local).sum(axis=0))
        inside = boxes.size.T[:, None, :, None] * (0.5 + np.sign(local) * _SAMPLES.T[:, None, None])
        entry = ranges * (1 - (inside / (np.abs(local) + 1e-9)).min(axis=0))
        clear = np.where(levels == _UNKNOWN, 0.5, levels * _STEP > entry * 0.98 - 0.07) * in_view

        x, y, z = boxes.size.T
        area = (np.abs(local[..., 0]) * np.array([y * z, x * z, x * y])[:, None]).sum(axis=0)
        share = clear.mean(axis=2)
        pixels = share * area * PIXELS_PER_RADIAN**2 / np.maximum(ranges[..., 0], 0.3) ** 3
        return share * np.interp(np.sqrt(pixels), [7, 14, 50], [0, 0.5, 1])


@lru_cache(maxsize=4)
def _in_view(model: CameraModel) -> np.ndarray:
    rows, columns = np.ogrid[: _SHAPE[0], : _SHAPE[1]]
    return model.covers((columns + 0.5) * _CELL, (rows + 0.5) * _CELL)
