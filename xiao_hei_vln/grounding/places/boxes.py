"""Rooms and spots as flat boxes, so that a task can name them as it names objects."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import shapely

from xiao_hei_vln.floor_plan import FloorPlan
from xiao_hei_vln.geometry import Box, Vec2
from xiao_hei_vln.grounding.places.ids import margin_id
from xiao_hei_vln.scene_graph import Room, SceneObject

_FLAT = 0.02
_SPOT_SIDE = 0.2
_FROM_WALLS = 0.9  # metres; a robot that is this far from the doorway is plainly inside
_ROOMY = 2.0  # metres of clearance that make a place as good as the middle of a room


def spot(place_id: int, label: str, xy: Vec2, floor_z: float) -> SceneObject:
    return SceneObject(place_id, label, Box((*xy, floor_z), (_SPOT_SIDE, _SPOT_SIDE, _FLAT)))


def whole_room(room: Room, floor_z: float) -> SceneObject:
    """The rectangle that it mostly fills."""
    corners = np.array(shapely.oriented_envelope(room.outline).exterior.coords)
    first, second = corners[1] - corners[0], corners[2] - corners[1]
    sides = np.linalg.norm([first, second], axis=1)
    # An outline bulges into its doorways, which must not bar the rooms beyond them.
    length, width = (sides * math.sqrt(room.outline.area / sides.prod())).tolist()
    center = room.outline.centroid
    box = Box((center.x, center.y, floor_z), (length, width, _FLAT), math.atan2(first[1], first[0]))
    return SceneObject(room.room_id, room.name, box)


def inside_room(room: Room, plan: FloorPlan | None, floor_z: float) -> SceneObject:
    """A square of seen floor that is well clear of the room's walls and borders."""
    floor = plan.seen_floor() if plan else np.empty((0, 3))
    floor = floor[shapely.contains_xy(room.outline, floor[:, 0], floor[:, 1])]
    if not len(floor):
        floor = np.array([[*room.outline.representative_point().coords[0], _ROOMY]])
    border = shapely.distance(room.outline.exterior, shapely.points(floor[:, :2]))
    clearance = np.minimum(np.minimum(floor[:, 2], border), _ROOMY)
    off_center = np.linalg.norm(floor[:, :2] - room.outline.centroid.coords[0], axis=1)
    best = int((clearance - 0.05 * off_center).argmax())
    side = max(2 * float(clearance[best] - _FROM_WALLS), _SPOT_SIDE)
    x, y = floor[best, :2].tolist()
    box = Box((x, y, floor_z), (side, side, _FLAT), whole_room(room, floor_z).box.heading)
    return SceneObject(room.room_id, room.name, box)


def margin(item: SceneObject, metres: float) -> SceneObject:
    """The floor within that distance of an object."""
    length, width, height = item.box.size
    box = replace(item.box, size=(length + 2 * metres, width + 2 * metres, height))
    place_id = item.object_id if item.is_place else margin_id(item.object_id)
    return SceneObject(place_id, f"floor near the {item.label}", box)
