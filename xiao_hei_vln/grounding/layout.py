"""The known objects as arrays. Methods take arrays of row numbers that broadcast together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match
from xiao_hei_vln.language.things import TRAITS, Trait
from xiao_hei_vln.scene_graph import SceneObject

CONFIRMED = 0.5
Rows = np.ndarray


class Layout:
    """Each box is turned so that its first axis is its longer one. Heights are above the floor."""

    def __init__(self, objects: Sequence[SceneObject], floor_z: float, robot_xy: Vec2) -> None:
        self.objects = objects
        self.robot_xy = robot_xy
        table = np.array(
            [
                (*o.box.center, *o.box.size, o.box.heading, o.confidence, o.box_quality)
                for o in objects
            ],
            dtype=float,
        ).reshape(-1, 9)
        self.x, self.y, self.z = table[:, 0], table[:, 1], table[:, 2] - floor_z
        self.half_long = table[:, 3:5].max(axis=1) / 2
        self.half_short = table[:, 3:5].min(axis=1) / 2
        self.height = table[:, 5]
        self.bottom, self.top = self.z - self.height / 2, self.z + self.height / 2
        heading = table[:, 6] + np.where(table[:, 4] > table[:, 3], np.pi / 2, 0.0)
        self.cos, self.sin = np.cos(heading), np.sin(heading)
        self.radius = np.hypot(self.half_long, self.half_short)
        self.confirmed = table[:, 7] >= CONFIRMED
        # The step at CONFIRMED keeps a doubtful object from outweighing any confirmed one.
        self.trust = np.where(
            self.confirmed, np.interp(table[:, 7], [0.5, 0.7, 0.9], [0.6, 0.87, 1]), table[:, 7] / 2
        )
        # With a box that is only a guess, it takes more evidence to place an object anywhere.
        self.trust *= 1 - 0.35 * ramp(table[:, 8], 0.2, 0.1) * ramp(table[:, 7], 0.95, 0.75)
        self.doubt = 1 - np.clip(table[:, 8], 0, 1)
        self.unnamed = np.array(
            [max(1 - o.label_confidence - sum(o.other_labels.values()), 0.0) for o in objects]
        )
        self.rows_by_label: dict[str, list[int]] = {}
        for row, item in enumerate(objects):
            self.rows_by_label.setdefault(item.label, []).append(row)
        self._masks: dict[tuple[str, ...], np.ndarray] = {}

    def name(self, row: int) -> str:
        return f"{self.objects[row].label} {self.objects[row].object_id}"

    def is_any(self, *nouns: str) -> np.ndarray:
        """Which objects are labelled as one of the nouns, or a kind of it."""
        if nouns not in self._masks:
            mask = self._masks[nouns] = np.zeros(len(self.objects), dtype=bool)
            for label, rows in self.rows_by_label.items():
                mask[rows] = any(noun_match(noun, label) >= KIND_OF for noun in nouns)
        return self._masks[nouns]

    def with_trait(self, trait: Trait) -> np.ndarray:
        return self.is_any(*TRAITS[trait])

    @cached_property
    def walls(self) -> Rows:
        """Thin walls only: a thick box may be an alcove, or all the walls of a house."""
        return np.flatnonzero(self.is_any("wall") & (self.half_short < 0.21) & (self.height > 1.8))

    def offset(self, frame: Rows, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points as seen along and across the boxes in `frame`."""
        dx, dy, cos, sin = x - self.x[frame], y - self.y[frame], self.cos[frame], self.sin[frame]
        return dx * cos + dy * sin, dy * cos - dx * sin

    def reach(self, rows: Rows, ux: np.ndarray, uy: np.ndarray) -> np.ndarray:
        """How far each footprint extends from its centre in a unit direction."""
        cos, sin = self.cos[rows], self.sin[rows]
        along, across = np.abs(ux * cos + uy * sin), np.abs(uy * cos - ux * sin)
        return along * self.half_long[rows] + across * self.half_short[rows]

    def outside(self, frame: Rows, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The distance from points to the footprints in `frame`; 0 inside."""
        along, across = self.offset(frame, x, y)
        return _length(
            np.abs(along) - self.half_long[frame], np.abs(across) - self.half_short[frame]
        )

    def separation(self, frame: Rows, other: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The gaps between footprints along and across `frame`; negative where they overlap."""
        along, across = self.offset(frame, self.x[other], self.y[other])
        cos, sin = self.cos[frame], self.sin[frame]
        return (
            np.abs(along) - self.half_long[frame] - self.reach(other, cos, sin),
            np.abs(across) - self.half_short[frame] - self.reach(other, -sin, cos),
        )

    def gap_xy(self, first: Rows, second: Rows) -> np.ndarray:
        return np.maximum(
            _length(*self.separation(first, second)), _length(*self.separation(second, first))
        )

    def gap_z(self, first: Rows, second: Rows) -> np.ndarray:
        apart = np.abs(self.z[first] - self.z[second])
        return np.maximum(apart - (self.height[first] + self.height[second]) / 2, 0)

    def gap(self, first: Rows, second: Rows) -> np.ndarray:
        return np.hypot(self.gap_xy(first, second), self.gap_z(first, second))

    def distance(self, first: Rows, second: Rows) -> np.ndarray:
        """Between centres, in 3D."""
        flat = np.hypot(self.x[first] - self.x[second], self.y[first] - self.y[second])
        return np.hypot(flat, self.z[first] - self.z[second])

    def nearby(self, rows: Rows, others: Rows, limit: int = 12) -> np.ndarray:
        """For each row, the places in `others` worth comparing it with, so work stays linear."""
        if len(others) <= limit + 2:
            return np.broadcast_to(np.arange(len(others)), (len(rows), len(others)))
        tree = cKDTree(np.column_stack([self.x[others], self.y[others], self.z[others]]))
        nearest = tree.query(np.column_stack([self.x[rows], self.y[rows], self.z[rows]]), limit)[1]
        # A large object can touch one that is far from its centre.
        largest = np.argsort(-self.radius[others], kind="stable")[:2]
        return np.hstack([nearest, np.broadcast_to(largest, (len(rows), 2))])


def _length(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.hypot(np.maximum(first, 0), np.maximum(second, 0))


def ramp(value: np.ndarray, zero: float, one: float) -> np.ndarray:
    """0 at `zero`, 1 at `one`, straight between them and level beyond."""
    return np.minimum(np.maximum((value - zero) / (one - zero), 0.0), 1.0)
