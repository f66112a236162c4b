"""Boxes that stand upright and turn about z, as the challenge annotates and scores them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from shapely import Polygon

Vec2 = tuple[float, float]
Vec3 = tuple[float, float, float]


def wrap_angle(angle: float) -> float:
    """The same angle in [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


@dataclass(frozen=True)
class Box:
    """An oriented box in the map frame. `size` holds full lengths along its own axes."""

    center: Vec3
    size: Vec3
    heading: float = 0.0

    @property
    def xy(self) -> Vec2:
        return self.center[0], self.center[1]

    @property
    def bottom(self) -> float:
        return self.center[2] - self.size[2] / 2

    @property
    def top(self) -> float:
        return self.center[2] + self.size[2] / 2

    @property
    def volume(self) -> float:
        return self.size[0] * self.size[1] * self.size[2]

    @cached_property
    def axes(self) -> np.ndarray:
        """2 x 2; the rows are the box's own x and y directions."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return np.array([[cos, sin], [-sin, cos]])

    @cached_property
    def corners_xy(self) -> np.ndarray:
        """4 x 2, anticlockwise."""
        signs = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
        return (signs * self.size[:2]) @ self.axes + self.xy

    @cached_property
    def footprint(self) -> Polygon:
        return Polygon(self.corners_xy)

    def corners(self) -> np.ndarray:
        """8 x 3: the bottom four, then the top four."""
        heights = np.repeat([self.bottom, self.top], 4)
        return np.column_stack([np.tile(self.corners_xy, (2, 1)), heights])

    def bounds(self) -> tuple[Vec3, Vec3]:
        """The lowest and highest corner of the enclosing axis-aligned box."""
        (x0, y0), (x1, y1) = self.corners_xy.min(0).tolist(), self.corners_xy.max(0).tolist()
        return (x0, y0, self.bottom), (x1, y1, self.top)

    def distance_xy(self, points: ArrayLike) -> np.ndarray:
        """Distance from each (..., 2) point to the footprint; 0 inside it."""
        local = (np.asarray(points, dtype=float)[..., :2] - self.xy) @ self.axes.T
        outside = np.maximum(np.abs(local) - np.array(self.size[:2]) / 2, 0.0)
        return np.hypot(outside[..., 0], outside[..., 1])

    def iou(self, other: Box) -> float:
        """Intersection over union of the two volumes, as turned by their headings."""
        height = min(self.top, other.top) - max(self.bottom, other.bottom)
        if height <= 0 or self.volume <= 0 or other.volume <= 0:
            return 0.0
        shared = self.footprint.intersection(other.footprint).area * height
        return min(1.0, shared / (self.volume + other.volume - shared))
