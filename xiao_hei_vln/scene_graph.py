"""The objects that the agent believes in, and their export as the scene graph JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from shapely import Polygon

from xiao_hei_vln.geometry import Box, Vec2, Vec3

NEAR_THRESHOLD = 2.0
CONFIRMED = 0.5  # the confidence from which an object is shown as found
_LEVEL = 0.1  # metres; a floor this near to z 0 is at z 0
_STOREY = 1.8  # metres; floors nearer to each other than this are of one storey


@dataclass(frozen=True)
class Region:
    """A room as a scene file gives it."""

    region_id: int
    label: str
    box: Box


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One object, whether perceived or read from a scene file.

    Attributes:
        confidence: The probability that it exists and is not a duplicate.
        other_labels: Rival names and aliases, each with the probability that it applies.
        label_confidence: The probability that `label` applies, given that the object exists.
        color_shares: The share of its surface under each colour name. Empty if unknown.
        box_quality: From 0 for a guess to 1 for a box that more views would not improve.
        seen_from: Where the robot stood for each view that detected it.
        seen_at: The time of its latest detection, on the object map's clock.
        is_remembered: It was seen for an earlier question, and has not been since.
        presence: The probability that it has not been moved since, which `confidence` includes.
        roundness: From 0 for a footprint with square corners to 1 for a round one, if measured.
        front: The heading in which it faces, where a scene file says.
        region: The room that it is in, where a scene file says.
        verdicts: By a condition of the question, whether a model has seen it to hold.
    """

    object_id: int
    label: str
    box: Box
    confidence: float = 1.0
    other_labels: Mapping[str, float] = field(default_factory=dict)
    label_confidence: float = 1.0
    color_rgb: tuple[int, int, int] | None = None
    color_name: str | None = None
    color_shares: Mapping[str, float] = field(default_factory=dict)
    box_quality: float = 1.0
    seen_from: tuple[Vec2, ...] = ()
    first_tick_id: int = 0
    last_tick_id: int = 0
    observing_viewpoint_ids: tuple[int, ...] = ()
    roundness: float | None = None
    front: float | None = None
    region: Region | None = None
    verdicts: Mapping[str, bool] = field(default_factory=dict)
    seen_at: float = 0.0
    is_remembered: bool = False
    presence: float = 1.0

    @property
    def is_confirmed(self) -> bool:
        return self.confidence >= CONFIRMED

    @property
    def is_known(self) -> bool:
        """Whether it was confirmed when it was last seen, and is likely to be there still."""
        return self.presence >= CONFIRMED and self.confidence >= CONFIRMED * self.presence

    @property
    def is_place(self) -> bool:
        """Whether it is no thing but a patch of floor that a task names: a room, or a spot."""
        return self.object_id < 0


@dataclass(frozen=True, eq=False)
class Room:
    """A room, named by what is in it. An open-plan space holds several.

    Attributes:
        room_id: Negative, so that no object has it.
        name: "kitchen", or "room" if nothing in it tells.
        nook: It is only a part of another room, as the desk's corner of a bedroom is.
        chance: That the furniture which names it is really there.
    """

    room_id: int
    name: str
    outline: Polygon
    object_ids: frozenset[int] = frozenset()
    nook: bool = False
    chance: float = 1.0


@dataclass(frozen=True)
class Viewpoint:
    tick_id: int
    position: Vec3
    yaw: float


@dataclass(frozen=True)
class SceneRepresentation:
    objects: Sequence[SceneObject]
    viewpoints: Sequence[Viewpoint] = ()
    tick_id: int = 0
    rooms: Sequence[Room] = ()

    def to_dict(self, near_threshold: float = NEAR_THRESHOLD) -> dict[str, Any]:
        """The scene graph JSON. `near` edges join centres within `near_threshold` m in XY."""
        neighbours = self._neighbours(near_threshold)
        return {
            "tick_id": self.tick_id,
            "room": self._room(),
            "rooms": [
                {
                    "room_id": room.room_id,
                    "label": room.name,
                    "outline": [_mm(corner) for corner in room.outline.exterior.coords[:-1]],
                    "object_ids": sorted(room.object_ids),
                }
                for room in self.rooms
            ],
            "viewpoints": [
                {"tick_id": view.tick_id, "position": _mm(view.position), "yaw": round(view.yaw, 3)}
                for view in self.viewpoints
            ],
            "objects": [
                self._node(item, near) for item, near in zip(self.objects, neighbours, strict=True)
            ],
        }

    def _neighbours(self, radius: float) -> list[list[int]]:
        if not self.objects:
            return []
        centers = np.array([item.box.xy for item in self.objects])
        within = cKDTree(centers).query_ball_point(centers, radius, return_sorted=True)
        return [[j for j in near if j != i] for i, near in enumerate(within)]

    def _room(self) -> dict[str, Any]:
        bounds = np.array([item.box.bounds() for item in self.objects]).reshape(-1, 3)
        seen = [tick for item in self.objects for tick in item.observing_viewpoint_ids]
        best = max(self.viewpoints, key=lambda view: seen.count(view.tick_id), default=None)
        return {
            "label": "room",
            "scene_bounds": [_mm(bounds.min(0)), _mm(bounds.max(0))] if len(bounds) else None,
            "best_image_tick_id": best.tick_id if best else None,
            "best_image_position": _mm(best.position) if best else None,
            "viewpoint_tick_ids": [view.tick_id for view in self.viewpoints],
        }

    def _node(self, item: SceneObject, near: list[int]) -> dict[str, Any]:
        low, high = item.box.bounds()
        return {
            "object_id": item.object_id,
            "label": item.label,
            "position": _mm(item.box.center),
            "confidence": round(float(item.confidence), 3),
            "color_rgb": list(item.color_rgb) if item.color_rgb else None,
            "color_name": item.color_name,
            "bbox_min": _mm(low),
            "bbox_max": _mm(high),
            "first_tick_id": item.first_tick_id,
            "last_tick_id": item.last_tick_id,
            "observing_viewpoint_ids": list(item.observing_viewpoint_ids),
            "spatial_relations": [
                {
                    "target_label": self.objects[index].label,
                    "target_index": index,
                    "target_object_id": self.objects[index].object_id,
                    "relation": "near",
                }
                for index in near
            ],
        }


def floor_height(objects: Sequence[SceneObject]) -> float:
    """The z of the floor at a scene's origin. A scan can have it anywhere, and storeys under it."""
    level = _lowest_floor(objects)
    above = [item for item in objects if item.box.bottom > level + _STOREY]
    if level > -_STOREY or not above:
        return level
    upper = floor_height(above)
    slabs = [item.box for item in above if item.label in ("floor", "ground")]
    standing = sum(abs(item.box.bottom - upper) < _LEVEL for item in above)
    is_floor = any(box.distance_xy((0, 0)) < 2 for box in slabs) or (
        abs(upper) < 0.5 and standing >= 2
    )
    return upper if is_floor and abs(upper) < abs(level) else level


def _lowest_floor(objects: Sequence[SceneObject]) -> float:
    bulky = [o.box for o in objects if o.box.size[2] > 0.3 and max(o.box.size[:2]) > 0.35]
    feet = np.array([box.bottom for box in bulky])
    floors = [item.box for item in objects if item.label in ("floor", "ground")]
    if floors:
        gaps = [round(float(box.distance_xy((0, 0)))) for box in floors]
        # Over a stairwell, an upper storey's floor may be nearer than the one that is stood on.
        lowest = min(box.top for box, gap in zip(floors, gaps, strict=True) if gap <= min(gaps) + 2)
        storey = [i for i, box in enumerate(floors) if abs(box.top - lowest) < _STOREY]
        slab = floors[min(storey, key=lambda i: (gaps[i], floors[i].top))]
        # A scanned floor's box is thick, and the furniture stands somewhere within it.
        standing = feet[(feet > slab.bottom - 0.05) & (feet < slab.top + 0.05)]
        level = min(float(np.median(standing)), slab.top) if len(standing) else slab.top
    elif len(feet):
        # Without one, it is the level on which most large things stand.
        company = (np.abs(feet[:500, None] - feet) < 0.08).sum(axis=1)
        level = float(feet[:500][company >= 0.7 * company.max()].min())
        level = level if level < 0 or company.max() >= 3 else 0.0
    else:
        level = 0.0
    return round(level, 3) if abs(level) > _LEVEL else 0.0


def _mm(vector: Any) -> list[float]:
    return [round(float(value), 3) for value in vector]
