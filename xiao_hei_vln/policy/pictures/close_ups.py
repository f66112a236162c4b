"""Undistorted, outlined pictures of one object, from the looks that showed it best."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageOps

from xiao_hei_vln.detection import PANORAMA_HEIGHT, PANORAMA_WIDTH
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.perception.mapping.geometry.measurement import Measurement
from xiao_hei_vln.perception.views import View
from xiao_hei_vln.policy.pictures.drawing import OBJECT, TILE, Canvas

_CONTEXT = 1.6  # the picture's width, over the object's
_FIELD = 16.0, 105.0  # degrees; a narrower picture is all blur
_PARTLY_HIDDEN = 0.6
_LARGE_ENOUGH = 0.6  # radians; beyond this a view is nearer, and no better


def close_ups(
    space: Workspace, object_id: int, tag: str = "", count: int = 1, side: int = TILE
) -> list[np.ndarray]:
    """The best view first, then those from other sides. After a resume, the map's small crop."""
    objects, album = space.maps.objects, space.observations.album
    sightings = [each for each in objects.measurements(object_id) if each.frame in album]
    canvases = [_cut(album[each.frame], each, side) for each in _best(sightings, count)]
    if not canvases and (crop := objects.crop(object_id)) is not None:
        canvases = [Canvas(np.asarray(ImageOps.pad(Image.fromarray(crop), (side, side))), 22)]
    for canvas in canvases if tag else ():
        canvas.tag(tag, 0, 0, OBJECT)
    return [canvas.rgb() for canvas in canvases]


def _best(sightings: list[Measurement], count: int) -> list[Measurement]:
    chosen: list[Measurement] = []

    def merit(each: Measurement) -> float:
        size = min(float(np.sqrt(each.extent.prod())), _LARGE_ENOUGH)
        novelty = min((1.05 - float(each.ray @ other.ray) for other in chosen), default=1.0)
        return size * _PARTLY_HIDDEN ** int(each.open[:4].sum()) * novelty**0.5

    for _ in range(min(count, len(sightings))):
        chosen.append(max((each for each in sightings if each not in chosen), key=merit))
    return chosen


def _cut(panorama: np.ndarray, sighting: Measurement, side: int) -> Canvas:
    x1, y1, x2, y2 = sighting.bbox.tolist()
    degrees = 360 / PANORAMA_WIDTH
    view = View(
        yaw=(PANORAMA_WIDTH - x1 - x2) / 2 * degrees,
        pitch=(PANORAMA_HEIGHT - y1 - y2) / 2 * degrees,
        fov=float(np.clip(_CONTEXT * np.degrees(sighting.extent.max()), *_FIELD)),
        size=side,
    )
    canvas = Canvas(view.render(panorama), font_size=22)
    left, top, right, bottom = np.clip(view.box_from_panorama((x1, y1, x2, y2)), 6, side - 6)
    canvas.outline((left, top, right, bottom))
    return canvas
