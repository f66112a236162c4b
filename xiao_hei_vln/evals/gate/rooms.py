"""One room of a scanned house as a scene of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import shapely

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.geometry import Box
from xiao_hei_vln.scene_graph import SceneObject
from xiao_hei_vln.scenes.scene import Scene

_SHELL = ("wall", "floor", "ceiling", "unknown", "object", "void", "remove")
_WALL = 0.1  # metres thick
_LEAST_HEIGHT = 2.5
_LEAST_CLEARANCE = 0.55


def single_room(house: Scene, region_id: int) -> Scene:
    """The room's own furniture inside four plain walls, with the start on its freest floor.

    A scan's wall boxes are too rough to drive between, so they are replaced.

    Raises:
        InputError: if the room has no furniture, or no floor to stand on.
    """
    inside = [o for o in house.objects if o.region and o.region.region_id == region_id]
    things = [o for o in inside if not any(word in o.label.split() for word in _SHELL)]
    if not things:
        raise InputError(f"{house.name} has no furnished room with the id {region_id}")
    things = _squared(things)
    corners = np.vstack([item.box.corners_xy for item in things])
    low, high = corners.min(axis=0), corners.max(axis=0)
    floor_z = float(np.percentile([item.box.bottom for item in things], 5))
    start = _freest([item.box for item in things], floor_z)
    if start is None:
        raise InputError(f"room {region_id} of {house.name} has no floor to stand on")

    def moved(item: SceneObject) -> SceneObject:
        x, y, z = np.subtract(item.box.center, (*start, floor_z)).tolist()
        return replace(item, box=replace(item.box, center=(x, y, z)), region=None, other_labels={})

    height = max(_LEAST_HEIGHT, *(item.box.top - floor_z for item in things))
    first_id = 1 + max(item.object_id for item in things)
    shell = [
        SceneObject(object_id, label, box)
        for object_id, (label, box) in enumerate(
            _shell(low - start, high - start, height), first_id
        )
    ]
    return Scene(f"{house.name}-{region_id}", (*map(moved, things), *shell))


def _squared(things: list[SceneObject]) -> list[SceneObject]:
    """Turned so that most of the furniture is square to the axes, as the walls will be."""
    turn = -np.angle(sum(max(o.box.size[:2]) * np.exp(4j * o.box.heading) for o in things)) / 4

    def turned(box: Box) -> Box:
        xy = complex(*box.xy) * np.exp(1j * turn)
        return Box((xy.real, xy.imag, box.center[2]), box.size, box.heading + turn)

    return [replace(item, box=turned(item.box)) for item in things]


def _freest(boxes: list[Box], floor_z: float) -> np.ndarray | None:
    """The place amid the furniture that is farthest from any of it."""
    amid = shapely.MultiPoint([box.xy for box in boxes]).convex_hull
    x0, y0, x1, y1 = amid.bounds
    places = np.mgrid[x0:x1:0.1, y0:y1:0.1].reshape(2, -1).T
    inset = shapely.distance(amid.boundary, shapely.points(places))
    inset *= shapely.contains_xy(amid, *places.T)
    low = (box for box in boxes if box.bottom < floor_z + 1.2 and box.top > floor_z + 0.08)
    clearance = np.min([inset, *(box.distance_xy(places) for box in low)], axis=0)
    return places[clearance.argmax()] if clearance.max(initial=0) >= _LEAST_CLEARANCE else None


def _shell(low: np.ndarray, high: np.ndarray, height: float) -> list[tuple[str, Box]]:
    (x, y), (length, width) = ((low + high) / 2).tolist(), (high - low + _WALL).tolist()
    shell = [
        ("floor", Box((x, y, -_WALL / 2), (length, width, _WALL))),
        ("ceiling", Box((x, y, height + _WALL / 2), (length, width, _WALL))),
    ]
    for side in (-0.5, 0.5):
        shell.append(("wall", Box((x + side * length, y, height / 2), (_WALL, width, height))))
        shell.append(("wall", Box((x, y + side * width, height / 2), (length, _WALL, height))))
    return shell
