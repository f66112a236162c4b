"""The first picture: plain views, with the listed objects and the viewpoints drawn in."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.mission.observations import Shot
from xiao_hei_vln.mission.pointing import layout_of
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.navigation.approach import in_view_of
from xiao_hei_vln.perception.cameras import FINE, camera_of
from xiao_hei_vln.perception.mosaic import Mosaic
from xiao_hei_vln.perception.views import Xyxy
from xiao_hei_vln.policy.doors import last_in_sight
from xiao_hei_vln.policy.pictures.drawing import CAPTION, OBJECT, VIEWPOINT, Canvas
from xiao_hei_vln.scene_graph import SceneObject


def marked_surround(space: Workspace, shot: Shot, items: Sequence[SceneObject]) -> np.ndarray:
    """An object that was detected in this very picture is outlined where it was found."""
    camera, layout = space.maps.objects.camera_at(shot.pose), layout_of(space)
    pixels = camera_of(shot.frame).spread(shot.frame.rgb(), FINE)
    canvases = [Canvas(tile) for tile in layout.tiles(pixels)]
    for canvas, name in zip(canvases, layout.headings, strict=True):
        canvas.tag(name, 0, 0, CAPTION)
    detected = space.observations.outlines(shot.frame)
    for item in items:
        if bbox := detected.get(item.object_id):
            _mark_object(canvases, layout, bbox, item.object_id, guessed=False)
        elif in_view_of(item, np.array([shot.pose.xy]), space.maps.floor)[0] and (
            bbox := camera.project_box(item.box)
        ):
            _mark_object(canvases, layout, bbox, item.object_id, guessed=True)
    for number, offer in enumerate(space.state.get("viewpoints", ()), 1):
        spot, is_end = last_in_sight(space, offer["xy"])
        u, v, _ = camera.project([*spot, space.floor_z])
        if found := _in_best_view(layout, float(u), float(v)):
            index, x, y = found
            y = min(y, layout.band[1] - 10) - layout.band[0]
            canvases[index].draw.ellipse((x - 12, y - 5, x + 12, y + 5), outline=VIEWPOINT, width=3)
            canvases[index].tag(f"V{number}" if is_end else f"to V{number}", x, y - 6, VIEWPOINT)
    return layout.assemble([canvas.rgb() for canvas in canvases])


def _mark_object(
    canvases: Sequence[Canvas], layout: Mosaic, bbox: Xyxy, object_id: int, *, guessed: bool
) -> None:
    if not (found := _in_best_view(layout, (bbox[0] + bbox[2]) / 2, (bbox[1] + bbox[3]) / 2)):
        return
    index, (top, bottom) = found[0], layout.band
    x1, y1, x2, y2 = layout.views[index].box_from_panorama(bbox)
    x1, x2 = np.clip([x1, x2], 0, layout.tile).tolist()
    y1, y2 = (np.clip([y1, y2], top, bottom) - top).tolist()
    if y2 > y1:
        canvases[index].outline((x1, y1, x2, y2), dashed=guessed)
        # Near the corner, since the middle of a sofa's top edge is also its pillow's.
        canvases[index].tag(str(object_id), x1 + 6, y1 - 4, OBJECT)


def _in_best_view(layout: Mosaic, u: float, v: float) -> tuple[int, float, float] | None:
    """The view that has this direction nearest to its middle, and the pixel there."""
    pixels = np.array([view.from_panorama(u, v) for view in layout.views])
    aside = np.abs(pixels - layout.tile / 2)
    index = int(aside.max(axis=1).argmin())
    x, y = pixels[index].tolist()
    return (index, x, y) if aside[index, 0] <= layout.tile / 2 else None
