"""Where to stop and look on the way, so as not to outrun the detector into a keep-out.

A look's findings come two or three seconds after its picture, and the robot is 2 m on by then.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.navigation.floor_map import FloorMap
from xiao_hei_vln.navigation.zones import KeepOut

_HALF_DOOR = 0.95
_PAST_DOOR = 3  # points of a path, which are 0.2 m apart
_LEAST_LEG = 5
_SKIRTING = 0.6  # metres outside a keep-out, which its box may yet grow by
_APPROACHING = 1.8
_LOOKED = 0.7


def first_pause(
    path: np.ndarray,
    floor: FloorMap,
    looks: np.ndarray,
    keep_outs: Sequence[KeepOut],
    unsure: Sequence[Box] | None,
) -> int | None:
    """The index at which to stop: beside a keep-out, or where one may yet come to light.

    Args:
        unsure: None if every keep-out has been identified. Otherwise what one may rest on.
    """
    if len(path) <= 2 * _LEAST_LEG:
        return None
    risky = np.zeros(len(path), bool)
    for zone in keep_outs:
        if zone.weight > 0.5 and (isinstance(zone.place, Box) or not zone.certain):
            risky |= zone.place.distance_xy(path) < zone.radius + _SKIRTING
    if unsure is not None:
        for box in unsure:
            risky |= box.distance_xy(path) < _APPROACHING
        between = _between_walls(path, floor)
        risky[_PAST_DOOR:] |= (between[:-1] & ~between[1:])[: 1 - _PAST_DOOR]
    if len(looks):
        risky &= np.linalg.norm(path[:, None] - looks, axis=2).min(axis=1) > _LOOKED
    risky[:_LEAST_LEG] = risky[1 - _LEAST_LEG :] = False
    return int(risky.argmax()) if risky.any() else None


def _between_walls(path: np.ndarray, floor: FloorMap) -> np.ndarray:
    ahead = np.gradient(path, axis=0)
    across = ahead[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*ahead.T), 1e-6)[:, None]
    # A wall may be thinner than the path's step, so rays start from between its points too.
    left, right = (
        np.any([floor.walled_off(at, at + side * across) for at in (path, path + ahead / 2)], 0)
        for side in (_HALF_DOOR, -_HALF_DOOR)
    )
    return left & right
