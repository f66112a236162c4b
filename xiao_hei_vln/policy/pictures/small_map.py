"""The floor from above, turned so that the robot faces up, as the bearings have it."""

from __future__ import annotations

import cmath
from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.policy.pictures.drawing import CAPTION, OBJECT, TILE, VIEWPOINT, Canvas
from xiao_hei_vln.scene_graph import SceneObject

_SHADES = np.array([(185, 190, 198), (255, 255, 255), (120, 125, 135), (20, 20, 25)], np.uint8)
_TALL = 1.3  # metres
_MARGIN = 2.5  # metres round what is marked
_TRACK, _ROBOT = "#2b8a3e", "#e03131"


def small_map(space: Workspace, yaw: float, items: Sequence[SceneObject]) -> np.ndarray:
    offers = [offer["xy"] for offer in space.state.get("viewpoints", ())]
    # From the map's axes to the picture's, with y up.
    turn = cmath.rect(1, np.pi / 2 - yaw)
    marked = _complex([space.xy, *space.track, *offers, *(item.box.xy for item in items)]) * turn
    low, high = (complex(pick(marked.real), pick(marked.imag)) for pick in (np.min, np.max))
    middle, metres = (low + high) / 2, max((high - low).real, (high - low).imag) + 2 * _MARGIN

    def pixels(points: Sequence[Sequence[float]] | np.ndarray) -> list[tuple[float, float]]:
        places = (_complex(points) * turn - middle) * TILE / metres
        return [(TILE / 2 + place.real, TILE / 2 - place.imag) for place in places.tolist()]

    steps = ((np.arange(TILE) + 0.5) / TILE - 0.5) * metres
    ground = (steps - 1j * steps[:, None] + middle) / turn
    canvas = Canvas(_floor(space, np.stack([ground.real, ground.imag], axis=-1)), font_size=13)
    canvas.draw.line(pixels([*space.track, space.xy, space.xy]), _TRACK, 2)
    for item in items:
        canvas.draw.polygon(pixels(item.box.corners_xy), OBJECT, "black")
    ((x, y),) = pixels([space.xy])
    canvas.draw.polygon([(x, y - 10), (x - 6, y + 6), (x + 6, y + 6)], _ROBOT, "black")
    canvas.tag(f"map, {metres:.0f} m wide", 0, 0, CAPTION)
    for number, (x, y) in enumerate(pixels(offers), 1):
        canvas.tag(f"V{number}", x, y + 7, VIEWPOINT)
    for item in items:
        ((x, y),) = pixels([item.box.xy])
        canvas.tag(str(item.object_id), x, y - 4, OBJECT)
    return canvas.rgb()


def _floor(space: Workspace, points: np.ndarray) -> np.ndarray:
    floor = space.maps.floor
    cells = floor.grid.index(points)
    occupied = floor.occupied[cells]
    tall = occupied & (floor.height[cells] > _TALL)
    return _SHADES[np.select([tall, occupied, floor.open[cells]], [3, 2, 1])]


def _complex(points: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    return np.reshape(points, (-1, 2)) @ (1, 1j)
