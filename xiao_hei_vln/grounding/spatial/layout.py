"""Plain boxes as arrays. Methods take arrays of row numbers that broadcast together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import cKDTree
from shapely import Polygon

from xiao_hei_vln.floor_plan import FloorPlan
from xiao_hei_vln.geometry import Vec2
from xiao_hei_vln.language.lexicon import KIND_OF, noun_match, room_kind
from xiao_hei_vln.language.lexicon.things import TRAITS, Trait
from xiao_hei_vln.scene_graph import Region, Room, SceneObject

Rows = np.ndarray
Relation = Callable[["Layout", Rows, Rows], np.ndarray]

_MOST_TABLED = 300  # rows


class Layout:
    """Each box is turned so that its first axis is its longer one. Heights are above the floor.

    Attributes:
        present: The rows that make up the surroundings, by which fronts and rooms are judged. The
            rest are there for worlds that have them.
        box_uncertainty: From 0 for an exact box to 1. Relations are widened by it.
        robot_xy: Where "the nearest" is measured from. On a route it moves on with each step.
        rooms: The rooms among the rows, which are there only if the task names one.
    """

    def __init__(
        self,
        objects: Sequence[SceneObject],
        floor_z: float,
        robot_xy: Vec2,
        robot_yaw: float = 0.0,
        plan: FloorPlan | None = None,
        present: np.ndarray | None = None,
    ) -> None:
        self.objects = objects
        self.floor_z = floor_z
        self.start_xy = self.robot_xy = robot_xy
        self.robot_yaw = robot_yaw
        self.rooms: dict[int, Room] = {}
        self.plan = plan
        table = np.array(
            [(*o.box.center, *o.box.size, o.box.heading, o.box_quality) for o in objects],
            dtype=float,
        ).reshape(-1, 8)
        self.x, self.y, self.z = table[:, 0], table[:, 1], table[:, 2] - floor_z
        self.xy = table[:, :2]
        self.half_long = table[:, 3:5].max(axis=1) / 2
        self.half_short = table[:, 3:5].min(axis=1) / 2
        self.height = table[:, 5]
        self.bottom, self.top = self.z - self.height / 2, self.z + self.height / 2
        heading = table[:, 6] + np.where(table[:, 4] > table[:, 3], np.pi / 2, 0.0)
        self.cos, self.sin = np.cos(heading), np.sin(heading)
        self.radius = np.hypot(self.half_long, self.half_short)
        self.present = np.ones(len(objects), bool) if present is None else present
        self.box_uncertainty = 1 - np.clip(table[:, 7], 0, 1)
        self.is_place = np.array([item.is_place for item in objects], dtype=bool)
        self.has_verdicts = any(item.verdicts for item in objects)
        self.rows_by_label: dict[str, list[int]] = {}
        for row in np.flatnonzero(~self.is_place).tolist():
            self.rows_by_label.setdefault(objects[row].label, []).append(row)
        self._masks: dict[tuple[str, ...], np.ndarray] = {}
        self._tables: dict[Relation, np.ndarray] = {}

    def name(self, row: int) -> str:
        item = self.objects[row]
        return f"the {item.label}" if item.is_place else f"{item.label} {item.object_id}"

    def is_any(self, *nouns: str) -> np.ndarray:
        """Which objects are labelled as one of the nouns, or a kind of it."""
        if nouns not in self._masks:
            mask = self._masks[nouns] = np.zeros(len(self.objects), dtype=bool)
            for label, rows in self.rows_by_label.items():
                mask[rows] = any(noun_match(noun, label) >= KIND_OF for noun in nouns)
        return self._masks[nouns]

    def tabled(self, relation: Relation, first: Rows, second: Rows) -> np.ndarray:
        """A relation between pairs. Every world asks for much the same ones, so they are kept.

        It is worked out at once for all the rows that share these rows' labels.
        """
        if len(self.objects) > _MOST_TABLED or self.present.all():
            return relation(self, first, second)
        if relation not in self._tables:
            self._tables[relation] = np.full((len(self.objects),) * 2, np.nan)
        table = self._tables[relation]
        if np.isnan(table[first, second]).any():
            labels = np.array([item.label for item in self.objects])
            rows, columns = (np.flatnonzero(np.isin(labels, labels[r])) for r in (first, second))
            table[rows[:, None], columns] = relation(self, rows[:, None], columns)
        return table[first, second]

    def with_trait(self, trait: Trait) -> np.ndarray:
        return self.is_any(*TRAITS[trait])

    @cached_property
    def walls(self) -> Rows:
        """Thin walls only: a thick box may be an alcove, or all the walls of a house."""
        thin = (self.half_short < 0.21) & (self.height > 1.8)
        return np.flatnonzero(self.is_any("wall") & thin & self.present)

    @cached_property
    def is_structure(self) -> np.ndarray:
        return self.is_any("wall", "floor", "ceiling", "unknown") | self.is_place

    @cached_property
    def is_flat(self) -> np.ndarray:
        """Upright and thin, as what hangs on a wall is."""
        return (self.half_short < np.minimum(0.13, self.half_long / 2)) & (self.height > 0.1)

    def hung_towards(self, row: int) -> np.ndarray:
        """The direction in which a flat thing stands off its wall, or zeros if nothing tells."""
        normal = np.array([-self.sin[row], self.cos[row]])
        if seen_from := self.objects[row].seen_from:
            return normal * np.sign((np.array(seen_from) - self.xy[row]) @ normal).mean()
        along, across = self.offset(self.walls, self.x[row], self.y[row])
        behind = (np.abs(along) < self.half_long[self.walls]) & (np.abs(across) < 0.35)
        behind &= np.abs(across) > 0.03
        if not behind.any():
            return np.zeros(2)
        nearest = int(np.where(behind, np.abs(across), np.inf).argmin())
        wall = self.walls[nearest]
        return np.array([-self.sin[wall], self.cos[wall]]) * np.sign(across[nearest])

    @cached_property
    def feet(self) -> np.ndarray:
        """N x 2: each object's centre, moved 0.3 m into its room if it hangs on a wall."""
        feet = self.xy.copy()
        for row in np.flatnonzero(self.is_flat & ~self.is_structure).tolist():
            feet[row] += 0.3 * self.hung_towards(row)
        return feet

    @cached_property
    def _regions(self) -> dict[int, Region]:
        """The scene file's regions by the number of their space. Empty if they tell no rooms."""
        regions = {-1 - o.region.region_id: o.region for o in self.objects if o.region}
        return (
            regions
            if len(regions) > 1
            or any(room_kind(r.label) not in (None, "room") for r in regions.values())
            else {}
        )

    @cached_property
    def space(self) -> np.ndarray:
        """The number of each object's walled space, or 0. Those of a scene file are negative."""
        if not self._regions:
            return self.plan.space_at(self.feet) if self.plan else np.ones(len(self.objects), int)
        boxes = [region.box for region in self._regions.values()]
        z = self.z + self.floor_z
        apart = [
            box.distance_xy(self.feet)
            + 0.1 * np.maximum(np.abs(z - box.center[2]) - box.size[2] / 2, 0)
            for box in boxes
        ]
        nearest = np.where(
            np.min(apart, axis=0) < 0.3, np.array(list(self._regions))[np.argmin(apart, axis=0)], 0
        )
        given = [-1 - item.region.region_id if item.region else 0 for item in self.objects]
        return np.where(given, given, nearest)

    @cached_property
    def space_outlines(self) -> dict[int, tuple[Polygon, str]]:
        """Each space's outline, and the name that a scene file gives it."""
        if self._regions:
            return {space: (r.box.footprint, r.label) for space, r in self._regions.items()}
        if self.plan:
            return {space: (outline, "") for space, outline in self.plan.outlines.items()}
        things = shapely.MultiPoint(self.xy[~self.is_place])
        return {1: (things.convex_hull.buffer(1.0, quad_segs=1), "")} if self.rows_by_label else {}

    @staticmethod
    def holds(outline: Polygon, xy: np.ndarray) -> bool:
        return bool(shapely.contains_xy(outline, *xy))

    def room_axis(self, row: int) -> np.ndarray:
        """The direction of a wall of the object's room."""
        if (space := int(self.space[row])) not in self.space_outlines:
            return np.array([self.cos[row], self.sin[row]])
        corners = np.array(shapely.oriented_envelope(self.space_outlines[space][0]).exterior.coords)
        return (corners[1] - corners[0]) / np.linalg.norm(corners[1] - corners[0])

    def parted(self, first: Rows, second: Rows) -> np.ndarray:
        """Whether the two are in different rooms, with a wall on the line between them."""
        first, second = np.broadcast_arrays(first, second)
        if self.plan is None or not first.size:
            return np.zeros(first.shape, dtype=bool)
        walled = self.plan.crosses_wall(self.feet[first], self.feet[second])
        if not walled.any():
            return walled
        # A door or a wall belongs to the rooms on both its sides.
        housed = (
            (self.space != 0) & ~self.is_structure & ~self.is_any("door", "door frame", "window")
        )
        return walled & housed[first] & housed[second] & (self.space[first] != self.space[second])

    def sides(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """A box's four outward directions, an end first, and the distance to each face."""
        along, across = [self.cos[row], self.sin[row]], [-self.sin[row], self.cos[row]]
        half = np.array([self.half_long[row], self.half_short[row]] * 2)
        return np.vstack([along, across, np.negative(along), np.negative(across)]), half

    def nearest_point(self, row: int, xy: np.ndarray) -> np.ndarray:
        """On the footprint's edge, or its centre for a point inside it."""
        sides, half = self.sides(row)
        local = sides[:2] @ (xy - self.xy[row])
        if (np.abs(local) <= half[:2]).all():
            return self.xy[row]
        return self.xy[row] + local.clip(-half[:2], half[:2]) @ sides[:2]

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
