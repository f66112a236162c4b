"""The newest panorama as four plain views, with the listed objects and viewpoints drawn in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.detection import PANORAMA_WIDTH
from xiao_hei_vln.mission.observations import Shot
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.approach import in_view_of
from xiao_hei_vln.perception.mosaic import SURROUND
from xiao_hei_vln.perception.panorama import Camera
from xiao_hei_vln.policy.doors import last_in_sight
from xiao_hei_vln.policy.pictures.drawing import CAPTION, OBJECT, VIEWPOINT, Canvas
from xiao_hei_vln.scene_graph import SceneObject


def marked_surround(space: Workspace, shot: Shot, items: Sequence[SceneObject]) -> np.ndarray:
    camera = space.maps.objects.camera_at(shot.pose)
    canvases = [Canvas(tile) for tile in SURROUND.tiles(shot.frame.rgb())]
    for canvas, name in zip(canvases, SURROUND.headings, strict=True):
        canvas.tag(name, 0, 0, CAPTION)
    for item in items:
        if in_view_of(item, np.array([shot.pose.xy]), space.maps.floor)[0]:
            _mark_object(canvases, camera, item)
    for number, offer in enumerate(space.state.get("viewpoints", ()), 1):
        spot, is_end = last_in_sight(space, offer["xy"])
        u, v, _ = camera.project([*spot, space.floor_z])
        index = _nearest_view(float(u))
        x, y = map(float, SURROUND.views[index].from_panorama(u, v))
        top, bottom = SURROUND.band
        y = min(y, bottom - 10) - top
        canvases[index].draw.ellipse((x - 12, y - 5, x + 12, y + 5), outline=VIEWPOINT, width=3)
        canvases[index].tag(f"V{number}" if is_end else f"to V{number}", x, y - 6, VIEWPOINT)
    return SURROUND.assemble([canvas.rgb() for canvas in canvases])


def _mark_object(canvases: Sequence[Canvas], camera: Camera, item: SceneObject) -> None:
    u, _, _ = camera.project(item.box.center)
    index, (top, bottom) = _nearest_view(float(u)), SURROUND.band
    edges = camera.project_edges(item.box).reshape(-1, 2)
    x, y = SURROUND.views[index].from_panorama(*edges.T)
    x, y = x.clip(0, SURROUND.tile), y.clip(top, bottom) - top
    canvases[index].outline((x.min(), y.min(), x.max(), y.max()))
    # Near the corner, since the middle of a sofa's top edge is also its pillow's.
    canvases[index].tag(str(item.object_id), x.min() + 6, y.min() - 4, OBJECT)


def _nearest_view(column: float) -> int:
    yaw = (0.5 - column / PANORAMA_WIDTH) * 360
    return int(np.argmin([abs((yaw - view.yaw + 180) % 360 - 180) for view in SURROUND.views]))
