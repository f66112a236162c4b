"""The pictures of one request."""

from __future__ import annotations

import io
import math
import string
from collections.abc import Sequence

import numpy as np
from PIL import Image

from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.policy.pictures.close_ups import close_ups
from xiao_hei_vln.policy.pictures.drawing import sheet
from xiao_hei_vln.policy.pictures.floor import marked_floor
from xiao_hei_vln.policy.pictures.surround import marked_surround
from xiao_hei_vln.prompts.situation import Situation
from xiao_hei_vln.scene_graph import SceneObject

_MAP_SIDE = 640  # pixels, and as many for the close-ups beside it
_MOST_COLUMNS = 3
_STALE = 1.0  # metres
_INSPECTED_SIDE, _INSPECTED_VIEWS = 448, 2


def for_decision(space: Workspace, situation: Situation) -> list[np.ndarray]:
    """The pictures, which `situation.pictures` is set to name."""
    shot = space.observations.shot
    if shot is None:
        return []
    items = [space.known[i] for i in situation.listed_ids() if i in space.known]
    sighted = [space.known[i] for i in situation.sighted_ids() if space.known[i] not in items]
    floor = marked_floor(space, shot.pose.yaw, items, _MAP_SIDE)
    details = np.hstack([floor, _close_up_panel(space, items)])
    pictures = [marked_surround(space, shot, [*items, *sighted]), details]
    situation.pictures = ["surround", "details"]
    if (lag := math.dist(shot.pose.xy, space.xy)) > _STALE:
        situation.picture_lag = round(lag, 1)
    if situation.floor_map:
        pictures.append(np.asarray(Image.open(io.BytesIO(map_png(space))).convert("RGB")))
        situation.pictures.append("floor_map")
    return pictures


def _close_up_panel(space: Workspace, items: Sequence[SceneObject]) -> np.ndarray:
    """Always a square, so that the map has the same place in its picture at every decision."""
    panel = np.full((_MAP_SIDE, _MAP_SIDE, 3), 255, np.uint8)
    columns = min(max(math.ceil(math.sqrt(len(items))), 2), _MOST_COLUMNS)
    side = _MAP_SIDE // columns
    ids = [item.object_id for item in items[: columns**2]]
    if tiles := [tile for i in ids for tile in close_ups(space, i, str(i), side=side)]:
        grid = sheet(tiles, columns)
        panel[: grid.shape[0], : grid.shape[1]] = grid
    return panel


def for_naming(space: Workspace, situation: Situation) -> list[np.ndarray]:
    """One object from two sides, or several under letters. No id hints at what they should be."""
    if situation.inspecting is not None:
        tiles = close_ups(space, situation.inspecting, "", _INSPECTED_VIEWS, _INSPECTED_SIDE)
    else:
        lettered = zip(situation.checking, string.ascii_uppercase, strict=False)
        tiles = [tile for i, letter in lettered for tile in close_ups(space, i, letter)]
    return [sheet(tiles)] if tiles else []
