"""The pictures of one request."""

from __future__ import annotations

import io
import math
import string

import numpy as np
from PIL import Image

from xiao_hei_vln.mission.map_picture import map_png
from xiao_hei_vln.mission.workspace import Workspace
from xiao_hei_vln.policy.pictures.close_ups import close_ups
from xiao_hei_vln.policy.pictures.drawing import sheet
from xiao_hei_vln.policy.pictures.small_map import small_map
from xiao_hei_vln.policy.pictures.surround import marked_surround
from xiao_hei_vln.prompts.situation import Situation

_MOST_CLOSE_UPS = 7  # with the map, two rows of four
_STALE = 1.0  # metres
_INSPECTED_SIDE, _INSPECTED_VIEWS = 448, 2


def for_decision(space: Workspace, situation: Situation) -> list[np.ndarray]:
    """The pictures, which `situation.pictures` is set to name."""
    shot = space.observations.shot
    if shot is None:
        return []
    items = [space.known[i] for i in situation.listed_ids() if i in space.known]
    crops = [
        tile
        for item in items[:_MOST_CLOSE_UPS]
        for tile in close_ups(space, item.object_id, str(item.object_id))
    ]
    details = sheet([small_map(space, shot.pose.yaw, items), *crops])
    pictures = [marked_surround(space, shot, items), details]
    situation.pictures = ["surround", "details"]
    if (lag := math.dist(shot.pose.xy, space.xy)) > _STALE:
        situation.picture_lag = round(lag, 1)
    if situation.floor_map:
        pictures.append(np.asarray(Image.open(io.BytesIO(map_png(space))).convert("RGB")))
        situation.pictures.append("floor_map")
    return pictures


def for_naming(space: Workspace, situation: Situation) -> list[np.ndarray]:
    """One object from two sides, or several under letters. No id hints at what they should be."""
    if situation.inspecting is not None:
        tiles = close_ups(space, situation.inspecting, "", _INSPECTED_VIEWS, _INSPECTED_SIDE)
    else:
        lettered = zip(situation.checking, string.ascii_uppercase, strict=False)
        tiles = [tile for i, letter in lettered for tile in close_ups(space, i, letter)]
    return [sheet(tiles)] if tiles else []
