"""The floor from above. It keeps the map's axes, so it looks the same at every decision."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.mission.pointing import MapFrame
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.policy.pictures.drawing import CAPTION, OBJECT, VIEWPOINT, Canvas
from xiao_hei_vln.scene_graph import SceneObject

_SHADES = np.array([(185, 190, 198), (255, 255, 255), (120, 125, 135), (20, 20, 25)], np.uint8)
_TALL = 1.3  # metres
_TRACK, _ROBOT = "#2b8a3e", "#e03131"
_ARROW = np.array([16, -9 + 9j, -4, -9 - 9j])  # pixels, facing right


def marked_floor(
    space: Workspace, yaw: float, items: Sequence[SceneObject], side: int
) -> np.ndarray:
    """The robot's arrow has the `yaw` of the first picture, which bearings are measured from."""
    frame = MapFrame.of(space)

    def pixels(points: Sequence[Sequence[float]] | np.ndarray) -> list[tuple[float, float]]:
        return [(x, y) for x, y in (frame.to_shares(points) * side).tolist()]

    steps = (np.arange(side) + 0.5) / side
    ground = frame.to_floor(np.stack(np.meshgrid(steps, steps), axis=-1))
    canvas = Canvas(_floor(space, ground))
    canvas.draw.line(pixels([*space.track, space.xy, space.xy]), _TRACK, 3)
    for item in items:
        canvas.draw.polygon(pixels(item.box.corners_xy), None, "#b08900", 2)
    arrow = complex(*pixels([space.xy])[0]) + _ARROW * np.exp(-1j * yaw)
    canvas.draw.polygon([(corner.real, corner.imag) for corner in arrow], _ROBOT, "black")
    canvas.tag(f"map, {frame.metres:.0f} m wide", 0, 0, CAPTION)
    offers = [offer["xy"] for offer in space.state.get("viewpoints", ())]
    for number, (x, y) in enumerate(pixels(offers), 1):
        canvas.tag(f"V{number}", x, y + 9, VIEWPOINT)
    for item in items:
        ((x, y),) = pixels([item.box.xy])
        canvas.tag(str(item.object_id), x, y - 6, OBJECT)
    return canvas.rgb()


def _floor(space: Workspace, points: np.ndarray) -> np.ndarray:
    floor = space.maps.floor
    tall = floor.occupied & (floor.height > _TALL)
    shades = np.select([tall, floor.occupied, floor.open], [3, 2, 1])
    return _SHADES[shades[floor.grid.index(points)]]
