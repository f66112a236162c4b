"""Where to stop and look on the way, so as not to outrun the detector into a keep-out.

A look's findings come two or three seconds after its picture, and the robot is 2 m on by then.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xiao_hei_vln.geometry import Box
from xiao_hei_vln.navigation.floor_map import RESOLUTION, FloorMap
from xiao_hei_vln.navigation.zones import KeepOut


@dataclass(frozen=True)
class CautionConfig:
    """Lengths are in metres. The points of a path are 0.2 m apart.

    Attributes:
        half_door: Walls this near on both sides make a doorway. The robot stops `past_door`
            points beyond it.
        least_leg: No stop is made within this many points of either end.
        nearest: Nor this near to the start, where the follower would count as having arrived.
        skirting: How near to a keep-out it stops, since the box may yet grow by that.
        approaching: And how near to what an unidentified keep-out may rest on.
        looked: An earlier look from this near makes a stop needless.
    """

    half_door: float = 0.95
    past_door: int = 3
    least_leg: int = 5
    nearest: float = 0.85
    skirting: float = 0.6
    approaching: float = 1.8
    looked: float = 0.7


CAUTION = CautionConfig()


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
    if len(path) <= 2 * CAUTION.least_leg:
        return None
    risky = np.zeros(len(path), bool)
    for zone in keep_outs:
        if zone.weight > 0.5 and (isinstance(zone.place, Box) or not zone.certain):
            risky |= zone.place.distance_xy(path) < zone.radius + CAUTION.skirting
    if unsure is not None:
        for box in unsure:
            risky |= box.distance_xy(path) < CAUTION.approaching
        between = _between_walls(path, floor)
        risky[CAUTION.past_door :] |= (between[:-1] & ~between[1:])[: 1 - CAUTION.past_door]
    if len(looks):
        risky &= np.linalg.norm(path[:, None] - looks, axis=2).min(axis=1) > CAUTION.looked
    risky &= np.linalg.norm(path - path[0], axis=1) > CAUTION.nearest
    risky[: CAUTION.least_leg] = risky[1 - CAUTION.least_leg :] = False
    return int(risky.argmax()) if risky.any() else None


def first_unseen(path: np.ndarray, floor: FloorMap) -> int | None:
    """The index of the first point on floor that no sensor has shown, if there is one."""
    around = path[:, None] + RESOLUTION * np.array([(0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
    cells = floor.grid.index(around)
    unseen = ~(floor.open[cells] | floor.occupied[cells]).all(axis=1)
    return int(unseen.argmax()) if unseen.any() else None


def _between_walls(path: np.ndarray, floor: FloorMap) -> np.ndarray:
    ahead = np.gradient(path, axis=0)
    across = ahead[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*ahead.T), 1e-6)[:, None]
    # A wall may be thinner than the path's step, so rays start from between its points too.
    left, right = (
        np.any([floor.walled_off(at, at + side * across) for at in (path, path + ahead / 2)], 0)
        for side in (CAUTION.half_door, -CAUTION.half_door)
    )
    return left & right
